"""The detector for raw logs: new events, odd numbers, bursts, silences, and sessions."""
