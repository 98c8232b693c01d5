"""Caption files beside images, as .txt or .caption, and the metadata.jsonl that lists them all."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from discod.errors import DiscodError
from discod.files import file_digest, write_atomically, writing_to

METADATA = "metadata.jsonl"
SUFFIXES = (".txt", ".caption")
_MAX_CAPTION_BYTES = 100_000


class CaptionFolder:
    """A folder of images, with the captions that it already holds. A file beside an image overrules the metadata."""

    def __init__(self, root: Path, images: Sequence[Path]) -> None:
        self.root, self.images = root, list(images)
        self.rows = _read_rows(root / METADATA)
        self.column = "caption" if any("caption" in row and "text" not in row for row in self.rows) else "text"
        self._rows_by_image = {os.path.normpath(root / row["file_name"]): row for row in self.rows}
        in_use = {path.suffix for image in self.images for path in _caption_files(image)}
        self.suffix = in_use.pop() if len(in_use) == 1 else SUFFIXES[0]

    def caption_of(self, image: Path) -> str | None:
        files = _caption_files(image)
        if len(texts := {text for file in files if (text := _read_caption(file))}) > 1:
            raise DiscodError(f"{files[0]} and {files[1].name} differ: remove one, or replace both (--overwrite).")
        listed = self._rows_by_image.get(str(image), {}).get(self.column)
        return texts.pop() if texts else (listed if isinstance(listed, str) else None) or None

    def require_no_other_captions(self, captions: Mapping[Path, str]) -> None:
        for image, caption in captions.items():
            if self.caption_of(image) not in (None, caption):
                raise DiscodError(f"{image} has another caption: choose another folder, or replace it (--overwrite).")

    def write(self, captions: Mapping[Path, str]) -> list[Path]:
        """The metadata loses the rows of images that are gone, which would stop a trainer."""
        written = []
        rows = [row for row in self.rows if (self.root / row["file_name"]).exists()]
        with writing_to(self.root):
            for image, caption in captions.items():
                for path in _caption_files(image) or [image.with_suffix(self.suffix)]:
                    if not _holds(path, caption):
                        write_atomically(path, f"{caption}\n".encode())
                        written.append(path)
                if (row := self._rows_by_image.get(str(image))) is None:
                    rows.append(row := {"file_name": image.relative_to(self.root).as_posix()})
                row[self.column] = caption
            write_atomically(self.root / METADATA, metadata_bytes(rows))
        return [*written, self.root / METADATA]


def metadata_bytes(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def require_unique_stems(images: Iterable[Path]) -> None:
    by_caption = defaultdict(list)
    for image in images:
        by_caption[str(image.with_suffix("")).casefold()].append(image)
    if clash := next((group for group in by_caption.values() if len(group) > 1), None):
        raise DiscodError(f"{clash[0]} and {clash[1].name} would share one caption file: rename one.")


def copy_images(copies: Mapping[Path, Path]) -> None:
    """Copy each key to its value. Nothing is copied if any target exists with other contents."""
    for source, target in copies.items():
        if target.exists() and (not target.is_file() or file_digest(target) != file_digest(source)):
            raise DiscodError(f"{target} already exists and is another image: choose another folder.")
    for source, target in copies.items():
        with writing_to(target.parent):
            if not target.exists():
                write_atomically(target, source.read_bytes())


def _caption_files(image: Path) -> list[Path]:
    return [path for suffix in SUFFIXES if (path := image.with_suffix(suffix)).is_file()]


def _read_caption(path: Path) -> str:
    if path.stat().st_size > _MAX_CAPTION_BYTES:
        raise DiscodError(f"{path} is too long for a caption; the limit is {_MAX_CAPTION_BYTES:,} bytes.")
    return _read_text(path).strip()


def _holds(path: Path, caption: str) -> bool:
    try:
        return path.is_file() and _read_caption(path) == caption
    except DiscodError:  # it is about to be replaced
        return False


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise DiscodError(f"Cannot read {path} as UTF-8 text: {error}") from error


def _read_rows(path: Path) -> list[dict[str, Any]]:
    rows = []
    for number, line in enumerate(_read_text(path).split("\n") if path.exists() else [], 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except ValueError as error:
            raise DiscodError(f"Line {number} of {path} is not JSON: {error}") from error
        if rows and not (isinstance(rows[-1], dict) and isinstance(rows[-1].get("file_name"), str)):
            raise DiscodError(f"Line {number} of {path} has no file_name.")
    return rows
