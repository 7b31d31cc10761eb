"""Having a board to oneself, and putting firmware on it."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import sleep

import serial
from filelock import FileLock, Timeout

from lwcc.compiler.cache import cache_folder
from lwcc.compiler.errors import InputError
from lwcc.harness.boards.files import PLACEHOLDER, Board
from lwcc.harness.boards.firmware import Firmware
from lwcc.harness.boards.line import BoardFault

_TURN_SECONDS = 600
_ERASE_SECONDS = 1  # a Due's USB bridge holds ERASE and then RESET for half a second in all
_DEBIAN_PACKAGES = {"avrdude": "avrdude", "bossac": "bossa-cli", "mspdebug": "mspdebug", "openocd": "openocd"}


@contextmanager
def reserved(board: Board) -> Iterator[None]:
    """Other runs of lwcc wait their turn. Locking the port itself would shut the flash command out."""
    name = hashlib.sha256(os.fsencode(os.path.realpath(board.port) if "/" in board.port else board.port)).hexdigest()
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(cache_folder() / "boards" / name, timeout=_TURN_SECONDS))
        except Timeout:
            raise BoardFault(f"another run of lwcc kept {board.port} for {_TURN_SECONDS} s") from None
        except OSError as error:
            hint = "set LWCC_CACHE_DIR to a folder that you may write"
            raise InputError(f"cannot lock the board in {cache_folder()}: {error.strerror}", hint=hint) from None
        yield


def flasher(board: Board) -> str:
    """The path of the flash command's program. Raises InputError if it is missing."""
    name = board.flash[0]
    if path := shutil.which(board.folder / name if os.path.dirname(name) else name):
        return os.path.abspath(path)
    hint = f"install the Debian package {_DEBIAN_PACKAGES[name]}" if name in _DEBIAN_PACKAGES else "correct `flash`"
    raise InputError(f"{name}, which flashes {board.name}, was not found", hint=hint)


def flash(board: Board, firmware: Firmware) -> None:
    """A template's command runs beside the firmware: no one way to quote a path suits every version of every tool."""
    folder = board.folder if board.has_own_flash else firmware.files["elf"].parent
    values = {kind: file.as_posix() if board.has_own_flash else file.name for kind, file in firmware.files.items()}
    values |= {"port": board.port, "mcu": str(board.device.mcu)}
    if board.touch_1200_baud:
        _touch(board)
    arguments = [PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in board.flash[1:]]
    # A pipe would stay open, and be waited for, as long as anything lives that the command started.
    with tempfile.TemporaryFile() as log:
        try:
            status = subprocess.run(
                [flasher(board), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                timeout=board.flash_timeout,
            ).returncode
            failure = f"failed with status {status}" if status else ""
        except subprocess.TimeoutExpired:
            failure = f"did not finish in {board.flash_timeout:g} s"
        except OSError as error:
            failure = f"did not start ({error.strerror})"
        if failure:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
            raise BoardFault(f"{board.flash[0]} {failure}\n{log.read().decode(errors='replace')}".strip())


def _touch(board: Board) -> None:
    """An Arduino takes a change of DTR at 1200 baud as the order to erase the chip and start its boot loader."""
    port = serial.Serial(baudrate=1200)
    port.port, port.dtr = board.port, False
    try:
        with port:
            sleep(_ERASE_SECONDS)
            port.baudrate = board.baud  # or opening the port, which raises DTR, would start another erasure
    except (OSError, ValueError) as error:
        raise BoardFault(f"cannot open {board.port}: {error}", hint="check `port` and `baud`") from None
