"""Turn what the user names (a folder, a glob, a file, a list) into a list of images."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from discod.errors import DiscodError

Source = Path | Image.Image
SetInput = str | os.PathLike[str] | Image.Image | Iterable[str | os.PathLike[str] | Image.Image]

MAX_IMAGES = 2_000_000

# Files that live beside pictures and are plainly not pictures. Anything else is tried, and named if it fails,
# so that no image is left out in silence because of its suffix.
_COMPANION_SUFFIXES = {
    *(".txt", ".caption", ".md", ".json", ".jsonl", ".csv", ".tsv", ".parquet", ".xml", ".yaml", ".yml", ".toml"),
    *(".db", ".ini", ".xmp", ".aae", ".npy", ".npz", ".html", ".py", ".ipynb", ".log"),
}
_COMPANION_NAMES = {"__macosx", "@eadir", "license", "readme"}


@dataclass(frozen=True)
class FoundSet:
    name: str
    origin: str  # as the user gave it, for messages
    sources: list[Source]
    units: Sequence[str] | np.ndarray | None = None  # for each source, where a table names them


def find_images(given: SetInput, fallback_name: str) -> FoundSet:
    """List a set's images, each file once, or raise an error that names what is missing."""
    if isinstance(given, str | os.PathLike):
        origin, name, entries = os.fspath(given), _name_of(os.fspath(given)) or fallback_name, [given]
    elif isinstance(given, Image.Image):
        return FoundSet(fallback_name, f"set {fallback_name}", [given])
    elif isinstance(given, Iterable):
        origin, name, entries = f"set {fallback_name}", fallback_name, list(given)  # type: ignore[arg-type]
    else:
        raise DiscodError(f"A set is a folder, a glob, or a list of paths or PIL images, not {type(given).__name__}.")

    sources: list[Source] = []
    seen: set[str] = set()
    for entry in entries:
        if isinstance(entry, Image.Image):
            sources.append(entry)
            continue
        if not isinstance(entry, str | os.PathLike):
            raise DiscodError(f"{origin} holds a {type(entry).__name__}; give paths or PIL images.")
        for path in _expand(os.fspath(entry), seen):
            sources.append(path)
            if len(sources) > MAX_IMAGES:
                raise DiscodError(f"{origin} holds more than {MAX_IMAGES:,} files, the limit for one set.")
    if not sources:
        raise DiscodError(f"No images in {origin}.")
    return FoundSet(name, origin, sources)


def _name_of(text: str) -> str:
    path = Path(os.path.abspath(os.path.expanduser(text)))
    if path.exists() or (path.name not in ("*", "**") and not path.name.startswith("*.")):
        return path.name
    return next((part for part in reversed(path.parts) if not glob.has_magic(part)), "")


def _expand(text: str, seen: set[str]) -> Iterator[Path]:
    if not text:
        raise DiscodError("An empty path was given as a set.")
    text = os.path.expanduser(text)
    # A path that exists is never a pattern, so "photos [2024]" means itself.
    if os.path.exists(text):
        yield from _walk(Path(os.path.abspath(text)), seen)
        return
    if not glob.has_magic(text):
        raise DiscodError(f"No such file or folder: {text}")
    # glob's own "**" follows link loops; pathlib's does not.
    pattern = Path(os.path.abspath(text))
    root = next((parent for parent in pattern.parents if parent.is_dir()), Path(pattern.anchor))
    try:
        matches = sorted(root.glob(str(pattern.relative_to(root))))
    except ValueError as error:
        raise DiscodError(f"Cannot use the pattern {text}: {error}") from error
    if not matches:
        raise DiscodError(f"No file matches {text}")
    for match in matches:
        if not any(is_companion(part) for part in (match, *match.relative_to(root).parents[:-1])):
            yield from _walk(match, seen)


def _walk(path: Path, seen: set[str]) -> Iterator[Path]:
    real = os.path.realpath(path)
    if real in seen:
        return
    seen.add(real)
    if not path.is_dir():
        yield path
        return
    try:
        children = sorted(path.iterdir())
    except OSError as error:
        raise DiscodError(f"Cannot list {path}: {error.strerror}") from error
    for child in children:
        if not is_companion(child):
            yield from _walk(child, seen)


def is_companion(path: Path) -> bool:
    name = path.name.lower()
    if name.startswith(".") or name in _COMPANION_NAMES:
        return True
    return path.suffix.lower() in _COMPANION_SUFFIXES and not path.is_dir()
