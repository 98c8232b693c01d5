"""What is tied to a label without being part of its meaning. No classifier is needed to find it."""

from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices
from discod.curation.marks import Mark, Marker
from discod.records.comparison import LIKELY
from discod.stats.corrections import holm
from discod.stats.enrichment import g_statistics
from discod.stats.folds import balanced_folds
from discod.stats.intervals import Share, chance_of_lead
from discod.stats.permutation import LEVEL

_LEAST_LEAD = 0.2  # of a class's share over the other classes'
_MOST_NAMED = 10


@dataclass(frozen=True)
class Tie:
    label: int
    mark: Mark
    share: float  # of the class's images
    other_share: float
    p_value: float


def find_shortcuts(
    marker: Marker, images: Array, labels: Indices, units: Indices, generator: np.random.Generator
) -> list[Tie]:
    """For each class at most one, the strongest first. It is chosen on half of the images and tested on the rest."""
    chances = marker.word_chances(images) * marker.words.is_allowed
    shown, is_seen = chances > LIKELY, balanced_folds(labels, units, 2, generator) == 0
    tried = []
    for label in np.intersect1d(labels[is_seen], labels[~is_seen]).tolist():
        inside = labels == label
        # With no exceptions, nothing shows that a word is other than the class.
        has_exceptions = (shown & ~inside[:, None]).any(0) & (~shown & inside[:, None]).any(0)
        statistics = g_statistics(shown[is_seen].T, inside[is_seen])[:, 0] * has_exceptions
        word, sides = int(statistics.argmax()), [side & ~is_seen for side in (inside, ~inside)]
        if statistics[word] and sides[1].any():
            word = marker.surest_like(word, False, chances[is_seen] * has_exceptions, inside[is_seen])
            here, there = (Share.of(shown[side, word], units[side]) for side in sides)
            tried.append((here.value - there.value, label, word, chance_of_lead(here, there)))
    tested = zip(tried, holm([p_value for *_, p_value in tried]), strict=True)
    passed = [(*entry[:3], p_value) for entry, p_value in tested if p_value <= LEVEL and entry[0] >= _LEAST_LEAD]

    def tie(label: int, word: int, p_value: float) -> Tie:
        mark = marker.named(word, False, images)
        has = marker.chances([mark], images)[:, 0] > LIKELY
        return Tie(label, mark, float(has[labels == label].mean()), float(has[labels != label].mean()), p_value)

    return [tie(*entry[1:]) for entry in sorted(passed, reverse=True)[:_MOST_NAMED]]
