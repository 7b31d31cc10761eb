"""Limb code: operations as wide as a register, with loops and cursors."""
