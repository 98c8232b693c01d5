"""A set of images together with their embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass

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
