"""The functions of the Python API, on which the commands are built."""
