"""The constants that steer the heuristics of these passes, each with what is lost without it."""

# What saving a preserved register is reckoned to cost. Without it, a short loop holds words in registers that it must
# first push, and of two orders the one that needs more registers is as good.
SAVING_CYCLES, SAVING_BYTES = 4, 4
# About the least that a function adds to its body. Without it the rates of a nearly empty one are extreme.
FRAME_CYCLES = FRAME_BYTES = 8
# The share of a reload to charge for a value from outside a block, which may or may not arrive in a register.
EVEN_IF_ABSENT = 0.5
# A block that leaves so many scratch registers free keeps its order, which saves scheduling it.
ROOMY = 4
# The cycles that a byte counts for in a chain of shifts and masks. At 0, the longer of two equally quick may win.
BYTE_AS_TIE_BREAK = 0.02
