"""What is tied to a label without being part of its meaning. No classifier is needed to find it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.curation.marks import Mark, Marker
from discod.settings import LIKELY
from discod.stats.corrections import holm
from discod.stats.enrichment import g_statistics
from discod.stats.folds import balanced_folds
from discod.stats.intervals import Share, chance_of_lead
from discod.stats.permutation import ALPHA
from discod.vocabulary.words import WHO

_MAX_NAMED = 12
_AS_STRONG = 0.9  # of the best candidate's statistic
_SAME_WITHIN, _SAME_OVERALL = 0.5, 0.85  # correlations of two candidates: within the classes, and over all images
_SURE, _MAX_DOUBT, _MAX_KINSHIP = 0.8, 0.18, 0.2
_MIN_LACKING, _MIN_ELSEWHERE = 0.1, 0.015  # shares of the class and of the others that are sure exceptions


@dataclass(frozen=True)
class Tie:
    label: int
    mark: Mark
    share: float  # of the class's images
    other_share: float
    p_value: float
    has: Mask = field(compare=False)


@dataclass(frozen=True, eq=False)
class TieSearch:
    """Candidates are chosen on half of the images, and tested on the rest."""

    labels: Indices
    units: Indices
    is_seen: Mask
    most: int  # for each class
    least_lead: float  # of a class's share over the other classes'
    level: float

    @classmethod
    def of(
        cls,
        labels: Indices,
        units: Indices,
        generator: np.random.Generator,
        most: int = 1,
        least_lead: float = 0.2,
        level: float = ALPHA,
    ) -> "TieSearch":
        return cls(labels, units, balanced_folds(labels, units, 2, generator) == 0, most, least_lead, level)

    def run(
        self,
        shown: Mask,
        names: Sequence[str],
        may_try: Callable[[Mask], Mask] | None = None,
        prefer: Callable[..., int] | None = None,
    ) -> list[tuple[int, int, float]]:
        """For [images, candidates]: each tie's class, candidate and p-value, the strongest first."""
        is_seen, tried = self.is_seen, []
        for label in np.intersect1d(self.labels[is_seen], self.labels[~is_seen]).tolist():
            inside = self.labels == label
            is_open = may_try(inside) if may_try else np.ones(shown.shape[1], bool)
            statistics = g_statistics(shown[is_seen].T, inside[is_seen])[:, 0]
            sides = [side & ~is_seen for side in (inside, ~inside)]
            for _ in range(self.most if sides[1].any() else 0):
                if not (left := statistics * is_open).any():
                    break
                alike = self.are_alike(shown[is_seen], best := int(left.argmax()), inside[is_seen])
                first = int(np.argmax(alike & (left >= _AS_STRONG * left[best])))
                chosen = prefer(best, is_open, inside) if prefer else first
                here, there = (Share.of(shown[side, chosen], self.units[side]) for side in sides)
                tried.append((here.value - there.value, label, chosen, chance_of_lead(here, there)))
                alike |= self.are_alike(shown[is_seen], chosen, inside[is_seen]) | (np.array(names) == names[chosen])
                is_open = is_open & ~alike
        tested = sorted(zip(tried, holm([p_value for *_, p_value in tried]), strict=True), reverse=True)
        return [(*entry[1:3], p) for entry, p in tested if p <= self.level and entry[0] >= self.least_lead]

    @staticmethod
    def are_alike(shown: Mask, one: int, inside: Mask) -> Mask:
        """Any two ties of a class go together through it, so they must also do so within it, or nearly always."""
        values = shown.T.astype(np.float32)
        overall = unit(values - values.mean(1, keepdims=True))
        within = unit(
            np.hstack([side - side.mean(1, keepdims=True) for side in (values[:, inside], values[:, ~inside])])
        )
        return (within @ within[one] >= _SAME_WITHIN) | (overall @ overall[one] >= _SAME_OVERALL)

    def tie(self, label: int, mark: Mark, has: Mask, p_value: float) -> Tie:
        inside = self.labels == label
        return Tie(label, mark, float(has[inside].mean()), float(has[~inside].mean()), p_value, has)


def find_shortcuts(marker: Marker, images: Array, search: TieSearch, are_claims: bool = False) -> list[Tie]:
    """The ties that words name. With no exceptions, nothing shows that a word is other than the class.

    An audit goes on to test a tie against the mistakes. Ties that `are_claims` by themselves must show more.
    """
    chances = marker.word_chances(images) * marker.words.is_allowed
    shown, is_seen = chances > LIKELY, search.is_seen
    stand_apart = _standing_apart(chances, marker) if are_claims else None

    def may_try(inside: Mask) -> Mask:
        if stand_apart:
            return stand_apart(inside)
        return np.logical_and(shown[~inside].any(0), ~shown[inside].all(0))

    def surest(word: int, is_open: Mask, inside: Mask) -> int:
        return marker.surest_like(word, False, chances[is_seen] * is_open, inside[is_seen])

    def tie(label: int, word: int, p_value: float) -> Tie:
        mark = marker.named(word, False, images)
        return search.tie(label, mark, marker.chances([mark], images)[:, 0] > LIKELY, p_value)

    return [
        tie(*entry)
        for entry in search.run(shown, [word.label for word in marker.words.words], may_try, surest)[:_MAX_NAMED]
    ]


def _standing_apart(chances: Array, marker: Marker) -> Callable[[Mask], Mask]:
    """Return a function from a class's images to the words that are clearly judged there, and are not its meaning.

    Every steak seems grilled and every pizza to lie in a pizzeria, with a few exceptions that are only unclear.
    """
    words = marker.words
    never_meant, is_unrelated = marker.classes.never_meant(words), marker.classes.kinship(words) < _MAX_KINSHIP
    is_of_people, is_overlay, sure_counts = words.marked(WHO), words.of_kind("overlay"), np.sum(chances > _SURE, axis=0)

    def stand_apart(inside: Mask) -> Mask:
        own = chances[inside]
        lacking = np.mean(own < 1 - _SURE, axis=0)
        is_elsewhere = (sure_counts - np.sum(own > _SURE, axis=0)) / np.sum(~inside) >= _MIN_ELSEWHERE
        is_no_class = never_meant & (is_elsewhere | is_unrelated)
        is_apart = is_no_class | (is_elsewhere & ((lacking >= _MIN_LACKING) | is_of_people))
        return (is_apart & (np.minimum(own, 1 - own).mean(0) <= _MAX_DOUBT)) | (is_no_class & is_overlay)

    return stand_apart
