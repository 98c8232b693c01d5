"""Outliers and wrong labels by one model's embeddings: the backbone's, the encoder's or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from discod.api.pixel_inspection import PixelInspection
from discod.arrays import Array, Indices, Mask
from discod.curation.outliers import MIN_SCORE, outlier_scores
from discod.curation.wrong_labels import estimate_label_noise, is_blind, mean_accuracy
from discod.naming.namer import Namer
from discod.results.finding import Suspect
from discod.results.inspection.record import Outlier
from discod.results.inspection.result import Inspection
from discod.results.text import capitalised
from discod.settings import LIKELY, Model

_CANNOT_TELL = "the model does not tell the classes apart well enough to be sure of a wrong label"
_TRUSTED_ALONE = 0.9  # the accuracy from which a linear classifier may speak against a label without the classes' names
_MAX_GUESSES = 0.1  # as a share of the labels; public benchmarks have 3% to 6% wrong (Northcutt et al., 2021)
_LABELS_TO_AN_OUTLIER = 3  # among the candidates for a second look


@dataclass(frozen=True, eq=False)
class Screening:
    """Positions are in `rows`."""

    pixels: PixelInspection
    rows: Indices  # of the table, in order
    embeddings: Array
    generator: np.random.Generator

    @cached_property
    def labels(self) -> Indices:
        return self.pixels.table.class_numbers[self.rows]

    @cached_property
    def is_blank(self) -> Mask:
        is_blank = self.pixels.faults.get("blank", np.zeros(len(self.pixels.photo_of), bool))
        return is_blank[self.pixels.photo_of[self.rows]]

    def vectors(self, positions: Indices) -> Array:
        vectors = self.embeddings[positions].astype(np.float32, copy=False)
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        return vectors

    def files(self, positions: Indices) -> list[str]:
        return [self.pixels.names[row] for row in self.rows[positions]]

    def scores(self, is_usual: Mask | bool = True, namer: Namer | None = None) -> Array:
        """Return each image's outlier score against those that are usual. A blank one has none."""
        usual, groups = (
            np.flatnonzero(is_usual & ~self.is_blank),
            self.pixels.copies.groups[self.pixels.photo_of[self.rows]],
        )
        return outlier_scores(self.embeddings, usual, self.labels, groups, self.generator, namer) * ~self.is_blank

    def outliers(self, scores: Array, word_for: Callable[[int, int], str | None] = lambda *_: None) -> list[Outlier]:
        """Return them with the oddest first. `word_for` takes a position and its rank."""
        odd = np.argsort(-scores, kind="stable")[: np.sum(scores >= MIN_SCORE)]
        return [
            Outlier(path, round(float(scores[position]), 2), word_for(position, rank))
            for rank, (position, path) in enumerate(zip(odd.tolist(), self.files(odd), strict=True))
        ]

    def candidates(self, has_classes: bool) -> Indices:
        """Return the rows by how much they deserve a second look, for their labels and as outliers in turn."""
        places = _LABELS_TO_AN_OUTLIER * np.argsort(np.argsort(-self.scores(), kind="stable"))
        labelled = np.flatnonzero(self.labels >= 0)
        if has_classes and len(set(self.labels[labelled])) > 1:
            units = self.pixels.units[self.rows[labelled]]
            noise = estimate_label_noise(self.vectors(labelled), self.labels[labelled], units, [], self.generator)
            doubted = labelled[np.lexsort([noise.support, -noise.probability])]
            places[doubted] = np.minimum(places[doubted], np.arange(len(doubted)))
        return self.rows[np.argsort(places, kind="stable")]

    def suspects(self, positions: Indices, by_names: Array | None = None) -> tuple[list[Suspect], bool]:
        """Return the labels that may be wrong, the likeliest first, and whether the models can be sure of any.

        `by_names` is [positions, classes]: cosines with the classes' names, or NaN where there are none.
        """
        classes, labels, opinions = (
            self.pixels.table.classes,
            self.labels[positions],
            [] if by_names is None else [by_names],
        )
        units = self.pixels.units[self.rows[positions]]
        noise = estimate_label_noise(self.vectors(positions), labels, units, opinions, self.generator)
        learnt, count = noise.learnt == labels, len(set(labels))
        is_judged = np.ones(len(labels), bool) if by_names is None else ~np.isnan(by_names[:, 0])
        has_two = by_names is not None and not (
            is_blind(learnt, labels, count)
            or is_blind((by_names.argmax(1) == labels)[is_judged], labels[is_judged], count)
        )
        is_trusted = has_two or mean_accuracy(learnt, labels) >= _TRUSTED_ALONE
        probability = noise.probability if is_trusted else noise.probability * LIKELY
        wrong = np.flatnonzero((noise.suggested != labels) & (probability > 0) & (not is_blind(learnt, labels, count)))
        wrong = wrong[np.lexsort([noise.support[wrong], -probability[wrong]])]
        wrong = wrong[: max(round(_MAX_GUESSES * len(labels)), int(np.sum(probability >= LIKELY)))]
        suspects = [
            Suspect(path, classes[labels[n]], classes[noise.suggested[n]], round(float(probability[n]), 4), int(row))
            for n, path, row in zip(wrong, self.files(positions[wrong]), self.rows[positions[wrong]], strict=True)
        ]
        return suspects, is_trusted

    def added_to(
        self, found: Inspection, model: Model, outliers: list[Outlier], by_names: Array | None = None
    ) -> Inspection:
        """Return the inspection with these outliers, and with the suspects among the other images.

        `by_names` is [rows, classes].
        """
        odd = {outlier.path for outlier in outliers}
        is_usual = np.array([self.pixels.names[row] not in odd for row in self.rows]) & ~self.is_blank
        labelled = np.flatnonzero(is_usual & (self.labels >= 0))
        has_classes = len(set(self.labels[labelled])) > 1 and not found.not_judged
        by_names = None if by_names is None else by_names[labelled]
        suspects, is_trusted = self.suspects(labelled, by_names) if has_classes else ([], False)
        is_embedded = np.isin(range(len(found.images)), self.rows).tolist()
        return replace(
            found,
            model=model,
            outliers=outliers,
            suspects=suspects,
            not_judged=({} if is_trusted else {"suspects": _CANNOT_TELL}) | found.not_judged,
            images=[replace(image, is_embedded=has) for image, has in zip(found.images, is_embedded, strict=True)],
            notes=[*found.notes, f"{capitalised(_CANNOT_TELL)}."] if has_classes and not is_trusted else found.notes,
        )
