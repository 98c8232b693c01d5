"""Find the groups of images that one set has more of than the others.

Every candidate is made without knowing which image is in which set, and is listed as it was made. If the sets do not
differ, any dealing of the images is as likely as the true one. So the largest statistic of any candidate, over many
dealings, gives each a p-value that allows for all the others, however the list is then chosen from them.
"""

from dataclasses import replace

import numpy as np

from discod.arrays import Array, Mask
from discod.changes.clusters import MIN_MEMBERS, find_clusters
from discod.changes.groups import MAX_PARTIAL, Group, Pool, features
from discod.changes.subjects import Subjects
from discod.curation.traits import TRAITS, tails, traits_of
from discod.stats.enrichment import Enrichment
from discod.stats.permutation import ALPHA, can_reach_alpha
from discod.vocabulary.table import Vocabulary

RARE = 6  # a group is new if it is so many times as common in its set as in the others
MIN_RATIO = 1.5  # for any change
_SUSPECT = 0.25  # a group with a higher p-value is not looked at
_MIN_IMAGES = 15  # in each set, for clusters
_MAX_CHANGES = 12  # for each set
_MIN_LEFT = 0.15
_MOSTLY = 0.75


def find_groups(pool: Pool, vocabulary: Vocabulary, directions: Array, generator: np.random.Generator) -> list[Group]:
    """The surest first. `directions` is [words, width]."""
    seeds = list(tails(pool.levels, MIN_MEMBERS - 1))
    masks = [members for _, members in seeds]
    if np.bincount(pool.sets).min() >= _MIN_IMAGES:
        vague = [members for trait, members in seeds if not TRAITS[trait].is_exact]
        masks += list(find_clusters(features(pool.embeddings, pool.levels), directions, vague))
    if not masks or not can_reach_alpha(pool.design):
        return []
    search = _Search(pool, Subjects(pool, vocabulary), Enrichment(np.array(masks), pool.design, generator))
    traits = [trait for trait, _ in seeds] + [None] * (len(masks) - len(seeds))
    groups = search.chosen(search.candidates(np.array(masks), traits))
    # Where one set is all blurry, the other's sharp images are no second change.
    if any(group.trait is not None and group.shares(pool)[0] > MAX_PARTIAL for group in groups):
        groups = [group for group in groups if group.trait is not None or search.subjects.is_new(*group.sides(pool))]
    return sorted(groups, key=lambda group: (group.p_value, -group.members.sum()))


class _Search:
    """Takes the clearest group, sets its images aside, and asks what else still differs among the rest."""

    def __init__(self, pool: Pool, subjects: Subjects, test: Enrichment) -> None:
        self.pool, self.subjects, self.test = pool, subjects, test
        self.left = np.ones(len(pool.sets), bool)

    def candidates(self, masks: Mask, traits: list[int | None]) -> list[Group]:
        """Those that may be changes, each with its own p-value. `traits` has those of which a mask is a tail."""
        groups = []
        for members, expected, statistics in zip(masks, traits, self.test.statistics(masks, self.left), strict=True):
            if (p_value := self.test.p_value(statistics.max())) <= _SUSPECT:
                group = Group(int(statistics.argmax()), members, p_value)
                trait = self.subjects.trait_of(*group.sides(self.pool), expected)
                groups.append(replace(group, trait=trait, is_by_level=trait is not None and trait == expected))
        # A cluster that is nearly a fault's own group could lead it only by strays that happen to lie in the same set.
        faults = [group for group in groups if group.p_value <= ALPHA and self._ends_at_a_step(group)]
        return [group for group in groups if group in faults or not any(_is_near(group, fault) for fault in faults)]

    def chosen(self, candidates: list[Group]) -> list[Group]:
        groups: list[Group] = []
        while len(groups) < _MAX_CHANGES * (self.pool.sets.max() + 1):
            ranks = {group: rank for group in candidates if (rank := self._rank(group))}
            if not (candidates := sorted(ranks, key=ranks.__getitem__, reverse=True)):
                break
            group = candidates.pop(0)
            if not self._is_mixed(group, candidates) and not any(self._is_same(group, other) for other in groups):
                # It must also differ among the images that are left, so its p-value can only grow.
                groups.append(replace(group, p_value=max(group.p_value, self.test.p_value(ranks[group][-1]))))
                self.left &= ~group.members
        return groups

    def _rank(self, group: Group) -> tuple[bool, bool, float] | None:
        """What is new goes first, because it makes all else less common. Of that, what the pixels decide goes first."""
        if np.sum(group.members & self.left) <= group.members.sum() / 2:
            return None
        # Where changes fill a set, all its images stand in, or the others would have no match.
        is_filled = (self.test.in_set & self.left).sum(1) < _MIN_LEFT * self.test.in_set.sum(1)
        for among, ratio in ((self.left | is_filled[self.pool.sets], RARE), (self.left, MIN_RATIO)):
            inside, outside = group.shares(self.pool, among)
            statistic = float(self.test.statistics(group.members[None], among)[0, group.set])
            if inside >= ratio * outside and self.test.p_value(statistic) <= _SUSPECT:
                is_sure = ratio == RARE and group.p_value <= ALPHA
                return is_sure, is_sure and group.is_by_level and TRAITS[group.trait or 0].is_exact, statistic
        return None

    def _ends_at_a_step(self, group: Group) -> bool:
        if not group.is_by_level:
            return False
        levels = self.pool.levels[:, group.trait]
        return bool(levels[group.members].min() - levels[~group.members].max() >= 1)

    def _is_mixed(self, group: Group, others: list[Group]) -> bool:
        """Whether a part of it is a change by itself, and the rest is something else."""
        if group.is_by_level:
            return False
        own, outside = group.sides(self.pool)
        is_a_subject = group.trait is None and self.subjects.is_new(own, outside)  # then its noisier images are no part
        parts = (part for part in others if part.set == group.set and not (is_a_subject and part.trait is not None))
        for part in (part for part in parts if part.p_value <= ALPHA):
            inside, rest = part.sides(self.pool)[0], own & ~part.members & self.left
            is_part = np.sum(inside & own) >= _MOSTLY * inside.sum() and inside.sum() <= _MOSTLY * own.sum()
            # Blurry forests and blurry seas are one change.
            if is_part and rest.sum() >= MIN_MEMBERS and not self._all_have(group.trait, (inside, rest), outside):
                trait = self.subjects.trait_of(rest, outside, part.trait)
                if not self._is_same(part, replace(group, members=rest, trait=trait)):
                    return True
        return False

    def _all_have(self, trait: int | None, parts: tuple[Mask, ...], outside: Mask) -> bool:
        return all(trait in traits_of(self.pool.levels[part], self.pool.levels[outside]) for part in parts)

    def _is_same(self, first: Group, second: Group) -> bool:
        labels = {None if group.trait is None else TRAITS[group.trait].label for group in (first, second)}
        if first.set != second.set or len(labels) > 1:
            return False
        return labels != {None} or self.subjects.are_one(first.sides(self.pool)[0], second.sides(self.pool)[0])


def _is_near(first: Group, second: Group) -> bool:
    larger = max(first.members.sum(), second.members.sum())
    return first.trait == second.trait and bool(np.sum(first.members & second.members) >= _MOSTLY * larger)
