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
# Matching counts the different sequences of these lengths: about the shortest that are worth a subroutine.
MATCHING_WINDOWS = 4, 6
# The instructions over which one sequence imitates another, and the earlier ones that it may imitate. Without these
# bounds, the pairs of an unrolled cipher grow with the square of its rounds.
LONGEST_MATCH, MATCHING_MODELS = 40, 4
# A later pass takes up pairs that an earlier renaming has unblocked. The work, in trials times lines, bounds the time.
MATCHING_PASSES, MATCHING_WORK = 3, 3_000_000
# Instructions in an outlined subroutine. Finding repeats takes time in proportion.
LONGEST_OUTLINED = 200
