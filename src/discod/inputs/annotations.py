"""A detection set as its files give it: each photo's boxes, and where they were read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Array


@dataclass
class Annotated:
    """One photo's boxes."""

    photo: Path
    split: str = ""
    stated_size: tuple[float, float] = (0, 0)  # the width and height that the boxes were drawn on, if given
    file: Path | None = None  # that holds the boxes
    key: Any = None  # the photo's id in that file, if it holds several photos
    labels: list[str] = field(default_factory=list)
    edges: list[Sequence[float]] = field(default_factory=list)  # left, top, right and bottom
    crowds: set[str] = field(default_factory=set)  # the classes that are not boxed one by one here

    def add(self, label: str, *edges: Any) -> None:
        if not np.isfinite(numbers := list(map(float, edges))).all():
            raise ValueError(f"the box {numbers} is not finite")
        self.labels.append(label.strip())
        self.edges.append(numbers)


@dataclass(frozen=True)
class Annotations:
    photos: Sequence[Annotated]  # once for each split that lists it
    upright: Sequence[Array]  # each photo's [boxes, 4], in the pixels of the photo as it is seen
    categories: Mapping[Any, str]  # by the format's own numbers, if it has any
    settings: Path | None = None  # YOLO's YAML file
