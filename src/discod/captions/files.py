"""Caption files as kohya's and diffusers' trainers read them: a .txt beside each image, and metadata.jsonl."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from discod.errors import DiscodError
from discod.files import file_digest, write_atomically, writing_to

METADATA = "metadata.jsonl"
_MAX_CAPTION_BYTES = 100_000


class CaptionFolder:
    """A folder of images, with the captions that it already holds."""

    def __init__(self, root: Path, images: Sequence[Path]) -> None:
        self.root, self.images = root, list(images)
        self.rows = _read_rows(root / METADATA)
        self.column = "caption" if any("caption" in row and "text" not in row for row in self.rows) else "text"
        self._rows_by_image = {os.path.normpath(root / row["file_name"]): row for row in self.rows}

    def caption_of(self, image: Path) -> str | None:
        path = image.with_suffix(".txt")
        if path.is_file() and path.stat().st_size > _MAX_CAPTION_BYTES:
            raise DiscodError(f"{path} is too long for a caption; the limit is {_MAX_CAPTION_BYTES:,} bytes.")
        listed = self._rows_by_image.get(str(image), {}).get(self.column)
        text = _read_text(path).strip() if path.is_file() else ""
        return text or (listed if isinstance(listed, str) else None) or None

    def require_no_other_captions(self, captions: Mapping[Path, str]) -> None:
        for image, caption in captions.items():
            if self.caption_of(image) not in (None, caption):
                raise DiscodError(f"{image} has another caption: choose another folder, or replace it (--overwrite).")

    def write(self, captions: Mapping[Path, str], replace: bool) -> list[Path]:
        """Without `replace`, a row of the metadata that has a caption keeps it."""
        written = []
        with writing_to(self.root):
            for image, caption in captions.items():
                path = image.with_suffix(".txt")
                if not path.is_file() or _read_text(path).strip() != caption:
                    write_atomically(path, f"{caption}\n".encode())
                    written.append(path)
                if (row := self._rows_by_image.get(str(image))) is None:
                    self.rows.append(row := {"file_name": image.relative_to(self.root).as_posix()})
                if replace or not row.get(self.column):
                    row[self.column] = caption
            write_atomically(self.root / METADATA, "".join(json.dumps(row) + "\n" for row in self.rows).encode())
        return [*written, self.root / METADATA]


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
