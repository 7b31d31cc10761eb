"""The modes, written in limb code round a cipher."""
