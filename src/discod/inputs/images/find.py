"""Turn what the user names (a folder, a glob, a file, a list) into a list of images."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from braceexpand import braceexpand

from discod.arrays import Indices
from discod.errors import DiscodError
from discod.inputs.images.archives import ARCHIVE_SUFFIXES, PARQUET_SUFFIXES
from discod.inputs.images.memory import Held, held_images, is_held
from discod.inputs.images.packed import children, is_archive, is_file, is_folder
from discod.inputs.images.video import frames_of, is_video

Source = Path | Held
SetInput = str | os.PathLike[str] | Held | Iterable[Any]

MAX_IMAGES = 2_000_000

# Files that live beside pictures and are plainly not pictures. Anything else is tried, and named if it fails,
# so that no image is left out in silence because of its suffix.
_COMPANION_SUFFIXES = {
    *(".txt", ".caption", ".md", ".json", ".jsonl", ".csv", ".tsv", ".parquet", ".xml", ".yaml", ".yml", ".toml"),
    *(".db", ".ini", ".xmp", ".aae", ".npy", ".npz", ".html", ".py", ".ipynb", ".log", ".cls"),
    *(".xlsx", ".pq", ".cache", ".idx", ".index", ".names", ".labels", ".data", ".ndjson"),
    *(".srt", ".vtt", ".ass", ".sub", ".thm", ".lrv", ".lrf", ".moi", ".modd", ".cpi", ".nfo"),  # beside videos
}
_COMPANION_NAMES = {"__macosx", "@eadir", "license", "readme", "_success"}
_BRACES = re.compile(r"\{[^{}]*(,|\.\.)[^{}]*\}")  # as WebDataset names its shards: {000..015} or {000,001}
_MASK_WORDS = re.compile(r"(masks?|labels?|seg|segmentation\w*|annotations?|gt|trimaps?|depth)")


def find_images(given: SetInput, fallback_name: str) -> list[Source]:
    """Return a set's images, each file once, or raise an error that names what is missing."""
    origin, entries = f"set {fallback_name}", given
    if isinstance(given, str | os.PathLike):
        origin, entries = os.fspath(given), [given]
    elif is_held(given) and not (isinstance(given, np.ndarray) and given.dtype.kind in "OU"):
        entries = [given]
    if not isinstance(entries, Iterable):
        raise DiscodError(f"A set is a folder, a glob, a table, or a list of images, not {type(given).__name__}.")

    sources: list[Source] = []
    seen: set[str] = set()
    for entry in entries:
        if not (is_held(entry) or isinstance(entry, str | os.PathLike)):
            raise DiscodError(f"{origin} holds a {type(entry).__name__}; give paths, PIL images, arrays or bytes.")
        is_path = isinstance(entry, str | os.PathLike)
        for source in _expand(os.fspath(entry), seen) if is_path else held_images(entry, origin):  # type: ignore[arg-type]
            sources.append(source)
            if len(sources) > MAX_IMAGES:
                raise DiscodError(f"{origin} holds more than {MAX_IMAGES:,} files, the limit for one set.")
    if not sources:
        raise DiscodError(f"No images in {origin}.")
    return frames_in(sources, origin)[0]


def frames_in(sources: list[Source], origin: str) -> tuple[list[Source], Indices]:
    """Return the sources with each video's frames in its place, and for each the position that it came from.

    Videos that are no more than the other files are left as they are, and so are named as skipped: a phone keeps a
    clip beside each live photo.
    """
    if 2 * sum(map(is_video, sources)) <= len(sources):
        return sources, np.arange(len(sources))
    frames: list[Sequence[Source]] = [frames_of(Path(str(one))) if is_video(one) else [one] for one in sources]
    if sum(map(len, frames)) > MAX_IMAGES:
        raise DiscodError(f"{origin} holds more than {MAX_IMAGES:,} seconds of video, the limit for one set.")
    return [frame for own in frames for frame in own], np.repeat(range(len(frames)), list(map(len, frames)))


def has_images(folder: Path) -> bool:
    return any(walk([folder], set()))


def name_of(text: str) -> str:
    path = Path(os.path.abspath(os.path.expanduser(text)))
    if os.path.isfile(path):
        ends = (*ARCHIVE_SUFFIXES, *PARQUET_SUFFIXES, ".npy")
        return next((path.name[: -len(end)] for end in ends if path.name.lower().endswith(end)), path.name)
    if os.path.exists(path) or (path.name not in ("*", "**") and not path.name.startswith("*.")):
        return path.name
    return next((part for part in reversed(path.parts) if not glob.has_magic(part)), "")


def shards(given: str | os.PathLike[str], suffixes: tuple[str, ...]) -> list[Path]:
    """The files that a path, a pattern or a folder names, if they have these suffixes and no images lie among them."""
    paths = _matches(os.fspath(given))
    if len(paths) == 1 and paths[0].is_dir():
        paths = children(paths[0])
    files = []
    for path in paths:
        if path.name.lower().endswith(suffixes) and (len(paths) == 1 or not path.name.startswith(".")):
            files.append(path)
        elif not is_companion(path):
            return []
    return in_order(files)


def in_order(files: Iterable[Path]) -> list[Path]:
    """Shard 10 comes after shard 9."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(file)))


def _matches(text: str) -> list[Path]:
    if not text:
        raise DiscodError("An empty path was given as a set.")
    text = os.path.expanduser(text)
    path = Path(os.path.abspath(text))
    # A path that exists is never a pattern, so "photos [2024]" means itself.
    if os.path.exists(text) or is_file(path) or is_folder(path):
        return [path]
    if _BRACES.search(text) and text.count("{") == text.count("}") and not re.search(r"\d{7}\.\.|\.\.\d{7}", text):
        return [match for name in braceexpand(text, escape=False) if name != text for match in _matches(name)]
    if not glob.has_magic(text):
        raise DiscodError(f"No such file or folder: {text}")
    # glob's own "**" follows link loops; pathlib's does not.
    root = next((parent for parent in path.parents if parent.is_dir()), Path(path.anchor))
    try:
        matches = sorted(root.glob(str(path.relative_to(root))))
    except ValueError as error:
        raise DiscodError(f"Cannot use the pattern {text}: {error}") from error
    if not matches:
        raise DiscodError(f"No file matches {text}")
    return [match for match in matches if not any(map(is_companion, match.relative_to(root).parents[:-1]))]


def _expand(text: str, seen: set[str]) -> Iterator[Path]:
    matches = _matches(text)
    is_literal = matches == [Path(os.path.abspath(os.path.expanduser(text)))]
    return walk(matches if is_literal else [match for match in matches if not is_companion(match)], seen)


def walk(paths: list[Path], seen: set[str]) -> Iterator[Path]:
    # An archive among other things is usually a copy of them, so it is left shut, and is named as skipped.
    opens_archives = all(map(is_archive, paths))
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        if opens_archives or (is_folder(path) and not is_archive(path)):
            yield from walk([child for child in children(path) if not is_companion(child)], seen)
        else:
            yield path


def visible(folder: Path) -> list[Path]:
    return [child for child in children(folder) if not _is_hidden(child)]


def folders_in(folder: Path) -> list[Path]:
    return [child for child in visible(folder) if is_folder(child) and not is_archive(child)]


def files_in(folder: Path) -> list[Path]:
    """Those that are plainly no pictures."""
    return list(filter(is_companion, visible(folder)))


def is_mask_name(name: str) -> bool:
    """As a folder of masks or a sample's mask is named: "masks", "SegmentationClass", "seg.png"."""
    return bool(_MASK_WORDS.fullmatch(name.lower().partition(".")[0]))


def is_companion(path: Path) -> bool:
    return _is_hidden(path) or (path.suffix.lower() in _COMPANION_SUFFIXES and not path.is_dir())


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _COMPANION_NAMES
