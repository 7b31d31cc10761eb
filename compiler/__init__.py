"""The forms of a cipher, and every pass that knows no machine. `pipeline` names the passes in order."""
