"""A mode: statements on whole messages round its primitives."""
