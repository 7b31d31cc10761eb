"""An authenticated cipher's mode: statements on whole messages round its primitives."""
