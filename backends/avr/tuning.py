"""The constants that steer this back end's heuristics, each with what is lost without it."""

# A loop over registers takes ten bytes or more of its own, which fewer lanes hardly repay. Groups of up to so many
# instructions are looked for, at every instruction, so the time grows with that length.
FEWEST_LANES, LONGEST_GROUP = 4, 8
# Bytes that folding a tail into its loop must save. The exit takes up to six, so less could make the code longer.
LEAST_TAIL_SAVING = 8
