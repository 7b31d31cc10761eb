"""Register allocation: `interface` says what it needs of a machine, and `allocate` is the way in."""
