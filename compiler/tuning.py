"""The constants that steer the compiler's heuristics, each with what is lost without it.

None decides whether code is right. A change to one is judged by `make performance`.
"""

# --- The search


# --- Encoding, and finding loops


# --- Circuits


# --- Register allocation


# --- Passes on machine code
