"""The Cortex-M3: arm-none-eabi-gcc, Unicorn and a timing model."""
