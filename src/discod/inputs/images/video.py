"""Frames of video files, each with a path such as clip.mp4#t=12."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image

from discod.errors import DiscodError
from discod.inputs.images.packed import open_file, video_digest

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")
_CONTAINERS = "mov,avi,matroska,mpeg,asf"  # FFmpeg would also follow a playlist to other files and hosts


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
    with _opened(video) as (container, _):
        return container.metadata.get("creation_time", "")


@lru_cache(maxsize=4)  # the first frame is read for every header
def _frame(video: Path, _content: str, second: int) -> Image.Image:
    with _opened(video) as (container, stream):
        wanted, frame = (stream.start_time or 0) + int(second / stream.time_base), None
        container.seek(wanted, stream=stream)
        for frame in container.decode(stream):
            if frame.pts is None or frame.pts >= wanted:
                break
        if frame is None:
            raise OSError("the video has no frame there")
        return frame.to_image().rotate(frame.rotation, expand=True)


@contextmanager
def _opened(video: Path) -> Iterator[tuple[Any, Any]]:
    if not find_spec("av"):
        raise DiscodError(f"{video.name} is a video, which needs the video extra: pip install 'discod[video]'")
    import av

    try:
        with (
            open_file(video) as file,
            av.open(file, "r", container_options={"format_whitelist": _CONTAINERS}) as container,
        ):
            yield container, container.streams.video[0]
    except (av.FFmpegError, IndexError) as error:
        raise OSError("not a video that can be read") from error
