"""Images with their labels and a classifier's answers: what diagnosis and mitigation work on."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.bias.ensemble import Ensemble
from discod.bias.original import UserScores, ZeroShot
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.predictions import AuditTable


@dataclass(frozen=True)
class Classified:
    """The arrays of some images. Group labels are left out, so that diagnosis and mitigation cannot use them."""

    embeddings: Array  # [images, width]
    labels: Indices
    predictions: Indices  # positions in `AuditTable.answers`, which go on past the classes
    scores: Array  # [images, classes]; all 0 if there are only predictions
    units: Indices
    crops: Array  # [images, width], of the images' subjects; [images, 0] if they were not cropped

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def without_crops(self) -> Self:
        return replace(self, crops=self.crops[:, :0])

    def answers_of(self, ensemble: Ensemble) -> Indices:
        """-1 for an image that lacks the scores which the ensemble builds on."""
        scores = ensemble.scores(self.embeddings, self.scores, self.crops)
        return np.where(np.isnan(scores).any(1), -1, scores.argmax(1))

    @property
    def wrong(self) -> Mask:
        return self.labels != self.predictions


@dataclass(frozen=True)
class Audited:
    """The readable images of a data set, and the classifier under audit."""

    dataset: AuditTable
    embedded: EmbeddedSet
    images: Classified
    original: ZeroShot | UserScores | None  # None if the table has predictions but no scores
    classifier_embeddings: Array  # [images, width], by the zero-shot model, which may not be the encoder
    subject: Array | None  # the direction to crop the images by, if they may be cropped

    @cached_property
    def hashes(self) -> list[str]:
        return self.embedded.hashes
