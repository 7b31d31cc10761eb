"""Proving a mode: its primitives against the spec, and the conduct of the whole at every length."""
