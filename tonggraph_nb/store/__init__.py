"""Persistent storage of a model in one SQLite file."""

from tonggraph_nb.store.database import Store, read_copy, write_copy

__all__ = ["Store", "read_copy", "write_copy"]
