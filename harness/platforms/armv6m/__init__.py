"""The simulator for ARMv6-M. Its toolchain is that of ARMv7-M."""
