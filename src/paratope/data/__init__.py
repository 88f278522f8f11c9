"""Items in memory: tables and their encoding, packed sequences, and the base of every model."""
