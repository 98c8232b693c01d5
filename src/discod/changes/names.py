"""Words for the groups that changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from discod.changes.groups import MAX_PARTIAL, Group, Pool
from discod.changes.search import RARE
from discod.curation.traits import TRAITS, traits_of
from discod.naming.candidates import Candidate
from discod.naming.namer import Namer
from discod.settings import LIKELY
from discod.vocabulary.phrasebook import thinned
from discod.vocabulary.relations import LIST_LENGTH

_MIN_FOR_PARTS = 30  # images in each set
_WHOLE_SEPARATION = 0.9
_LEADING_SEPARATION = 0.85  # a word below it is not true of the whole set, and goes after the set's subgroups
_MIN_BESIDE_SUBGROUPS = 0.6


@dataclass(frozen=True, eq=False, kw_only=True)
class SubgroupWord(Candidate):
    subgroup: Group


def subgroup_of(word: Candidate) -> Group | None:
    return word.subgroup if isinstance(word, SubgroupWord) else None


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


def name_group(group: Group, pool: Pool, namer: Namer) -> NamedGroup:
    inside, outside = group.sides(pool)
    words = namer.name([thinned(pool.embeddings[inside]), thinned(pool.embeddings[outside])]).distinct[0]
    traits = [TRAITS[trait].label for trait in traits_of(pool.levels[inside], pool.levels[outside])]
    return NamedGroup(group, words, traits)


def subgroup_words(named: Sequence[NamedGroup], pool: Pool) -> list[list[SubgroupWord]]:
    """The words of each group that is part of one set and rare in the others, as that set's distinct concepts."""
    sizes, lists = np.bincount(pool.sets), []
    for entry in named if sizes.min() >= _MIN_FOR_PARTS else ():
        share, elsewhere = entry.group.shares(pool)
        if RARE * elsewhere <= share <= MAX_PARTIAL and entry.words:
            lists.append([SubgroupWord(**vars(word), subgroup=entry.group) for word in entry.words])
    return lists


def with_subgroups(distinct: Sequence[list[Candidate]], names: Sequence[list[SubgroupWord]]) -> list[list[Candidate]]:
    """`names` holds a list of words for each subgroup."""
    return [
        _with_names(whole, [ranked for ranked in names if ranked[0].subgroup.set == chosen])
        for chosen, whole in enumerate(distinct)
    ]


def _with_names(whole: list[Candidate], names: Sequence[list[SubgroupWord]]) -> list[Candidate]:
    """The words that are true of the whole set, then a name for each subgroup, then the other words."""
    if not names:
        return whole
    leading = [candidate for candidate in whole if (candidate.separation or 0) >= _LEADING_SEPARATION]
    rest = [candidate for candidate in whole if candidate not in leading]
    for ranked in names:
        if new := [name for name in ranked if not any(map(name.is_like, leading))]:
            leading.append(new[0])
            # A word that the search of the whole set found too is another name for this subgroup.
            other_names = {name.label: name for name in new[1:]}
            rest = [other_names.get(candidate.label, candidate) for candidate in rest]
    rest = [candidate for candidate in rest if not any(map(candidate.is_like, leading))]
    if any(map(subgroup_of, leading)):
        rest = [other for other in rest if subgroup_of(other) or (other.separation or 0) >= _MIN_BESIDE_SUBGROUPS]
    return [
        candidate for place, candidate in enumerate(leading + rest) if place < LIST_LENGTH or subgroup_of(candidate)
    ]


def whole_set_changes(
    named: Sequence[NamedGroup], distinct: Sequence[list[Candidate]], pool: Pool, p_value: float
) -> Iterator[NamedGroup]:
    """For sets too small to cluster: a label that is true of a whole set, unless it only denies another's fault."""
    if any(entry.group.trait is not None and entry.group.shares(pool)[0] > MAX_PARTIAL for entry in named):
        return
    for chosen, words in enumerate(distinct):
        is_explained = any(entry.group.set == chosen for entry in named)
        if words and not is_explained and (words[0].separation or 0) >= _WHOLE_SEPARATION:
            scores, in_set = pool.embeddings @ words[0].direction, pool.sets == chosen
            members = scores > (np.median(scores[in_set]) + np.median(scores[~in_set])) / 2
            yield NamedGroup(Group(chosen, members, p_value), words, [])
