"""The images of a cleaned set: a free name for each, and the same bytes."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from discod.inputs.images.decode import decode
from discod.inputs.images.find import Source
from discod.inputs.images.packed import open_file, split_frame
from discod.progress import Progress, counting
from discod.results.result import image_file

_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class Files:
    def __init__(self, root: Path, count: int, progress: Progress) -> None:
        self.root, self._report = root, counting(progress, "Writing the cleaned set", count)
        self.renamed: dict[str, Path] = {}  # by the source, where its name was taken
        self._taken, self._numbers, self._count = set[str](), dict[str, int](), 0

    def add(self, source: Source, folder: Path, scope: str | None = None) -> Path:
        """Put an image in the folder, and return its path from the root.

        Within a `scope`, no two images share a stem, as their annotations are named by it.
        """
        if isinstance(source, Path) and not split_frame(source):
            name, content = Path(source.name), None
        else:
            name, content = image_file(decode(source) if isinstance(source, Path) else source, Path())

        def key(path: Path) -> str:  # some file systems ignore case
            return (str(folder / path) if scope is None else f"{scope}/{path.stem}").casefold()

        free = name
        while key(free) in self._taken:
            self._numbers[key(name)] = number = self._numbers.get(key(name), 1) + 1
            free = name.with_stem(f"{name.stem}-{number}")
        self._taken.add(key(free))
        if free != name and isinstance(source, Path):
            self.renamed[str(source)] = folder / free
        if content is not None:
            self.write(folder / free, content)
        elif isinstance(source, Path):
            self._copy(source, self._place(folder / free))
        self._count += 1
        self._report(self._count)
        return folder / free

    def write(self, path: Path | str, content: bytes) -> None:
        self._place(path).write_bytes(content)

    def _place(self, path: Path | str) -> Path:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return self.root / path

    @staticmethod
    def _copy(source: Path, target: Path) -> None:
        """Only a read-only file is linked. Ultralytics, for one, mends a JPEG in place, and so would change both."""
        with suppress(OSError):  # in an archive, or on another disk
            if not source.stat().st_mode & _WRITABLE:
                return os.link(source.resolve(), target)
        with open_file(source) as opened, target.open("wb") as copy:
            shutil.copyfileobj(opened, copy)
