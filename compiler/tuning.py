"""The constants that steer the compiler's heuristics, each with what is lost without it.

None decides whether code is right. A change to one is judged by `make performance`.
"""

# --- The search


# --- Encoding, and finding loops


# --- Circuits


# --- Register allocation


# --- Passes on machine code

# Instructions since a constant's last use, after which it is loaded again. Without it, a constant that is wanted at
# both ends of a round holds a register all through it.
REMATERIALISING_GAP = 20
# Accesses to one region that the scheduler compares pair by pair. Without fences its work is quadratic.
ACCESSES_BETWEEN_FENCES = 48
