"""The files that an inspection or a trend names, each with a number by which a page can ask for its picture."""

from collections.abc import Mapping
from pathlib import Path

from discod.inputs.images.packed import photo_of
from discod.report.page import unchanged_files
from discod.report.text import short_paths


class ListedFiles:
    def __init__(self, hashes: Mapping[str, str]) -> None:
        self.paths = list(dict.fromkeys([*hashes, *map(photo_of, hashes)]))  # boxes are copies by their photos
        self.positions = {path: position for position, path in enumerate(self.paths)}
        self.name_of, self._is_unchanged = short_paths(self.paths), unchanged_files(hashes)

    def file(self, path: str) -> Path | None:
        return Path(path) if self._is_unchanged(path) else None
