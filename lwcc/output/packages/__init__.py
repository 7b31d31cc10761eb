"""Library folders for Arduino, PlatformIO and CMake: one cipher, built for several devices behind one header."""
