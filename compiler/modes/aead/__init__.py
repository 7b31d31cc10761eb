"""Authenticated modes: control that depends on public lengths, round calls of a permutation or a cipher."""
