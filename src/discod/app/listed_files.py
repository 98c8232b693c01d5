"""The files that a result names, each with a number by which a page can ask for its picture."""

from pathlib import Path

from discod.inputs.images.packed import is_unchanged
from discod.results.result import Result


class ListedFiles:
    def __init__(self, result: Result) -> None:
        self._hashes, self.name_of = result._hashes, result._name_of
        self.paths = list(self._hashes)
        self.positions = {path: position for position, path in enumerate(self.paths)}

    def file(self, path: str) -> Path | None:
        return Path(path) if is_unchanged(path, self._hashes[path]) else None
