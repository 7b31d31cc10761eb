"""The command line. `parser` declares the commands, a module of `commands` runs each, and this prints the outcome."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from lwcc.cli.parser import Help, parse
from lwcc.cli.reply import INTERRUPTED, Reply, failure, interrupted
from lwcc.cli.terminal import status_line
from lwcc.compiler.errors import CheckError, LwccError, printable


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    as_json = "--json" in words
    try:
        reply = _answer(words)
    except LwccError as error:
        reply = failure(error)
    except KeyboardInterrupt:
        reply = interrupted(Reply({}))
    except Exception as fault:
        if os.environ.get("LWCC_DEBUG") == "1":
            raise
        reply = failure(
            _internal(fault, has_key=any(word.startswith("--key") and "--keys" not in word for word in words))
        )
    return _print(reply, as_json)


def _answer(words: list[str]) -> Reply:
    try:
        options = parse(words)
    except Help as wanted:
        return Reply(wanted.document, wanted.text)
    with status_line(sys.stderr) as progress:
        reply: Reply = import_module(f"lwcc.cli.commands.{options.command}").run(options, progress)
    return reply


def _internal(fault: Exception, has_key: bool) -> LwccError:
    detail = "" if has_key else f": {str(fault)[:200]}".rstrip(": ")  # the text of a fault could quote the key
    hint = "this is a bug in lwcc; run it again with LWCC_DEBUG=1 for the details to report"
    return CheckError(f"internal fault ({type(fault).__name__}{detail})", hint=hint)


def _print(reply: Reply, as_json: bool) -> int:
    text = reply.text
    if as_json:
        import json

        text = json.dumps(reply.document, indent=2)
    status = reply.status
    for stream, content in ((sys.stdout, text), (sys.stderr, reply.complaint)):
        if not content or stream is None:
            continue
        try:
            encoding = stream.encoding or "utf-8"
            print(printable(content).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
        except KeyboardInterrupt:
            return INTERRUPTED
        except OSError as error:
            # Python flushes again as it exits, and would print that failure as a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if not isinstance(error, BrokenPipeError):
                status = status or 2
                with suppress(OSError):
                    print(f"error: cannot write the output: {error.strerror}", file=sys.stderr)
    return status
