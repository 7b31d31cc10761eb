"""The C interface of generated code: the options that shape it, its symbols, its header and its key tables."""
