"""Frames of video files, each with a path such as clip.mp4#t=12."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from discod.errors import DiscodError
from discod.inputs.images.packed import open_file, video_digest

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".m2ts", ".3gp")
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,asf"  # FFmpeg would also follow a playlist to other files and hosts


def is_video(source: object) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in VIDEO_SUFFIXES


def frames_of(video: Path) -> list[Path]:
    """One a second. A file that cannot be read stands for itself, and is named as skipped."""
    try:
        with _opened(video) as (container, stream):
            packets = (packet.pts or 0 for packet in container.demux(stream))
            length = stream.duration or max(packets, default=0) - (stream.start_time or 0)
            count = max(1, math.ceil(length * stream.time_base))
    except OSError:
        count = 1
    return [Path(f"{video}#t={second}") for second in range(count)]


def read_frame(video: Path, second: int) -> Image.Image:
    return _frame(video, video_digest(video), second).copy()


def time_recorded(video: Path) -> str:
    """Return the local time of the recording, as a photo's tags give it, or nothing.

    `creation_time` is in UTC. Its zone is the one that the phone wrote down, or else the one of its longitude, or
    else this machine's.
    """
    with _opened(video) as (container, _):
        tags = container.metadata
    if local := tags.get("com.apple.quicktime.creationdate"):
        return local
    if not tags.get("creation_time"):
        return ""
    zone = None
    if offset := tags.get("com.samsung.android.utc_offset"):
        zone = datetime.strptime(offset, "%z").tzinfo
    elif place := re.match(r"[+-][\d.]+([+-][\d.]+)", tags.get("location", "")):  # ISO 6709
        zone = timezone(timedelta(hours=round(float(place[1]) / 15)))
    return datetime.fromisoformat(tags["creation_time"]).astimezone(zone).isoformat()


@lru_cache(maxsize=4)  # the first frame is read for every header
def _frame(video: Path, _content: str, second: int) -> Image.Image:
    """Return the frame that is on the screen at that second."""
    # A seek can land past its time where a format has no index, so it is tried from further and further back.
    for back in (0, 2, 20, math.inf):
        with _opened(video) as (container, stream):
            start = stream.start_time or 0
            wanted, shown = start + int(second / stream.time_base), None
            if is_sought := back < second:
                container.seek(wanted - int(back / stream.time_base), stream=stream)
            for frame in container.decode(stream):
                if frame.pts is not None and frame.pts > wanted and (shown or is_sought):
                    break
                shown = frame
                if frame.pts is None or frame.pts >= wanted:
                    break
            if shown:
                return _upright(shown)
            if not is_sought:
                break
    raise OSError("the video has no frame there")


def _upright(frame: Any) -> Image.Image:
    """Return the frame as its display matrix turns and mirrors it."""
    picture = frame.to_image()
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is None:
        return picture
    matrix = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2].astype(float)  # [x, y] @ matrix
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        picture, matrix = picture.transpose(Image.Transpose.TRANSPOSE), matrix[::-1]
    for scale, flip in zip(
        matrix.diagonal(), (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM), strict=True
    ):
        if scale < 0:
            picture = picture.transpose(flip)
    return picture


@contextmanager
def _opened(video: Path) -> Iterator[tuple[Any, Any]]:
    if not find_spec("av"):
        raise DiscodError(f"{video.name} is a video, which needs the video extra: pip install 'discod[video]'")
    import av

    try:
        with (
            open_file(video) as file,
            av.open(
                file, "r", container_options={"format_whitelist": _CONTAINERS}, metadata_errors="replace"
            ) as container,
        ):
            yield container, container.streams.video[0]
    except (av.FFmpegError, IndexError) as error:
        raise OSError("not a video that can be read") from error
