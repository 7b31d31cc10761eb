"""Proving that printed assembly computes its spec. `prove.py` reads top to bottom; docs/verify.md has the argument."""
