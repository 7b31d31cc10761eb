"""The four forms of a program. Each has a printer, and an interpreter that refuses malformed code."""
