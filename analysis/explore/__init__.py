"""Sweeps of a design: the points, their figures and their ranking."""
