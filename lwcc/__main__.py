"""The program `lwcc`, and `python -m lwcc`."""

import gc
import sys

from lwcc.cli import main


def run() -> None:
    # Start-up makes many objects and no garbage, and at the end the system frees memory faster than the collector.
    gc.set_threshold(2_000_000)
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
