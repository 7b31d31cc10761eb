"""The passes on limb code, most of which shape it into loops."""
