"""The sets of images that a browser has sent."""

import os
import re
import threading
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.images.decode import UnreadableImage, decode
from discod.inputs.images.find import find_images, is_companion
from discod.inputs.images.packed import digest

MAX_FILE_BYTES = 2 * 10**9
_DEEPEST = 16  # folders
_REFUSED = re.compile(r'[\0-\x1f<>:"|?*]' if os.name == "nt" else r"[\0-\x1f]")  # in a file's name
_ADVICE = "Add photos (JPEG, PNG, WebP, TIFF, HEIC and the like), a folder of them, or a zip."


@dataclass
class UploadedSet:
    folder: Path
    name: str = ""  # the user's own: that of the first folder or archive
    is_example: bool = False
    images: list[Path] = field(default_factory=list)
    reading: tuple[int, int] = (0, 0)  # how many of an archive's images have been looked at, and of how many
    _digests: set[str] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def place_for(self, name: str, may_rename: bool = True) -> Path:
        """A new, empty file at its path within the dropped folder. If that is taken, its name gets a number."""
        parts = [_REFUSED.sub("_", part).rstrip(". ") for part in re.split(r"[/\\]", name)[-_DEEPEST:]]
        kept = [part.encode(errors="replace")[-200:].decode(errors="ignore") for part in parts if part]
        wanted = self.folder.joinpath(*kept or ["file"])
        wanted.parent.mkdir(parents=True, exist_ok=True)
        with self._lock:
            if wanted.exists() and not may_rename:
                raise DiscodError(f"Two files are named {name}. Drop the one folder that holds them both.")
            paths = (wanted.with_stem(f"{wanted.stem} ({number})") if number > 1 else wanted for number in count(1))
            (path := next(path for path in paths if not path.exists())).touch()
        return path

    def first(self, count: int) -> "UploadedSet":
        """Return the set as it was when it had so many images."""
        images = self.images[:count]
        return replace(self, images=images, _digests=set(map(digest, images)))

    def as_data_set(self) -> Path:
        """The one archive that was dropped, or else all the files."""
        if not (files := list(self.folder.glob("*"))):
            raise DiscodError("Drop a folder or a zip first.")
        return files[0] if len(files) == 1 and files[0].is_file() else self.folder

    def add(self, file: Path) -> list[str]:
        """Take the images that a file is or holds, and give a message for each that cannot be read."""
        if is_companion(file):
            return []
        try:
            found = [Path(str(source)) for source in find_images(file, file.name)]
        except DiscodError as error:
            return [f"{str(error).replace(f'{self.folder}/', '')} {_ADVICE}"]
        refused = []
        for done, image in enumerate(found):
            self.reading = done, len(found)
            try:
                decode(image, at_least=64)
            except UnreadableImage as error:
                refused.append(f"{image.relative_to(self.folder).as_posix()} was left out: {error}. {_ADVICE}")
                continue
            key = digest(image)
            with self._lock:
                if key not in self._digests:
                    self._digests.add(key)
                    self.images.append(image)
        return refused
