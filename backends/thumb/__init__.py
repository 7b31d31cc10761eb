"""What the back ends for ARMv7-M and ARMv6-M share: the Thumb instructions, and the AAPCS."""
