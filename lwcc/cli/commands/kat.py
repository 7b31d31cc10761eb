"""`lwcc kat`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from lwcc.api.cipher import tested
from lwcc.cli.inputs import read_cipher
from lwcc.cli.reply import Reply
from lwcc.compiler import work
from lwcc.compiler.job import Progress
from lwcc.dsl.vectors.generate import Generator
from lwcc.output.files.guard import check_outputs, is_stdout, is_stream, write_files, write_stream

_ROW = 33  # vectors; those of one row take about as much work as those of the next


@work.limited(effort=1)
def run(given: Namespace, progress: Progress) -> Reply:
    cipher = tested(read_cipher(given.spec, given))
    generator, streams = Generator(cipher), is_stream(path := Path(given.output))
    if path.suffix != ".txt" and not streams:
        path /= generator.file_name
    records, marks, total = [], [], len(generator.inputs)
    for done, fields in enumerate(generator.inputs):
        if not done % _ROW:
            progress(f"vector {done + 1} of {total}")
            marks.append(work.spent())
            if len(marks) > 2:  # the first row fills the memory, and no later one takes much less than the last
                work.foresee(work.Stage.RUNS, (marks[-1] - marks[-2]) * (total - done) / _ROW / 2)
        lines = "".join(f"{name} = {value.hex().upper()}\n" for name, value in generator.answered(fields).items())
        records.append(f"Count = {done + 1}\n{lines}\n")
        if not done and not streams:
            check_outputs([path], opening=records[0])
    if streams:
        write_stream(path, "".join(records))
    else:
        write_files({path: "".join(records)})
    document = {"instance": cipher.instance, "files": [str(path)], "vectors": len(records)}
    return Reply(document, "" if is_stdout(path) else f"wrote {path}: {len(records)} vectors")
