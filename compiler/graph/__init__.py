"""The passes from graph to graph."""
