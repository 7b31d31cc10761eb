"""From limb code to machine code: all that the assembly back ends share."""
