"""The MSP430F1611: clang or msp430-elf-gcc, a cycle-counting core, and mspdebug."""
