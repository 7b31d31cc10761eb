"""Writing files so that none of the user's is lost."""
