"""What an event log says beyond the order of its steps: how long each took, and who did it."""
