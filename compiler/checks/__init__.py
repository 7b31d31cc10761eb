"""Running the finished code against the reference interpreter, before it is written."""
