"""The functions of a mode that a spec writes: a hash, an XOF, a MAC, a stream cipher or an authenticated cipher."""
