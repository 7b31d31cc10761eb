"""A worker process: pickled tasks come on stdin, and their outcomes leave on stdout, until either closes."""

from __future__ import annotations

import os
import pickle
import sys
from contextlib import suppress

from lwcc.harness.workers.task import perform


def serve() -> None:
    with suppress(EOFError, BrokenPipeError), open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # so that nothing that a library prints is taken for a reply
        while True:
            pickle.dump(perform(pickle.load(sys.stdin.buffer)), replies)
            replies.flush()


if __name__ == "__main__":
    serve()
