"""Paths that lead into a file, so that an image has a path wherever it lies.

photos.zip/cats/1.jpg    data.parquet/image/12    street.jpg#xywh=10,20,64,48    clip.mp4#t=12
"""

import errno
import hashlib
import io
import os
import re
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from discod.errors import DiscodError
from discod.inputs.images.archives import ARCHIVE_SUFFIXES, PARQUET_SUFFIXES, Archive, ParquetImages, Parts

Box = tuple[int, int, int, int]  # left, top, width, height, in pixels of the upright image

_CROP = re.compile(r"(.+)#xywh=(\d+),(\d+),(\d+),(\d+)")
_FRAME = re.compile(r"(.+)#t=(\d+)")
_opening = threading.Lock()


def crop_path(image: Path | str, box: Box) -> str:
    return f"{image}#xywh={','.join(map(str, box))}"


def split_crop(path: Path) -> tuple[Path, Box | None]:
    if not (crop := _CROP.fullmatch(path.name)) or os.path.isfile(path):
        return path, None
    left, top, width, height = map(int, crop.groups()[1:])
    return path.with_name(crop[1]), (left, top, width, height)


def photo_of(path: str) -> str:
    """The whole photo of a crop; any other path as it is."""
    return str(split_crop(Path(path))[0]) if "#xywh=" in path else path


def split_frame(path: Path) -> tuple[Path, int] | None:
    """The video and the second, for a frame."""
    frame = _FRAME.fullmatch(path.name)
    return (path.with_name(frame[1]), int(frame[2])) if frame and not os.path.isfile(path) else None


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and os.path.isfile(path)


def is_file(path: Path) -> bool:
    path = (split_frame(path) or split_crop(path))[0]
    return os.path.isfile(path) or bool((place := _place(path)) and place[0].holds(place[1]))


def is_folder(path: Path) -> bool:
    """An archive counts as a folder."""
    return os.path.isdir(path) or is_archive(path) or bool((place := _place(path)) and place[1] in place[0].folders)


def children(folder: Path) -> list[Path]:
    if place := _place(folder):
        return [folder / name for name in sorted(place[0].folders[place[1]])]
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise DiscodError(f"Cannot list {folder}: {error.strerror}") from error


def open_file(path: Path) -> BinaryIO:
    if os.path.isfile(path):
        return path.open("rb")
    if (place := _place(path)) and place[0].holds(place[1]):
        return io.BytesIO(place[0].read(place[1]))
    raise FileNotFoundError(errno.ENOENT, "not a file")


def open_parquet(path: Path) -> Any:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        file = path if os.path.isfile(path) else open_file(path)
        return pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
    except (pa.ArrowException, OSError) as error:
        raise DiscodError(f"{path} is not a readable Parquet file: {error}") from error


def digest(path: Path) -> str:
    if frame := split_frame(path):
        return hashlib.sha256(f"{video_digest(frame[0])}#t={frame[1]}".encode()).hexdigest()
    whole, box = split_crop(path)
    with open_file(whole) as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return hashlib.sha256(crop_path(content, box).encode()).hexdigest() if box else content


def video_digest(video: Path) -> str:
    """It is read once for all its frames."""
    state = next(place for place in (video, *video.parents) if place.exists()).stat()
    return _digest_of(video, state.st_mtime_ns, state.st_size)


@lru_cache(maxsize=100)
def _digest_of(path: Path, _modified: int, _size: int) -> str:
    return digest(path)


def is_unchanged(path: str | None, sha256: str) -> bool:
    """Return whether the file still has this hash. A crop may have its own, or its photo's."""
    try:
        return path is not None and any(digest(Path(name)) == sha256 for name in dict.fromkeys((path, photo_of(path))))
    except (OSError, DiscodError):
        return False


def _place(path: Path) -> tuple[Archive | ParquetImages, Parts] | None:
    """The container that a path leads into, and the rest of the path."""
    place: tuple[Archive | ParquetImages, Parts] | None = None
    state = None
    for depth, name in enumerate(path.parts, 1):
        is_inner = place is not None and name.lower().endswith(PARQUET_SUFFIXES) and depth < len(path.parts)
        if is_inner or (not place and name.lower().endswith((*ARCHIVE_SUFFIXES, *PARQUET_SUFFIXES))):
            file = Path(*path.parts[:depth]).absolute()
            if is_file(file) if is_inner else os.path.isfile(file):
                state = state or file.stat()
                with _opening:
                    place = _container(file, state.st_mtime_ns, state.st_size), path.parts[depth:]
    return place


@lru_cache(maxsize=100)  # each keeps a file open
def _container(file: Path, _modified: int, size: int) -> Archive | ParquetImages:
    return Archive(file) if is_archive(file) else ParquetImages(file, open_parquet, size)
