"""Recovering what a spec computes from the operations that it happens to use."""
