"""Answers that cost time or money, kept under a digest of everything that they depend on."""

import errno
import hashlib
import logging
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from skilljudge.core.config import Config

log = logging.getLogger(__name__)

_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
_LOCK_WAIT_SECONDS = 30


def digest(*parts: Any) -> str:
    """A key for JSON values and dataclasses."""
    return hashlib.sha256(orjson.dumps(parts, default=str, option=orjson.OPT_SORT_KEYS)).hexdigest()


class Cache:
    """A SQLite file that threads and commands can share. With no path, it remembers nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def get(self, key: str) -> Any:
        """The JSON value stored under the key, or None."""
        rows = self._execute("SELECT value FROM entries WHERE key = ?", (key,))
        try:
            return orjson.loads(rows[0][0]) if rows else None
        except orjson.JSONDecodeError:
            return None

    def put(self, key: str, value: Any) -> None:
        """Store a JSON value or dataclass. It is on disk when this returns."""
        self._execute("INSERT OR REPLACE INTO entries VALUES (?, ?)", (key, orjson.dumps(value)))

    def delete(self, key: str) -> None:
        self._execute("DELETE FROM entries WHERE key = ?", (key,))

    def close(self) -> None:
        if self._connection:
            with suppress(sqlite3.Error):
                self._connection.close()
        self._connection = None

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        if self._path is None:
            return []
        with self._lock:
            try:
                return self._connect(self._path).execute(statement, values).fetchall()
            except sqlite3.DatabaseError as error:
                cause = getattr(error, "sqlite_errorname", None) or ""
                if not cause.startswith(_DAMAGE):
                    raise OSError(
                        errno.ENOSPC if cause == "SQLITE_FULL" else None, str(error), str(self._path)
                    ) from error
                log.warning("The cache %s is damaged (%s), so a new one is started.", self._path, error)
                self.close()
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                return self._connect(self._path).execute(statement, values).fetchall()

    def _connect(self, path: Path) -> sqlite3.Connection:
        if self._connection is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            # The switch takes a lock without waiting for it. If another command holds it, that one is switching.
            with suppress(sqlite3.OperationalError):
                self._connection.execute("PRAGMA journal_mode = WAL")
            self._connection.execute("PRAGMA synchronous = NORMAL")
            self._connection.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)")
        return self._connection


def open_cache(config: Config) -> Cache:
    """The project's, unless the user has switched it off."""
    return Cache(config.state_folder() / "cache.sqlite" if config.cache else None)
