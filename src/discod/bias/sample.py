"""Images with their labels and a classifier's answers: what diagnosis and mending work on."""

from dataclasses import dataclass, fields
from typing import Self

from discod.arrays import Array, Indices, Mask


@dataclass(frozen=True)
class Sample:
    """It holds no group labels, so nothing that is given one can use them."""

    embeddings: Array  # [images, width]
    labels: Indices
    predictions: Indices
    scores: Array  # [images, classes]; [images, 0] if there are only predictions
    units: Indices

    def __getitem__(self, rows: Indices | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def wrong(self) -> Mask:
        return self.labels != self.predictions
