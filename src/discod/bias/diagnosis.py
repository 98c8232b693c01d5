"""Find what each class's mistakes have in common.

Words that restate a class are left out, though surroundings, people and photography may go with its name, as that is
what a bias is. Each class's mistakes are then tested against its correct images, without the likely wrong labels. A
kind of the class, such as "penguin", takes part so that it explains its own mistakes, and is then only noted.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from discod.arrays import Indices, Mask, correlations
from discod.bias.classified import Classified
from discod.bias.groups import ConceptSplit, split_like
from discod.naming.namer import Namer
from discod.slices.class_words import Classes
from discod.slices.clusters import by_clusters
from discod.slices.measured import by_columns, by_headers, by_pixels
from discod.slices.phrases import Phrases
from discod.slices.population import Population
from discod.slices.select import ALIKE, MOSTLY, select
from discod.slices.shortcuts import find_shortcuts, has_exceptions, measured_slices, without_meaning
from discod.slices.significance import SliceTest
from discod.slices.slice import CLUSTER, Selected, Slice, Source, Variable
from discod.stats.permutation import ALPHA

MIN_MISTAKES = 3
MAX_IMAGES = 4000  # that a shortcut is looked for in, and that a found group is learnt from
_MAX_CLASSES, _SIDE = 10, 1000  # searched: those with most mistakes; and mistakes, or correct images, of each
_MAX_CAUSES = 3  # for a class
_MIN_MARKED = 5  # mistakes in a slice
_MIN_EXPLAINED = 0.2  # of a class's mistakes
_MIN_MARGIN = 0.2  # of a shortcut's share of its class
_MAX_SPLITS, _MIN_CELL = 2, 5


@dataclass(frozen=True, eq=False)
class Cause:
    truth: int  # the class whose mistakes go with the slice
    slice: Slice
    p_value: float
    is_held_out: bool = True  # whether it is proven without the test split


@dataclass(frozen=True)
class Diagnosis:
    has_mistakes: bool = False  # enough to look into
    biases: list[Cause] = field(default_factory=list)
    shortcuts: list[Selected] = field(default_factory=list)  # those that the found groups follow
    groups: list[Slice] = field(default_factory=list)  # which define the found groups
    splits: list[ConceptSplit] = field(default_factory=list)  # the same as linear probes, for a saved classifier
    hard_kinds: dict[int, list[str]] = field(default_factory=dict)  # by class


@dataclass(frozen=True, eq=False)
class Diagnoser:
    population: Population
    images: Classified  # the same ones; labels and answers are read only in the rows that `diagnose` is given
    classes: Classes
    namer: Namer

    def diagnose(self, rows: Indices, labelled: Indices, is_test: Mask) -> Diagnosis:
        """Mistakes are looked at in `rows`, and shortcuts in the `labelled` ones."""
        images, labelled = self.images, self.population.sample(MAX_IMAGES, labelled)
        searched = self._searched(rows)
        phrases = Phrases(
            self.population,
            self.namer,
            np.unique(np.concatenate([labelled, *searched.values()])),
            without_meaning(self.classes),
        )
        words = phrases.propose()
        labels = np.where(self._mask(labelled), images.labels, -1)
        shortcuts = find_shortcuts(
            [*measured_slices(self.population, labels), *words],
            labels,
            images.units,
            ALPHA,
            1,
            _MIN_MARGIN,
            phrases,
            has_exceptions(labels >= 0),
        )

        slices = [*self._slices, *words, *(one.negated() for one in words), *self._kinds(phrases)] if searched else []
        causes = []
        for label, own in searched.items():
            variable = Variable.of_mask(images.wrong, self._mask(own), images.units)
            known = [*by_columns(self.population.columns, variable.levels), *self._exceptions(label, shortcuts)]
            causes += causes_in(
                [*known, *(one for one in slices if self._may_be_a_cause(one, label, rows))],
                variable,
                ALPHA / len(searched),
                phrases,
                label,
                is_test,
            )
        hard_kinds: dict[int, list[str]] = {label: [] for label in searched}
        for cause in (cause for cause in causes if cause.slice.source == Source.CLASS_WORD):
            hard_kinds[cause.truth].append(cause.slice.word)
        biases = [
            replace(one, p_value=one.p_value * len(searched)) for one in causes if one.slice.source != Source.CLASS_WORD
        ]
        biases.sort(key=lambda bias: bias.p_value)
        has_mistakes = bool(images.wrong[rows].sum() >= MIN_MISTAKES)
        return self.with_groups(Diagnosis(has_mistakes, biases, shortcuts, hard_kinds=hard_kinds), rows)

    def with_groups(self, diagnosis: Diagnosis, rows: Indices) -> Diagnosis:
        """A model fitted on these labels would learn their strongest shortcut, whether or not this one has."""
        biases = [bias.slice for bias in diagnosis.biases if bias.slice.kind != CLUSTER]
        labels, kept = self.images.labels[rows], list[Slice]()
        for found in [*biases[:1], *(one.slice for one in diagnosis.shortcuts[:1]), *biases[1:]]:
            cells = np.column_stack([labels, *(other.members[rows] for other in (*kept, found))])
            sizes = np.unique(cells, axis=0, return_counts=True)[1]
            is_balanceable = len(sizes) == len(set(labels)) * 2 ** (len(kept) + 1) and sizes.min() >= _MIN_CELL
            is_new = not any(_are_alike(found, other) for other in kept)
            is_first = not kept and (bool(biases) or len(set(labels)) == 2)
            if is_first or (is_new and is_balanceable and len(kept) < _MAX_SPLITS):
                kept.append(found)
        some = self.population.sample(MAX_IMAGES)
        splits = [split_like(found.sides, self.images.embeddings[some], found.members[some]) for found in kept]
        followed = [one for one in diagnosis.shortcuts[:2] if any(_are_alike(one.slice, found) for found in kept)]
        return replace(diagnosis, shortcuts=followed, groups=kept, splits=splits)

    @cached_property
    def _slices(self) -> list[Slice]:
        population = self.population
        headers = [picture.header for picture in population.sets[0].pictures]
        return [*by_pixels(population.levels), *by_headers(headers), *by_clusters(population, self.namer.book)]

    def _mask(self, rows: Indices) -> Mask:
        return np.isin(np.arange(len(self.population)), rows)

    def _searched(self, rows: Indices) -> dict[int, Indices]:
        labels, wrong = self.images.labels[rows], self.images.wrong[rows]
        counts = Counter(sorted(labels[wrong].tolist())).most_common(_MAX_CLASSES)
        return {
            label: np.concatenate([self.population.sample(_SIDE, rows[(labels == label) & s]) for s in (wrong, ~wrong)])
            for label, count in counts
            if _MIN_MARKED <= count < np.sum(labels == label)
        }

    def _kinds(self, phrases: Phrases) -> list[Slice]:
        """If every penguin is missed, "black" and "snow" go with the mistakes too, and the penguins explain them."""
        words = phrases.words
        of_classes = phrases.propose(words.is_subject & self.classes.meaning_in(words))
        return [replace(one, source=Source.CLASS_WORD) for one in of_classes]

    def _exceptions(self, label: int, shortcuts: Sequence[Selected]) -> list[Slice]:
        """Return the images that have the shortcut of another class, or else that lack their own."""
        own = [one.slice.negated() for one in shortcuts if one.contrast == label]
        others = [one.slice for one in shortcuts if one.contrast != label]
        # The other class's word says what the images show, and a negation only what they lack.
        named = [one for one in others or own if not one.source.is_measured]
        return [replace(one, source=Source.SHORTCUT) for one in named]

    def _may_be_a_cause(self, found: Slice, label: int, rows: Indices) -> bool:
        """A cluster that reaches into another class only says the mistake again."""
        labels = self.images.labels[rows][found.members[rows]]
        return found.kind != CLUSTER or bool(np.sum(labels == label) >= MOSTLY * len(labels))


def causes_in(
    slices: Sequence[Slice], variable: Variable, alpha: float, phrases: Phrases, label: int, is_test: Mask
) -> list[Cause]:
    """Return the slices that go with the mistakes, which are the variable's level 1, and that matter."""
    test, (wrong, right) = SliceTest(slices, variable), variable.sides(0)

    def matters(found: Slice) -> bool:
        """Among hundreds of words, one that accounts for only a few of the mistakes is more often a false positive."""
        marked, others = np.sum(found.members & wrong), (wrong | right) & ~found.members
        excess = marked - np.sum(found.members & (wrong | right)) * np.sum(wrong & others) / max(others.sum(), 1)
        return bool(marked >= _MIN_MARKED and (found.source < Source.PHRASE or excess >= _MIN_EXPLAINED * wrong.sum()))

    def is_held_out(found: Slice) -> bool:
        if not (is_test & (wrong | right)).any():
            return True
        half = SliceTest([*slices, found], replace(variable, levels=np.where(is_test, -1, variable.levels)))
        own = half.evidence.get(found)
        return own is not None and half.p_value(found.source, own.statistic, own.design_effect) <= alpha

    # The landbirds on water are named among landbirds: that waterbirds have water too is no fault of the word.
    name = replace(phrases, rows=np.flatnonzero(wrong | right)).name
    found = select(test, alpha, _MAX_CAUSES, name, set(filter(matters, test.slices)))
    return [Cause(label, one.slice, one.p_value, is_held_out(one.slice)) for one in found if matters(one.slice)]


def _are_alike(first: Slice, second: Slice) -> bool:
    """Return whether two slices split the images in one way, as water and forest may."""
    return bool(abs(correlations(first.members, second.members)) > ALIKE)
