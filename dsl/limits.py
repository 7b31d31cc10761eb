"""How large a spec may be. Each limit is far above any real cipher; docs/language.md lists them."""

FILE_BYTES = 256 * 1024
VECTOR_FILE_BYTES = 4096 * 1024
FILES = 32  # reached through `use`
NESTING = 32  # of brackets, of array dimensions, and of calls
WORD_BITS = 8192  # of a word or an integer
ELEMENTS = 65536  # of an array, all dimensions together, and of a range
ARRAY_BITS = 1 << 20
TABLE_INPUT_BITS = 16
FIELD_DEGREE = 128
MATRIX_BITS = 1024  # of a matrix's operand or result
STEPS = 1_000_000  # about one for each name, operator, array element and computed byte
FAMILY_STEPS = 5 * STEPS  # of all the instances that one `check` goes through
GRAPH_BITS = 2_000_000  # computed by all operations together
ERRORS = 20  # reported at once
