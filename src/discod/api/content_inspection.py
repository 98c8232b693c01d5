"""The second half of an inspection: what a model sees in the images, or in a sample of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from discod.api.embedding import embed_tables, require_width
from discod.api.pixel_inspection import SHORTCUT_LIMITS, PixelInspection
from discod.api.screening import Screening
from discod.arrays import Array, Indices, Mask, at_most
from discod.bias.diagnosis import MAX_IMAGES
from discod.bias.prompts import name_vectors
from discod.curation.contents import find_contents
from discod.curation.outliers import MIN_SCORE, word_for
from discod.encoders.pretrained import PretrainedEncoder
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.packed import photo_of
from discod.inputs.labels import are_named
from discod.inputs.splits import TEST, TRAIN, VALIDATION
from discod.inputs.table import ImageTable
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.progress import Progress
from discod.results.finding import Shortcut, group_label
from discod.results.inspection.record import SURE_OUTLIER, Content, Difference, Split
from discod.results.inspection.result import Inspection
from discod.slices.class_words import Classes
from discod.slices.comparison import discover
from discod.slices.phrases import Phrases
from discod.slices.population import Population
from discod.slices.samples import draw_samples
from discod.slices.shortcuts import find_shortcuts, stands_apart, without_meaning
from discod.stats.intervals import Share
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.phrasebook import load_phrasebook
from discod.vocabulary.steering import Steering
from discod.vocabulary.table import Vocabulary

_MAX_NAMED = 24  # outliers
_MAX_BACKGROUNDS, _MIN_BACKGROUNDS = 100, 8  # photos that are compared, on each side


@dataclass(frozen=True, eq=False)
class ContentInspection:
    """Positions are in `rows`."""

    pixels: PixelInspection
    rows: Indices  # of the table
    images: EmbeddedSet  # at those rows
    is_sampled: Mask  # the others were picked for a second look, so no share is counted in them
    screened: Screening | None  # the backbone's view of every image, if the model did not see them all
    model: PretrainedEncoder
    generator: np.random.Generator
    progress: Progress

    def added_to(self, found: Inspection) -> Inspection:
        require_width([self.pixels.table], self._namer.book.vocabulary, self.model)
        own, labels = self._own, self._own.labels
        scores = own.scores(self.is_sampled, self._namer)
        usual = np.flatnonzero(self.is_sampled & ~own.is_blank & (scores < MIN_SCORE))

        def word(position: int, rank: int) -> str | None:
            if rank >= _MAX_NAMED or scores[position] < SURE_OUTLIER:
                return None
            return word_for(own.vectors(np.array([position])), own.vectors(at_most(100, usual)), self._namer)

        labelled = usual[labels[usual] >= 0]
        has_classes = len(set(labels[labelled])) > 1 and not found.not_judged
        judge = self.screened or own
        found = judge.added_to(
            found, self.model.record, own.outliers(scores, word), self._by_names(judge) if has_classes else None
        )
        return replace(
            found,
            shortcuts=self._with_words(found.shortcuts, labelled) if has_classes else found.shortcuts,
            contents=self._contents(usual) if len(usual) else [],
            splits=list(map(self._against_train, found.splits)),
            backgrounds=self._backgrounds(),
            notes=[*found.notes, *calibration_for(self.model.record)[1], *self._notes()],
        )

    def _notes(self) -> list[str]:
        if len(self.rows) == len(self.pixels.readable):
            return []
        note = f"The model saw {len(self.rows):,} of the {len(self.pixels.readable):,} images"
        if not self.screened:
            return [f"{note}. Outliers, wrong labels, contents and shortcuts of content are of those alone."]
        return [
            f"{note}: a sample of {self.is_sampled.sum():,} for the words, and those that a smaller model, which saw "
            "them all, found odd or doubted. A larger --sample may find more outliers and wrong labels."
        ]

    @cached_property
    def _own(self) -> Screening:
        return Screening(self.pixels, self.rows, self.images.embeddings, self.generator)

    def _by_names(self, judge: Screening) -> Array | None:
        """Return [the judge's rows, classes]: cosines with the classes' names, and NaN where the model saw nothing."""
        if self._class_vectors is None:
            return None
        cosines = np.full((len(judge.rows), len(self._class_vectors)), np.nan, np.float32)
        cosines[np.searchsorted(judge.rows, self.rows)] = (
            self._own.vectors(np.arange(len(self.rows))) @ self._class_vectors.T
        )
        return cosines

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

    def _some(self, positions: Indices) -> Indices:
        return np.sort(self._population.sample(MAX_IMAGES, positions))

    def _contents(self, positions: Indices) -> list[Content]:
        some, own = self._some(positions), self._own
        regions = None if self.images.regions is None else self.images.regions[some]
        is_sample = len(some) < len(positions) or len(self.rows) < len(self.pixels.readable)
        contents = []
        for label, members in find_contents(own.vectors(some), regions, self._namer):
            share = Share.of(np.isin(range(len(some)), members), self.pixels.units[self.rows[some]])
            interval = [round(end, 4) for end in share.interval()] if is_sample else None
            contents.append(
                Content(
                    label=label,
                    share=round(len(members) / len(some), 4),
                    interval=interval,
                    files=own.files(some[members]),
                )
            )
        return contents

    def _with_words(self, measured: list[Shortcut], labelled: Indices) -> list[Shortcut]:
        """The measurements compete again, since a word for the images of one is only another name for it."""
        population, table, pixels = self._population, self.pixels.table, self.pixels
        some = population.sample(MAX_IMAGES, labelled)
        vectors, labels = population.embeddings(some), np.full(len(population), -1)
        labels[some] = self._own.labels[some]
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

    def _against_train(self, split: Split) -> Split:
        splits = self.pixels.table.split_names[self.rows]
        sides = [np.flatnonzero((splits == name) & self.is_sampled) for name in (TRAIN, split.name)]
        if split.name not in (VALIDATION, TEST) or not all(map(len, sides)):
            return split
        sides = list(map(self._some, sides))
        sets = [replace(self.images.only(side), units=self.pixels.units[self.rows[side]]) for side in sides]
        return self._compared(split, sets, list(map(self._own.files, sides)))

    def _backgrounds(self) -> Split | None:
        """Return how the whole photos that have no boxes differ from those that have some."""
        pixels = self.pixels
        firsts = np.unique(pixels.photo_of, return_index=True)[1]
        firsts = firsts[pixels.photo_of[firsts] >= 0]
        has_boxes = np.isin(firsts, pixels.readable)
        if not pixels.table.has_boxes or min(has_boxes.sum(), np.sum(~has_boxes)) < _MIN_BACKGROUNDS:
            return None
        sets, files = [], []
        for side in (firsts[has_boxes], firsts[~has_boxes]):
            rows = np.sort(self.generator.permutation(side)[:_MAX_BACKGROUNDS])
            table = ImageTable.of_images(Path("whole photos"), [Path(photo_of(pixels.names[row])) for row in rows])
            (images,) = embed_tables([table], self.model, None, self.progress)
            sets.append(replace(images, units=pixels.units[rows[images.positions]]))
            files.append([table.names()[position] for position in images.positions])
        return self._compared(Split(None, int(np.sum(~has_boxes)), {}), sets, files)

    def _compared(self, split: Split, sets: list[EmbeddedSet], files: list[list[str]]) -> Split:
        """Return the split with how the second set differs from the first, as `compare` would say."""
        sets = [replace(images, thumbnails=None) for images in sets]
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
            members = np.split(change.slice.members, [len(files[0])])[change.contrast]
            differences.append(
                Difference(
                    label=change.slice.label or group_label(int(members.sum())),
                    share=share,
                    other_share=train_share,
                    p_value=change.p_value,
                    confidence=change.slice.confidence,
                    files=[files[change.contrast][member] for member in np.flatnonzero(members)],
                )
            )
        return replace(split, p_value=found.p_value, differences=differences)
