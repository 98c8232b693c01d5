"""How long jobs tell their caller where they are."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the units done, and the units in all."""


def silent(stage: str, done: int, total: int) -> None:
    """The progress callback that shows nothing."""


def counting(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """Start a stage, and give the callback that takes the units done."""
    progress(stage, 0, total)
    return lambda done: progress(stage, done, total)


def counted(items: Sequence[T], stage: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, len(items))


def duration(seconds: float) -> str:
    """Return an estimate of time in words."""
    if seconds > 5400:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(seconds, 2):.0f} seconds"
