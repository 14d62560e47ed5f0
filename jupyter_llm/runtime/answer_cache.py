"""The answer cache's SQLite file, which holds JSON records and vectors by key. Only its owner can read it."""

import json
import math
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from jupyter_llm.common import disk, interrupts
from jupyter_llm.common.reporting import format_bytes, reporter
from jupyter_llm.errors import LLMError, one_line

Result = TypeVar("Result")

FORMAT = 2
DEFAULT_LIMIT = 1_000_000_000
PATIENCE_SECONDS = 3.0
"""How long another process may keep the file locked."""
# A tenth is evicted at a time, so that the next writes need not each evict something.
_SHARE_KEPT = 0.9
_IS_VECTOR = "typeof(answer) = 'blob'"


class Unusable(LLMError):
    """The file is locked, damaged, out of reach, or of a newer format."""


class Use:
    """One call's use of the cache. If the file is unusable, it gives a notice and goes on without it."""

    is_usable = True

    def attempt(self, action: Callable[[], Result]) -> Result | None:
        try:
            return action() if self.is_usable else None
        except Unusable as error:
            self.is_usable = False
            reporter().notice(f"This call goes on without the answer cache. {error}")
            return None


def cache_file() -> Path:
    return disk.home() / "answers" / "answers.sqlite"


def read(*keys: str) -> Any:
    """The record under the first key that has one, or None."""

    def select(connection: sqlite3.Connection) -> Any:
        rows = (connection.execute("SELECT answer FROM answers WHERE key = ?", [key]).fetchone() for key in keys)
        return next((json.loads(row[0]) for row in rows if row), None)

    return _using(select)


def read_vectors(keys: list[str]) -> dict[str, bytes]:
    def select(connection: sqlite3.Connection) -> dict[str, bytes]:
        query = f"SELECT key, answer FROM answers WHERE key IN (SELECT value FROM json_each(?)) AND {_IS_VECTOR}"
        return dict(connection.execute(query, [json.dumps(keys)]))

    return _using(select)


def write(key: str, record: object) -> None:
    write_all({key: json.dumps(record)})


def write_all(entries: Mapping[str, str | bytes]) -> None:
    """A record is JSON text, and a vector is bytes."""

    def insert(connection: sqlite3.Connection) -> str | None:
        with _transaction(connection):
            connection.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", entries.items())
            return _keep_within_limit(connection)

    if notice := _using(insert):
        reporter().notice(notice)


def count(vectors: bool = False) -> int:
    query = f"SELECT COUNT(*) FROM answers WHERE {'' if vectors else 'NOT'} {_IS_VECTOR}"
    return _using(lambda connection: _number(connection, query)) if cache_file().exists() else 0


def limit() -> int:
    """The size limit in bytes. It is kept in the file, so that it holds for every process."""
    return _using(_limit) if cache_file().exists() else DEFAULT_LIMIT


def set_limit(size: int) -> None:
    def update(connection: sqlite3.Connection) -> str | None:
        with _transaction(connection):
            connection.execute("UPDATE size_limit SET bytes = ?", [size])
            notice = _keep_within_limit(connection)
        if cache_file().stat().st_size > size:
            connection.execute("VACUUM")  # SQLite reuses free pages, and only this shrinks the file.
        return notice

    if notice := _using(update):
        reporter().notice(notice)


def clear() -> None:
    """Deleting the file also fixes a damaged one. A limit that can still be read is kept."""
    kept = DEFAULT_LIMIT
    with suppress(Unusable):
        kept = limit()
    with disk.explaining(cache_file().parent):
        for file in cache_file().parent.glob(f"{cache_file().name}*"):
            file.unlink(missing_ok=True)
    if kept != DEFAULT_LIMIT:
        set_limit(kept)


def _using(action: Callable[[sqlite3.Connection], Result]) -> Result:
    """Run `action` on a new connection. SQLite ignores Ctrl-C while it waits for a lock, so it waits in short tries."""
    file, deadline = cache_file(), time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            if not file.exists():
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                file.touch(mode=0o600)
            with closing(sqlite3.connect(file, timeout=0.1, isolation_level=None)) as connection:
                _prepare(connection)
                return action(connection)
        except (sqlite3.Error, OSError, ValueError, TypeError) as error:
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                raise unusable(error) from error
            if time.monotonic() > deadline:
                raise Unusable(f"Another process keeps {file} locked. Let it finish, or stop it.") from error
        interrupts.check()


def unusable(cause: Exception) -> Unusable:
    return Unusable(
        f"Cannot read or write {cache_file()} ({one_line(cause)}). "
        "Check its disk, or start afresh with %llm_cache --clear (jupyter-llm cache --clear in a terminal)."
    )


def _prepare(connection: sqlite3.Connection) -> None:
    """Make an empty file, or one of format 1, into one of format 2."""
    # A write-ahead log would be quicker, and does not work on network disks.
    connection.execute("PRAGMA synchronous = NORMAL")
    version = _number(connection, "PRAGMA user_version")
    if version > FORMAT:
        raise Unusable(
            f"{cache_file()} is in format {version}, and this version reads up to {FORMAT}. Upgrade jupyter-llm."
        )
    if version < FORMAT:
        with _transaction(connection):
            # Format 1 had no limit, so its content is added to the default, and an upgrade evicts nothing.
            size = DEFAULT_LIMIT + (_bytes_used(connection) if version else 0)
            connection.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT NOT NULL)")
            connection.execute(f"CREATE TABLE IF NOT EXISTS size_limit AS SELECT {size} AS bytes")
            connection.execute(f"PRAGMA user_version = {FORMAT}")


@contextmanager
def _transaction(connection: sqlite3.Connection) -> Iterator[None]:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def _keep_within_limit(connection: sqlite3.Connection) -> str | None:
    """Evict the oldest entries, and return a notice if any were. Vectors go before answers, which cost more."""
    most = _limit(connection)
    if _bytes_used(connection) <= most:
        return None
    dropped = {"vectors": _drop_oldest(connection, _IS_VECTOR, most), "answers": _drop_oldest(connection, "TRUE", most)}
    told = " and ".join(f"{count:,} oldest {kind}" for kind, count in dropped.items() if count) or "0 oldest answers"
    return (
        f"The answer cache passed its limit of {format_bytes(most)}, so its {told} were dropped. "
        "%llm_cache --limit MB changes the limit."
    )


def _drop_oldest(connection: sqlite3.Connection, condition: str, most: int) -> int:
    dropped = 0
    while (used := _bytes_used(connection)) > most * _SHARE_KEPT:
        rows = _number(connection, f"SELECT COUNT(*) FROM answers WHERE {condition}")
        if not rows:
            break
        # Evict half the estimated count at a time, as old answers may be longer than new ones.
        oldest = f"SELECT rowid FROM answers WHERE {condition} ORDER BY rowid LIMIT ?"
        step = math.ceil(rows * (1 - most * _SHARE_KEPT / used) / 2)
        dropped += connection.execute(f"DELETE FROM answers WHERE rowid IN ({oldest})", [step]).rowcount
    return dropped


def _limit(connection: sqlite3.Connection) -> int:
    return _number(connection, "SELECT bytes FROM size_limit")


def _bytes_used(connection: sqlite3.Connection) -> int:
    pages = _number(connection, "PRAGMA page_count") - _number(connection, "PRAGMA freelist_count")
    return pages * _number(connection, "PRAGMA page_size")


def _number(connection: sqlite3.Connection, query: str) -> int:
    return int(connection.execute(query).fetchone()[0])
