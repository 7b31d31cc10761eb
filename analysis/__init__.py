"""Sweeps of a design, and the security figures that go beside their costs."""
