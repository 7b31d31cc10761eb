"""Running printed C without a C compiler: it is preprocessed, typed, and translated to Python, statement by statement.

It knows the part of C99 that lwcc writes, and refuses all else. It shares nothing with the code that writes the C.
"""
