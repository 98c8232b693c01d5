"""The second half of an inspection: what a model sees in the images, or in a sample of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from discod.api.embedding import require_width
from discod.api.pixel_inspection import SHORTCUT_LIMITS, PixelInspection
from discod.arrays import Array, Indices, at_most
from discod.bias.diagnosis import MAX_IMAGES
from discod.bias.prompts import name_vectors
from discod.curation.contents import find_contents
from discod.curation.outliers import find_outliers, word_for
from discod.curation.wrong_labels import estimate_label_noise, is_blind, mean_accuracy
from discod.encoders.pretrained import PretrainedEncoder
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.labels import are_named
from discod.inputs.splits import TEST, TRAIN, VALIDATION
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.progress import Progress
from discod.results.finding import Finding, Shortcut, Suspect, group_label
from discod.results.inspection.record import SURE_OUTLIER, Difference, Outlier, Split
from discod.results.inspection.result import Inspection
from discod.results.text import capitalised
from discod.slices.class_words import Classes
from discod.slices.comparison import discover
from discod.slices.phrases import Phrases
from discod.slices.population import Population
from discod.slices.samples import draw_samples
from discod.slices.shortcuts import find_shortcuts, stands_apart, without_meaning
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.phrasebook import load_phrasebook
from discod.vocabulary.steering import Steering
from discod.vocabulary.table import Vocabulary

_MAX_NAMED = 24  # outliers
_CANNOT_TELL = "the model does not tell the classes apart well enough to judge the labels"
_TRUSTED_ALONE = 0.9  # the accuracy from which a linear classifier may speak against a label without the classes' names


@dataclass(frozen=True, eq=False)
class ContentInspection:
    pixels: PixelInspection
    rows: Indices  # of the table
    images: EmbeddedSet  # at those rows
    model: PretrainedEncoder
    generator: np.random.Generator
    progress: Progress

    def added_to(self, found: Inspection) -> Inspection:
        require_width([self.pixels.table], self._namer.book.vocabulary, self.model)
        odd, scores = self._outliers()
        notes, usual = list(calibration_for(self.model.record)[1]), np.setdiff1d(self._not_blank, odd)
        labelled = usual[self._labels[usual] >= 0]
        has_classes = len(set(self._labels[labelled])) > 1 and not found.not_judged
        outliers = [self._outlier(*entry, usual) for entry in zip(odd, scores, range(len(odd)), strict=True)]
        shortcuts = self._with_words(found.shortcuts, labelled) if has_classes else found.shortcuts
        suspects, not_judged = self._suspects(labelled) if has_classes else None, dict(found.not_judged)
        if suspects is None:
            not_judged.setdefault("suspects", _CANNOT_TELL)
        if suspects is None and has_classes:
            notes.append(f"{capitalised(_CANNOT_TELL)}.")
        if len(self.rows) < len(self.pixels.readable):
            notes.append(
                f"The model saw {len(self.rows):,} of the {len(self.pixels.readable):,} images. Outliers, "
                "wrong labels, contents and shortcuts of content are of those alone."
            )
        is_embedded = np.isin(range(len(found.images)), self.rows).tolist()
        return replace(
            found,
            model=self.model.record,
            outliers=outliers,
            shortcuts=shortcuts,
            suspects=suspects or [],
            not_judged=not_judged,
            contents=self._contents(usual) if len(usual) else [],
            splits=list(map(self._against_train, found.splits)),
            images=[replace(image, is_embedded=has) for image, has in zip(found.images, is_embedded, strict=True)],
            notes=found.notes + notes,
        )

    @cached_property
    def _population(self) -> Population:
        return Population([self.images])

    @cached_property
    def _namer(self) -> Namer:
        return Namer.of(load_phrasebook(self.model, self.progress), calibration_for(self.model.record)[0])

    @cached_property
    def _words(self) -> Vocabulary:
        return load_vocabulary(self.model, progress=self.progress)

    @cached_property
    def _class_vectors(self) -> Array | None:
        classes = self.pixels.table.classes
        return name_vectors(classes, self.model, self.progress) if are_named(classes) else None

    @cached_property
    def _labels(self) -> Indices:
        return self.pixels.table.class_numbers[self.rows]

    @cached_property
    def _not_blank(self) -> Indices:
        is_blank = self.pixels.faults.get("blank", np.zeros(len(self.pixels.photo_of), bool))
        return np.flatnonzero(~is_blank[self.pixels.photo_of[self.rows]])

    def _vectors(self, positions: Indices) -> Array:
        vectors = self.images.embeddings[positions].astype(np.float32, copy=False)
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        return vectors

    def _some(self, positions: Indices) -> Indices:
        return np.sort(self._population.sample(MAX_IMAGES, positions))

    def _files(self, positions: Indices) -> list[str]:
        return [self.pixels.names[row] for row in self.rows[positions]]

    def _outliers(self) -> tuple[Indices, Array]:
        groups = self.pixels.copies.groups[self.pixels.photo_of[self.rows]]
        return find_outliers(self.images.embeddings, self._not_blank, self._labels, groups, self._namer, self.generator)

    def _outlier(self, position: int, score: float, rank: int, usual: Indices) -> Outlier:
        image = np.array([position])
        word = (
            word_for(self._vectors(image), self._vectors(at_most(100, usual)), self._namer)
            if rank < _MAX_NAMED and score >= SURE_OUTLIER
            else None
        )
        return Outlier(self._files(image)[0], round(float(score), 2), word)

    def _contents(self, positions: Indices) -> list[Finding]:
        some = self._some(positions)
        regions = None if self.images.regions is None else self.images.regions[some]
        return [
            Finding(label=label, share=round(len(members) / len(some), 4), files=self._files(some[members]))
            for label, members in find_contents(self._vectors(some), regions, self._namer)
        ]

    def _with_words(self, measured: list[Shortcut], labelled: Indices) -> list[Shortcut]:
        """The measurements compete again, since a word for the images of one is only another name for it."""
        population, table, pixels = self._population, self.pixels.table, self.pixels
        some = population.sample(MAX_IMAGES, labelled)
        vectors, labels = population.embeddings(some), np.full(len(population), -1)
        labels[some] = self._labels[some]
        classes = Classes.of(
            table.classes, self._class_vectors, vectors, labels[some], self._namer.presence, self._words
        )
        phrases = Phrases(population, self._namer, some, without_meaning(classes))
        places = np.searchsorted(pixels.labelled, self.rows).clip(max=len(pixels.labelled) - 1)
        rivals, units = [one.only(places) for one in pixels.slices], pixels.units[self.rows]
        may_be = stands_apart(classes, phrases)
        found = find_shortcuts(phrases.propose(), labels, units, *SHORTCUT_LIMITS, phrases, may_be, rivals)
        named = [pixels.shortcut(one, self.rows) for one in found if not one.slice.source.is_measured]
        return sorted([*measured, *named], key=lambda shortcut: -shortcut.accuracy)

    def _suspects(self, labelled: Indices) -> list[Suspect] | None:
        """Return None if the model cannot judge the labels."""
        classes, names = self.pixels.table.classes, self._class_vectors
        vectors, labels = self._vectors(labelled), self._labels[labelled]
        opinions = [] if names is None else [vectors @ names.T]
        noise = estimate_label_noise(vectors, labels, self.pixels.units[self.rows[labelled]], opinions, self.generator)
        learnt = noise.learnt == labels
        answers = [learnt, *(scores.argmax(1) == labels for scores in opinions)]
        has_two = sum(not is_blind(right, labels, len(set(labels))) for right in answers) == 2
        if not has_two and mean_accuracy(learnt, labels) < _TRUSTED_ALONE:
            return None
        wrong = np.flatnonzero(noise.is_wrong & (noise.suggested != labels))
        wrong = wrong[np.lexsort([noise.support[wrong], -noise.chance[wrong]])]
        return [
            Suspect(path, classes[labels[n]], classes[noise.suggested[n]], round(float(noise.chance[n]), 4), int(row))
            for n, path, row in zip(wrong, self._files(labelled[wrong]), self.rows[labelled[wrong]], strict=True)
        ]

    def _against_train(self, split: Split) -> Split:
        """As `compare` would."""
        splits = self.pixels.table.split_names[self.rows]
        sides = [np.flatnonzero(splits == name) for name in (TRAIN, split.name)]
        if split.name not in (VALIDATION, TEST) or not all(map(len, sides)):
            return split
        sides = list(map(self._some, sides))
        sets = [
            replace(self.images.only(side), thumbnails=None, units=self.pixels.units[self.rows[side]]) for side in sides
        ]
        samples = draw_samples(sets, "auto", int(self.generator.integers(2**31)))
        found = discover(
            Population(sets),
            samples,
            self._namer,
            Steering([], []),
            lambda left, namer: namer.name(left.embeddings, self.generator, left.units),
            self.generator,
        )
        differences = []
        for change in found.changes:
            shares = round(change.share, 4), round(change.other_share, 4)
            share, train_share = shares if change.contrast else shares[::-1]
            members = np.split(change.slice.members, [len(sides[0])])[change.contrast]
            differences.append(
                Difference(
                    label=change.slice.label or group_label(int(members.sum())),
                    share=share,
                    other_share=train_share,
                    p_value=change.p_value,
                    confidence=change.slice.confidence,
                    files=self._files(sides[change.contrast][members]),
                )
            )
        return replace(split, p_value=found.p_value, differences=differences)
