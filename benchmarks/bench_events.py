"""Event logs. The measurements stand with those of other sequences."""

from bench_sequences import event_tables as tables

__all__ = ["tables"]
