"""The constants that steer this back end's heuristics, each with what is lost without it."""

# The longest lists of loads and of stores, in each addressing that is tried. A longer list saves more cycles, but
# holds more registers, so no one length suits every block.
LONGEST_LISTS = ((1, 1), (2, 1), (3, 1), (4, 1), (6, 1), (1, 4), (2, 2), (4, 4))
# The positions of a cursor that are kept after each group of accesses. With one, the choice of modes is greedy.
ADDRESSING_BEAM = 4
# Breaks ties against moving a cursor: one that stays put need never be spilled again.
MOVED_REGISTER = 0.01
# Additions of a byte, beyond which a cursor is moved by a literal. Without it a long step is a long sequence.
MOST_STEPS = 3
# From so many loads on, a constant stays a literal: its word is then shared, and computing it would take more bytes.
LOADS_WORTH_A_LITERAL = 3
# All the high registers together, in low ones. At 0, the search would reckon a spill for what they can hold.
WORTH_OF_HIGH_REGISTERS = 2
# Bytes. A literal pool goes ahead of such a loop, where it would otherwise add a branch to every trip.
SHORT_LOOP = 400
