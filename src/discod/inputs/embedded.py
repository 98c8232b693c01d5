"""A set of images together with their embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from discod.arrays import Array
from discod.inputs.images.decode import Header
from discod.inputs.images.find import Source
from discod.records.comparison import Model, Skipped


@dataclass(frozen=True, slots=True)
class Picture:
    source: Source
    sha256: str
    header: Header


@dataclass(frozen=True)
class EmbeddedSet:
    name: str
    pictures: list[Picture]  # none where the user gave the embeddings, which need not be of unit length
    embeddings: Array  # [images, width], perhaps mapped from disk
    skipped: list[Skipped]
    units: Sequence[str] | np.ndarray | None = None
    rows: np.ndarray | None = None  # where each lies among the rows or images that the user gave
    pixels: Array | None = None  # [images, PIXELS_WIDTH], where they were measured
    model: Model | None = None  # that embedded a saved reference
    miniatures: np.ndarray | None = None  # records of the type MINIATURE; a saved reference holds no pictures

    @property
    def hashes(self) -> list[str]:
        return [picture.sha256 for picture in self.pictures]

    def only(self, positions: np.ndarray) -> "EmbeddedSet":
        arrays = {
            "embeddings": self.embeddings,
            "rows": self.rows,
            "pixels": self.pixels,
            "miniatures": self.miniatures,
        }
        chosen: dict[str, Any] = {name: values[positions] for name, values in arrays.items() if values is not None}
        units = None if self.units is None else [self.units[n] for n in positions]
        return replace(self, pictures=[self.pictures[n] for n in positions if self.pictures], units=units, **chosen)
