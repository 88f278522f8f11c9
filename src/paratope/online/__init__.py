"""Systems that go on learning: the basic algorithm, the monitor, and dendritic cells."""
