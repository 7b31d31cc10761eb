"""The constants that steer this back end's heuristics, each with what is lost without it."""

# How many instructions a load may move down to become an operand. Without the bound, folding is quadratic.
FOLDING_REACH = 64
# The positions of a cursor that are kept after each access. With one, the choice of modes is greedy.
ADDRESSING_BEAM = 6
# What an offset, an increment and a step of a cursor cost, in words of code, each of which also takes a cycle. Without
# the fractions, ties no longer go to the plainer code.
INDEXING, INCREMENTING, ADJUSTING = 1.0, 0.001, 1.01
# Instructions in the body of a rolled loop. Each length is looked for at every instruction.
LONGEST_PERIOD = 12
# Byte rotations in loops, up to which a function is allocated again with all of them the other way round.
MOST_EXCHANGES_RETRIED = 3
# For hoisting constants. When speed is the goal, a twentieth of the cycles is worth as much as all of the code: at 0,
# a constant would be hoisted for a single cycle, whatever the bytes.
SIZE_EXPONENT, CYCLES_PER_BYTE_WHEN_SMALL = 0.05, 1e6
