"""`lwcc kat`."""

from __future__ import annotations

from argparse import Namespace
from itertools import product
from pathlib import Path

from lwcc.api.cipher import tested
from lwcc.cli.inputs import read_cipher
from lwcc.cli.reply import Reply
from lwcc.compiler import work
from lwcc.compiler.errors import InputError
from lwcc.compiler.ir.mode.evaluate import Memory
from lwcc.compiler.job import Progress
from lwcc.output.files.guard import check_outputs, is_stdout, is_stream, write_files, write_stream

_LENGTHS = range(33)  # of the plaintext, and of the associated data


@work.limited()
def run(given: Namespace, progress: Progress) -> Reply:
    cipher = tested(read_cipher(given.spec, given))
    if cipher.mode is None:
        hint = "`lwcc list` shows the bundled ones as `aead`"
        raise InputError(f"{cipher.instance} is a block cipher, and NIST's file is for an authenticated one", hint=hint)
    key, nonce = (_counting(len(wires) // 8) for wires in (cipher.mode.key, cipher.mode.nonce))
    streams = is_stream(path := Path(given.output))
    if path.suffix != ".txt" and not streams:
        path /= f"LWC_AEAD_KAT_{8 * len(key)}_{8 * len(nonce)}.txt"
    memory, records, marks = Memory(cipher.mode), [], []
    for count, (plain, ad) in enumerate(product(map(_counting, _LENGTHS), repeat=2), 1):
        if not ad:
            progress(f"plaintext of {len(plain)} bytes")
            marks.append(work.spent())
            if len(plain) > 1:  # the first row fills the memory, and no later one takes much less than the last
                work.foresee(work.Stage.RUNS, (marks[-1] - marks[-2]) * (len(_LENGTHS) - len(plain)) / 2)
        fields = {"Key": key, "Nonce": nonce, "PT": plain, "AD": ad, "CT": memory.seal(key, nonce, ad, plain)}
        lines = "".join(f"{name} = {value.hex().upper()}\n" for name, value in fields.items())
        records.append(f"Count = {count}\n{lines}\n")
        if count == 1 and not streams:
            check_outputs([path], opening=records[0])
    if streams:
        write_stream(path, "".join(records))
    else:
        write_files({path: "".join(records)})
    document = {"instance": cipher.instance, "files": [str(path)], "vectors": len(records)}
    return Reply(document, "" if is_stdout(path) else f"wrote {path}: {len(records)} vectors")


def _counting(size: int) -> bytes:
    return bytes(at % 256 for at in range(size))
