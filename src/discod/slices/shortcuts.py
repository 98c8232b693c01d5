"""What goes with a label without being part of its meaning. No classifier is needed to find it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.curation.pixel_statistics import PIXEL_STATISTICS
from discod.naming.shortlist import shows_people, under
from discod.settings import LIKELY
from discod.slices.class_words import Classes
from discod.slices.measured import by_columns, by_headers, by_pixels
from discod.slices.phrases import Phrases
from discod.slices.population import Population
from discod.slices.select import select
from discod.slices.significance import SliceTest
from discod.slices.slice import Selected, Slice, Source, Variable
from discod.vocabulary.phrasebook import thinned
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OF_THINGS, PERSONAL, WHO, key_of

# A class's content imitates a fault: a misty sea is a little blurry, and foliage is hard to tell from noise.
_MARGINS = np.array(
    [0 if statistic.is_exact else 1 if statistic.label == "noisy" else 0.5 for statistic in PIXEL_STATISTICS],
    np.float32,
)
_MAX_CLASSES = 40  # that are searched: those in which a slice leads most
_SURE, _MAX_DOUBT, _MAX_COSINE = 0.8, 0.18, 0.2
_MIN_LACKING, _MIN_ELSEWHERE = 0.1, 0.015  # shares of the class, and of the others, that are sure exceptions

Filter = Callable[[Slice, Mask], bool]  # whether a slice may be the shortcut of the class with these rows


def measured_slices(population: Population, labels: Indices) -> list[Slice]:
    """Return the slices that need no model, for a search by class."""
    levels, headers = population.levels, [one.header for images in population.sets for one in images.pictures]
    by_files = [*by_pixels(levels - _MARGINS), *by_headers(headers)] if levels.shape[1] else []
    return [*by_columns(population.columns, labels), *by_files]


def find_shortcuts(
    slices: Sequence[Slice],
    labels: Indices,
    units: Indices,
    alpha: float,
    most: int,
    min_margin: float,
    phrases: Phrases | None = None,
    may_be: Filter = lambda found, inside: True,
    rivals: Sequence[Slice] = (),
) -> list[Selected]:
    """Return up to `most` slices for each class, the strongest first. Each one's contrast is its class.

    A row with the label -1 takes no part. A slice's share of the class must lead its share of the rest by `min_margin`.
    `rivals` were searched already. No cluster is tried, since every class is one.
    """
    is_labelled, sizes = labels >= 0, np.bincount(labels[labels >= 0])
    counts = np.array([np.bincount(labels[one.members & is_labelled], minlength=len(sizes)) for one in slices])
    counts = counts.reshape(len(slices), len(sizes))
    leads = counts / np.maximum(sizes, 1) - (counts.sum(1, keepdims=True) - counts) / np.maximum(sizes.sum() - sizes, 1)
    best = leads.max(0, initial=0) * (sizes < sizes.sum())

    def for_class(label: int) -> list[Selected]:
        inside = labels == label

        allowed = [one for one in slices if one.source != Source.PHRASE or may_be(one, inside)]
        test = SliceTest([*allowed, *rivals], Variable.of_mask(inside, is_labelled, units))
        leading = {one for one, lead in zip(slices, leads[:, label], strict=True) if lead >= min_margin}
        name = phrases.among({one.word for one in allowed}).name if phrases else None
        classes = np.count_nonzero(sizes)
        found = select(test, alpha / classes, most, name, leading)
        return [replace(one, contrast=label, p_value=one.p_value * int(classes)) for one in found]

    searched = np.argsort(-best, kind="stable")[: min(_MAX_CLASSES, np.sum(best >= min_margin))]
    found = [
        one for label in searched.tolist() for one in for_class(label) if one.share - one.other_share >= min_margin
    ]
    return sorted(found, key=lambda one: one.other_share - one.share)


def without_meaning(classes: Classes) -> Callable[[Vocabulary, Sequence[Array]], Vocabulary]:
    """Return a restriction to the words that can be a shortcut or a bias of these classes.

    Apparent sex, age and skin tone, which are core words, are what an audit must find. It judges no body.
    """

    def restrict(vocabulary: Vocabulary, sets: Sequence[Array]) -> Vocabulary:
        withheld = vocabulary.marked(PERSONAL) & (~vocabulary.is_core | vocabulary.of_kind("action"))
        if vocabulary.is_subject.any() and shows_people(thinned(classes.images), vocabulary):
            # Everyone has a face and hair; such a word is judged by how much of the picture it fills.
            withheld |= vocabulary.marked(OF_THINGS) | under(("body",), vocabulary)
        of_classes = classes.meaning_in(vocabulary)
        holds_one = vocabulary.max_of_parts(of_classes * 1.0) > 0  # "bird on a branch"
        return vocabulary.excluding((withheld & ~vocabulary.is_users) | of_classes | holds_one)

    return restrict


def has_exceptions(rows: Mask) -> Filter:
    """Return a filter for an audit, which goes on to test a shortcut against the mistakes.

    With no exceptions among these rows, nothing shows that a word is other than the class.
    """
    return lambda found, inside: bool(found.members[rows & ~inside].any() and not found.members[inside].all())


def stands_apart(classes: Classes, phrases: Phrases) -> Filter:
    """Return a filter for shortcuts that are claims by themselves: clearly judged in the class, and not its meaning.

    Every steak seems grilled and every pizza to lie in a pizzeria, with a few exceptions that are only unclear.
    """
    words, rows = phrases.namer.book.vocabulary, phrases.rows
    never_meant, is_unrelated = classes.never_meant(words), classes.name_cosines(words) < _MAX_COSINE

    def may_be(found: Slice, inside: Mask) -> bool:
        assert found.probabilities is not None
        word, probabilities = words.positions[key_of(found.word, found.kind)], found.probabilities[rows]
        own = probabilities[inside[rows]].astype(np.float32)
        others = probabilities[~inside[rows]]
        is_elsewhere, seems_elsewhere = (np.mean(others > least) >= _MIN_ELSEWHERE for least in (_SURE, LIKELY))
        is_no_class = never_meant[word] and (seems_elsewhere or is_unrelated[word])
        is_lacked = np.mean(own < 1 - _SURE) >= _MIN_LACKING or words.words[word].mark == WHO
        is_clear = np.minimum(own, 1 - own).mean() <= _MAX_DOUBT
        return bool((is_no_class or (is_elsewhere and is_lacked)) and (is_clear or found.kind == "overlay"))

    return may_be
