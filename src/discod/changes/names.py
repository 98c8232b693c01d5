"""Words for the groups that changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.changes.groups import MOST_PARTIAL, Group, Pool
from discod.changes.search import RARE
from discod.changes.traits import TRAITS, traits_of
from discod.naming.candidates import Candidate, words_against
from discod.records.comparison import LIKELY
from discod.vocabulary.calibration import Calibration
from discod.vocabulary.phrasebook import Phrasebook, thinned

_LEAST_FOR_PARTS = 30  # images in each set
_WHOLE_SEPARATION = 0.9


@dataclass(frozen=True, eq=False)
class NamedGroup:
    group: Group
    words: list[Candidate]  # the search's, best first
    traits: list[str]  # all that the pixels show of it

    @property
    def label(self) -> str:
        if self.group.trait is not None:
            return TRAITS[self.group.trait].label
        return self.words[0].label if self.words else "unnamed"

    @property
    def confidence(self) -> float | None:
        return None if self.group.trait is not None else self.words[0].confidence if self.words else 0.0

    @property
    def also(self) -> list[str]:
        likely = [word.label for word in self.words if word.confidence >= LIKELY or self.group.trait is None]
        return [label for label in dict.fromkeys([*likely[:3], *self.traits]) if label != self.label]


def name_group(group: Group, pool: Pool, book: Phrasebook, calibration: Calibration) -> NamedGroup:
    inside, outside = group.sides(pool)
    words = words_against(thinned(pool.embeddings[inside]), thinned(pool.embeddings[outside]), book, calibration)
    traits = [TRAITS[trait].label for trait in traits_of(pool.levels[inside], pool.levels[outside])]
    return NamedGroup(group, words if calibration.is_fitted else [word.as_guess() for word in words], traits)


def subgroup_words(named: Sequence[NamedGroup], pool: Pool) -> list[list[Candidate]]:
    """The words of each group that is part of one set and rare in the others, as that set's distinct concepts."""
    sizes, lists = np.bincount(pool.sets), []
    for entry in named if sizes.min() >= _LEAST_FOR_PARTS else ():
        share, elsewhere = entry.group.shares(pool)
        if RARE * elsewhere <= share <= MOST_PARTIAL and entry.words:
            coverage = (np.bincount(pool.sets, entry.group.members) / sizes).tolist()
            lists.append([replace(word, coverage=coverage, subgroup=entry.group) for word in entry.words])
    return lists


def whole_set_changes(
    named: Sequence[NamedGroup], distinct: Sequence[list[Candidate]], pool: Pool, p_value: float
) -> Iterator[NamedGroup]:
    """For sets too small to cluster: a label that is true of a whole set, unless it only denies another's fault."""
    if any(entry.group.trait is not None and entry.group.shares(pool)[0] > MOST_PARTIAL for entry in named):
        return
    for chosen, words in enumerate(distinct):
        is_explained = any(entry.group.set == chosen for entry in named)
        if words and not is_explained and (words[0].separation or 0) >= _WHOLE_SEPARATION:
            scores, in_set = pool.embeddings @ words[0].direction, pool.sets == chosen
            members = scores > (np.median(scores[in_set]) + np.median(scores[~in_set])) / 2
            yield NamedGroup(Group(chosen, members, p_value), words, [])
