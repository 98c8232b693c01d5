"""How long jobs tell their caller where they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the units done, and the units in all."""


def silent(stage: str, done: int, total: int) -> None:
    """The progress callback that shows nothing."""


def counting(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """Start a stage, and give the callback that takes the units done."""
    progress(stage, 0, total)
    return lambda done: progress(stage, done, total)
