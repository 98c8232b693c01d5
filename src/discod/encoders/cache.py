"""A SQLite store of embeddings. Losing it costs time and nothing else, so no fault in it stops a run."""

import logging
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import platformdirs
from filelock import FileLock

log = logging.getLogger("discod")

_warned_of: set[Path] = set()
_folder_for_images: ContextVar[Path | None] = ContextVar("folder_for_images", default=None)
_OUTDATED = "embeddings-1.sqlite"  # which holds a small picture of each image
_LOCK_SECONDS = 30


def cache_folder() -> Path:
    return Path(os.environ.get("DISCOD_CACHE") or platformdirs.user_cache_path("discod"))


@contextmanager
def keeping_images_in(folder: Path | None) -> Iterator[None]:
    """Keep all that this thread computes from images in a cache of its own, which can be deleted with them."""
    token = _folder_for_images.set(folder)
    try:
        yield
    finally:
        _folder_for_images.reset(token)


class Cache:
    """Byte strings by key, within a namespace that says what computed them."""

    def __init__(self, namespace: str, is_of_images: bool = False) -> None:
        self.namespace = namespace
        self.path = ((is_of_images and _folder_for_images.get()) or cache_folder()) / "embeddings-2.sqlite"
        self._is_writable = True

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}

        def read(database: sqlite3.Connection) -> None:
            for key in keys:
                query = "SELECT value, checksum FROM entries WHERE namespace = ? AND key = ?"
                row = database.execute(query, (self.namespace, key)).fetchone()
                # SQLite does not notice a flipped bit inside a value.
                if row and isinstance(row[0], bytes) and zlib.crc32(row[0]) == row[1]:
                    found[key] = row[0]

        self._transact(read)
        if not self._is_writable:  # as in a container, whose image may hold a warm cache
            address = f"{self.path.absolute().as_uri()}?mode=ro"
            with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
                read(database)
        return found

    def put(self, values: Mapping[str, bytes]) -> None:
        rows = [(self.namespace, key, value, zlib.crc32(value)) for key, value in values.items()]
        self._transact(lambda database: database.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", rows))

    def _transact(self, action: Callable[[sqlite3.Connection], object]) -> None:
        if not self._is_writable:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # SQLite's own locks cannot cover deleting a damaged file while another run has it open.
            with FileLock(self.path.with_suffix(".lock"), timeout=_LOCK_SECONDS):
                self.path.with_name(_OUTDATED).unlink(missing_ok=True)
                try:
                    self._run(action)
                except sqlite3.DatabaseError as error:
                    if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"):
                        raise
                    log.warning("The cache %s is damaged and is being rebuilt.", self.path)
                    self.path.unlink()
                    self._run(action)
        except (OSError, sqlite3.Error) as error:
            if self.path not in _warned_of:
                log.warning("Nothing new can be kept in the cache %s: %s", self.path, error)
            _warned_of.add(self.path)
            self._is_writable = False

    def _run(self, action: Callable[[sqlite3.Connection], object]) -> None:
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS entries (namespace, key, value, checksum, PRIMARY KEY (namespace, key))"
            )
            action(database)
