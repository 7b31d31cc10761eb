"""How many bytes a file takes, and whether a device has its instructions, by the rules of the assemblers."""
