"""Real toolchains and independent simulators."""
