"""The ATmega128: avr-gcc, simavr and Avrora."""
