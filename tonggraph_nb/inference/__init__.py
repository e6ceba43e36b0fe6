"""Inference algorithms, as functions of an immutable snapshot, with no I/O and no widgets."""
