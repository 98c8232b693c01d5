"""The sets of images that a browser has sent."""

import re
import threading
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.images.decode import UnreadableImage, decode
from discod.inputs.images.find import find_images, is_companion
from discod.inputs.images.packed import digest

MAX_FILE_BYTES = 2 * 10**9
_ADVICE = "Add photos (JPEG, PNG, WebP, TIFF, HEIC and the like), a folder of them, or a zip."


@dataclass
class UploadedSet:
    folder: Path
    images: list[Path] = field(default_factory=list)
    _digests: set[str] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def place_for(self, name: str) -> Path:
        """Each file has a folder to itself, so that it keeps its name whatever the others are called."""
        kept = re.sub(r'[\0-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1]).rstrip(". ")
        path = self.folder / uuid.uuid4().hex / (kept.encode(errors="replace")[-200:].decode(errors="ignore") or "file")
        path.parent.mkdir(parents=True)
        return path

    def add(self, file: Path) -> list[str]:
        """Take the images that a file is or holds, and give a message for each that cannot be read."""
        if is_companion(file):
            return []
        try:
            found = [Path(str(source)) for source in find_images(file, file.name).sources]
        except DiscodError as error:
            return [f"{str(error).replace(f'{file.parent}/', '')} {_ADVICE}"]
        refused = []
        for image in found:
            try:
                decode(image, at_least=64)
            except UnreadableImage as error:
                refused.append(f"{image.relative_to(file.parent).as_posix()} was left out: {error}. {_ADVICE}")
                continue
            key = digest(image)
            with self._lock:
                if key not in self._digests:
                    self._digests.add(key)
                    self.images.append(image)
        return refused
