"""`lwcc keys`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from lwcc.api.compile import key_table
from lwcc.api.destinations import check_key_table
from lwcc.api.package import package_keys, refuse_several
from lwcc.cli.changes import kept_note
from lwcc.cli.inputs import read_cipher, read_key, read_options
from lwcc.cli.reply import Reply
from lwcc.compiler.job import Progress
from lwcc.dsl.hex import parse_hex
from lwcc.output.files.guard import write_files


def run(given: Namespace, progress: Progress) -> Reply:
    key, cipher = read_key(given), read_cipher(given.spec, given)
    tweak = parse_hex(given.tweak, "--tweak") if given.tweak else b""
    options, folder = read_options(given), Path(given.output)
    check_key_table(folder, cipher, options, given.decrypt)
    if given.package is None:
        refuse_several(options)
        table = key_table(cipher, options, key, tweak=tweak, decrypt=given.decrypt, progress=progress)
    else:
        table = package_keys(cipher, options, given.package, key, tweak, given.decrypt, progress)
    texts = {folder / name: text for name, text in table.files.items()}
    kept, files = write_files(texts, secret=True), list(map(str, texts))
    document = {"instance": cipher.instance, "files": files, "symbol": table.symbol, "keys_bytes": table.keys_bytes}
    text = f"wrote {files[0]}: {table.symbol}, {table.keys_bytes} B; keep it as secret as the key"
    return Reply(document | {"kept": list(map(str, kept))}, text, "" if given.json else kept_note(kept))
