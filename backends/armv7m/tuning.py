"""The constants that steer this back end's heuristics, each with what is lost without it."""

# --- Recolouring

# Renamings tried for 16-bit encodings: for each candidate, and for the code that is kept. With none, only moves and
# register lists are mended.
QUICK_TRIES, THOROUGH_TRIES = 300, 15_000
# In webs, and in points. Without the bound, one try may rename the whole function.
LONGEST_CHAIN = 40, 1500
# Annealing gets out of the descent's local minima. Longer code would get too few of the tries for each line.
ANNEALING_MOVES_PER_LINE, LONGEST_ANNEALED = 200, 300
# It starts at the price of so many bytes, which lets an instruction widen, and ends e^2 times colder.
ANNEALING_TEMPERATURE, ANNEALING_COOLING = 1.2, 2
