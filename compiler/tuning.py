"""The constants that steer the compiler's heuristics, each with what is lost without it.

None decides whether code is right. A change to one is judged by `make performance`.
"""

# --- The search


# --- Encoding, and finding loops


# --- Passes on the graph

# Words in a sum that an inverse is built from. A longer sum costs more than the XOR program of its matrix.
MOST_WORDS_IN_A_SUM = 8
# Gates that elimination first looks at for each given bit, and at last in all. Over a whole cipher it is cubic.
FIRST_ELIMINATION, LAST_ELIMINATION = 16, 1 << 15
# Statements are reversed only if that leaves this share of the copies. Otherwise the code loses the spec's order for
# next to nothing.
CLEARLY_FEWER_COPIES = 0.75
# Past these, tables are scanned in a loop: the bits of all different tables of over four inputs, and the multiplexers
# for those of over eight. Written out, they take minutes to compile and more flash than a part has.
MOST_BITS_IN_CIRCUITS, MOST_MULTIPLEXERS = 6 * 8 * 256, 1500
# A scan takes this many limbs a trip. With fewer, its cycles go to the loop; with more, it spills.
LIMBS_IN_A_SCANNED_ROW = 4


# --- Circuits

# Visits of a node for a unit of effort, by an S-box's inputs. With one figure, wide tables would take far longer.
SBOX_WORK, SMALL_SBOX_WORK = {5: 260_000_000, 6: 240_000_000, 7: 170_000_000, 8: 100_000_000}, 280_000_000
MATRIX_WORK = 400_000_000
# Work for each cube of the number of gates. A shorter cooling is of no use, and a longer one finds nothing more.
LEAST_COOLING, MOST_COOLING = 200, 100_000
# Short coolings that tell the size of the result. Without them the temperature is set for the far larger start.
PROBES = 3
# A race has at most so many rounds, which bounds its runners. Survivors start again from this share of the first
# temperature: at all of it they would lose the structure that they won with.
RACE_ROUNDS, REHEAT = 8, 0.88
# Above this many inputs an S-box gets a bound on registers, or it saves gates by keeping over a hundred values.
MOST_UNBOUNDED_INPUTS = 6
# The lengths of a matrix's coolings. Short ones come first, so that an easy matrix does not take the whole budget.
MATRIX_COOLINGS = (1, 2, 4, 8)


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
