"""The results file. Each write is one transaction, so a run that dies leaves all that it had finished."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lwcc.compiler.errors import InputError
from lwcc.harness.results.records import Result, Run, Topic
from lwcc.harness.results.schema import APPLICATION_ID, JSON_COLUMNS, STEPS

DEFAULT_NAME = "lwcc-results.db"
_LOCK_SECONDS = 60
_OTHER_FILE = "name another file with --results"
_TOPIC_COLUMNS = tuple(field.name for field in fields(Topic) if field.compare)


def results_path(given: str | None) -> Path:
    return Path(given or os.environ.get("LWCC_RESULTS") or DEFAULT_NAME)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Store:
    """`with` takes the connection itself: a Ctrl-C within a wrapper around it would leave the transaction open."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._connection, self.name = connection, name

    def start_run(self, command: str, arguments: Sequence[str], label: str | None) -> int:
        with self._connection:
            return self._insert("runs", {"command": command, "arguments": arguments, "label": label, "started": now()})

    def finish_run(self, run: int) -> None:
        with self._connection:
            self._connection.execute("UPDATE runs SET finished = ? WHERE id = ?", (now(), run))

    def add(self, run: int, results: Iterable[tuple[int, str, Result]]) -> None:
        """Each result comes with its position in the run and its fingerprint."""
        with self._connection:
            for position, fingerprint, result in results:
                row = asdict(result)
                topic = {name: value for name, value in row.pop("topic").items() if name in _TOPIC_COLUMNS}
                self._insert("results", topic | row | {"run": run, "position": position, "fingerprint": fingerprint})

    def find(self, fingerprint: str) -> Result | None:
        """The latest success with this fingerprint."""
        query = "SELECT * FROM results WHERE fingerprint = ? AND error IS NULL ORDER BY id DESC LIMIT 1"
        return next(map(_result, self._select(query, fingerprint)), None)

    def results(self, run: int) -> list[Result]:
        return list(map(_result, self._select("SELECT * FROM results WHERE run = ? ORDER BY position", run)))

    def runs(self) -> list[Run]:
        query = """SELECT runs.*, count(results.id) AS results, count(results.error) AS failures
            FROM runs LEFT JOIN results ON results.run = runs.id GROUP BY runs.id ORDER BY runs.id"""
        return [Run(**row) for row in self._select(query)]

    def _upgrade(self) -> None:
        if self._version() < len(STEPS):
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")  # sqlite3 begins one by itself only before a row is written
                for step in STEPS[self._version() :]:  # asked again, since another lwcc may have come first
                    for statement in step:
                        self._connection.execute(statement)
                self._connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._connection.execute(f"PRAGMA user_version = {len(STEPS)}")

    def _version(self) -> int:
        query = """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
            FROM pragma_application_id, pragma_user_version"""
        owner, version, tables = self._connection.execute(query).fetchone()
        if owner != APPLICATION_ID and (owner or version or tables):
            raise InputError(f"{self.name} is another program's database", hint=_OTHER_FILE)
        if version > len(STEPS):
            message = f"{self.name} has schema version {version}, and this lwcc reads up to {len(STEPS)}"
            raise InputError(message, hint=f"upgrade lwcc, or {_OTHER_FILE}")
        return int(version)

    def _insert(self, table: str, row: Mapping[str, Any]) -> int:
        values = [json.dumps(v) if name in JSON_COLUMNS and v is not None else v for name, v in row.items()]
        values = [v.encode(errors="replace").decode() if isinstance(v, str) else v for v in values]
        statement = f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self._connection.execute(statement, values).lastrowid or 0

    def _select(self, query: str, *values: object) -> list[dict[str, Any]]:
        cursor = self._connection.execute(query, values)
        names = [column[0] for column in cursor.description]
        try:
            return [
                {
                    n: json.loads(v) if n in JSON_COLUMNS and v is not None else v
                    for n, v in zip(names, row, strict=True)
                }
                for row in cursor.fetchall()
            ]
        except ValueError:
            raise InputError(f"{self.name} is damaged: a column that holds JSON does not", hint=_OTHER_FILE) from None


@contextmanager
def open_store(path: Path | None) -> Iterator[Store]:
    """The file is made if it is missing, and upgraded if it is old. Without a path, nothing is kept."""
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder of {path}: {error.strerror}", hint=_OTHER_FILE) from None
    if path and os.path.isfile(path) and os.path.getsize(path) == 1:  # SQLite would take it for empty
        raise InputError(f"cannot use {path} for results: file is not a database", hint=_OTHER_FILE)
    try:
        where = path.absolute() if path else ":memory:"
        with closing(sqlite3.connect(where, timeout=_LOCK_SECONDS, isolation_level="IMMEDIATE")) as connection:
            store = Store(connection, str(path))
            store._upgrade()
            yield store
    except sqlite3.Error as error:
        raise InputError(f"cannot use {path} for results: {error}", hint=_OTHER_FILE) from None


def _result(row: Mapping[str, Any]) -> Result:
    topic = Topic(**{name: row[name] for name in _TOPIC_COLUMNS})
    return Result(topic=topic, **{field.name: row[field.name] for field in fields(Result) if field.name != "topic"})
