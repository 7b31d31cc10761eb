"""The graph: flat word operations, wired bit by bit."""
