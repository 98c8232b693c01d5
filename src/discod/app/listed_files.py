"""The files that a result names, each with a number by which a page can ask for its picture."""

from collections.abc import Iterable
from pathlib import Path

from discod.inputs.images.packed import is_unchanged, photo_of
from discod.results.result import Result


class ListedFiles:
    def __init__(self, result: Result, crops: Iterable[str] = ()) -> None:
        """`crops` are parts of its photos that are no rows of it."""
        self._hashes, self.name_of = dict(result._hashes), result._name_of
        self._hashes |= {path: self._hashes.get(photo_of(path), "") for path in crops}
        self.paths = list(self._hashes)
        self.positions = {path: position for position, path in enumerate(self.paths)}

    def file(self, path: str) -> Path | None:
        return Path(path) if is_unchanged(path, self._hashes[path]) else None
