"""The features of some images: their embeddings and what was measured on their pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from discod.arrays import Array, Indices
from discod.inputs.images.decode import Header
from discod.inputs.images.find import Source
from discod.settings import Model

GRID, REGION_WIDTH = 7, 256  # regions on a side; and bytes for each
REGIONS = np.dtype((np.int8, (GRID * GRID, REGION_WIDTH)))
Regions = NDArray[np.int8]  # [images, GRID * GRID, REGION_WIDTH]; see `encoders.regions`


@dataclass(frozen=True, slots=True)
class Picture:
    source: Source
    sha256: str
    header: Header


@dataclass(frozen=True)
class Skipped:
    """A file that could not be read."""

    path: str | None
    reason: str


@dataclass(frozen=True)
class EmbeddedSet:
    """Lists and arrays have an entry for each readable image."""

    name: str
    pictures: list[Picture]  # none where the user gave the embeddings, which need not be of unit length
    embeddings: Array  # [images, width], perhaps mapped from disk
    positions: Indices  # in the `ImageTable` that was embedded
    skipped: list[Skipped] = field(default_factory=list)
    units: Sequence[str] | np.ndarray | None = None
    rows: Indices | None = None  # in the user's data, where that is how the user knows the images
    pixels: Array | None = None  # [images, CACHED_WIDTH] where they were measured; PIXELS_WIDTH with thumbnails
    model: Model | None = None  # that embedded a saved reference
    regions: Regions | None = None  # perhaps mapped from disk
    regions_version: str = ""  # of the model that made them
    thumbnails: np.ndarray | None = None  # records of the type THUMBNAIL; see `encoders.embed.with_thumbnails`

    @classmethod
    def of_embeddings(cls, name: str, embeddings: Array) -> "EmbeddedSet":
        return cls(name, [], embeddings, np.arange(len(embeddings)))

    @property
    def hashes(self) -> list[str]:
        return [picture.sha256 for picture in self.pictures]

    def only(self, chosen: Indices) -> "EmbeddedSet":
        arrays: dict[str, Any] = {
            name: values[chosen] for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }
        if self.units is not None:
            arrays["units"] = [self.units[n] for n in chosen]
        return replace(self, pictures=[self.pictures[n] for n in chosen if self.pictures], **arrays)
