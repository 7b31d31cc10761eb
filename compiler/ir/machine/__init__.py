"""Machine code: instructions, whose syntax, size and meaning are one record."""
