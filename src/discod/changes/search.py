"""Find the groups of images that one set has more of than the others. docs/method.md explains the steps."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.changes.clusters import LEAST_MEMBERS, PENALTY, branches, find_clusters
from discod.changes.groups import MOST_PARTIAL, Group, Pool, features
from discod.changes.subjects import Subjects
from discod.curation.traits import BLANK, TRAITS, tails, traits_of
from discod.stats.enrichment import Enrichment, false_discovery_adjusted
from discod.stats.permutation import can_reach_level
from discod.stats.ridge import Ridge
from discod.vocabulary.table import Vocabulary

RARE = 6  # a group is new if it is so many times as common in its set as in the others
_LEAST_RATIO = 1.5  # for any change
_SURE, _SUSPECT = 0.02, 0.25  # p-values; a group above the second is not looked at
_LEAST_IMAGES = 15  # in each set, for clusters
_MOST_CHANGES = 12  # for each set
_GROWING_ROUNDS, _GROWING_CUT = 4, 0.45  # of the way from the others' median score to the members'
_LEAST_TO_JUDGE = 9
_LEAST_LEFT = 0.15
_STRAYS, _AGREEMENT = 0.02, 0.8


def find_groups(pool: Pool, vocabulary: Vocabulary, directions: Array, generator: np.random.Generator) -> list[Group]:
    """The surest first. `directions` is [words, width]."""
    seeds = list(tails(pool.levels, LEAST_MEMBERS - 1))
    masks = [members for _, members in seeds]
    if np.bincount(pool.sets).min() >= _LEAST_IMAGES:
        masks += list(find_clusters(pool.embeddings, directions))
    if not masks or not can_reach_level(pool.design):
        return []
    subjects = Subjects(pool.embeddings, vocabulary)
    groups = _Search(pool, subjects, np.array(masks), [trait for trait, _ in seeds], generator).run()
    # Where one set is all blurry, the other's sharp images are no second change.
    if any(group.trait is not None and group.shares(pool)[0] > MOST_PARTIAL for group in groups):
        groups = [group for group in groups if group.trait is not None or subjects.is_new(*group.sides(pool))]
    return sorted(groups, key=lambda group: (group.p_value, -group.members.sum()))


class _Search:
    """Takes the clearest group, sets its images aside, and asks what else differs among the rest."""

    def __init__(
        self, pool: Pool, subjects: Subjects, candidates: Mask, traits: list[int], generator: np.random.Generator
    ) -> None:
        """The first candidates are the tails of `traits`."""
        self.pool, self.subjects, self.candidates, self.traits = pool, subjects, candidates, traits
        self.test = Enrichment(candidates, pool.design, generator)
        self.features = features(pool.embeddings, pool.levels)
        self.left = np.ones(len(pool.sets), bool)
        self.is_open = np.ones(len(candidates), bool)

    def run(self) -> list[Group]:
        groups: list[Group] = []
        p_values: list[float] = []
        while len(groups) < _MOST_CHANGES * (self.pool.sets.max() + 1) and (group := self._next()):
            p_values += [group.p_value] * self._is_new(group)
            # Those that the pixels name go first, and may then take in the others.
            for part in sorted(self._parts(group), key=lambda part: (part.trait is None, -part.members.sum())):
                if np.sum(part.members & self.left) <= part.members.sum() / 2:
                    continue
                part = self._settled(part)
                if twin := next((earlier for earlier in groups if self._is_one_change(earlier, part)), None):
                    groups[groups.index(twin)] = replace(twin, members=twin.members | part.members, is_by_level=False)
                else:
                    groups.append(part)
                self.left &= ~part.members
        # Chance often makes something more common, and seldom new. So only new groups vouch for each other.
        adjusted = dict(zip(p_values, false_discovery_adjusted(p_values), strict=True))
        return [
            replace(group, p_value=max(adjusted.get(group.p_value, group.p_value), group.p_value / 2))
            for group in groups
        ]

    def _next(self) -> Group | None:
        """What is new goes first, because it makes all else less common. Of that, what the pixels show goes first."""
        self.is_open &= np.sum(self.candidates & self.left, 1) > self.candidates.sum(1) / 2
        new = self._statistics(self._compared, RARE)
        tried = set()
        for candidate, group in self._significant(new[: len(self.traits)], _SURE):
            if (trait := self.traits[candidate]) in tried:
                continue
            tried.add(trait)
            if self._trait(group) == trait and (TRAITS[trait].is_exact or len(self._parts(group)) == 1):
                self.is_open[candidate] = False
                return replace(group, trait=trait, is_by_level=TRAITS[trait].is_exact)
        for statistics in (new, self._statistics(self.left, _LEAST_RATIO)):
            for candidate, group in self._significant(statistics, _SUSPECT):
                self.is_open[candidate] = False
                return replace(group, members=group.members & self.left)
        return None

    @property
    def _compared(self) -> Mask:
        """The images left. Where changes fill a set, all its images stand in, or the others would have no match."""
        is_filled = (self.test.in_set & self.left).sum(1) < _LEAST_LEFT * self.test.in_set.sum(1)
        return self.left | is_filled[self.pool.sets]

    def _statistics(self, among: Mask, least_ratio: float) -> Array:
        """[candidates, sets]; 0 where a set has less than so many times the others' share."""
        in_set = (self.test.in_set & among).astype(np.float32)
        sizes, hits = in_set.sum(1), self.candidates @ in_set.T
        is_enriched = hits * (sizes.sum() - sizes) >= least_ratio * (hits.sum(1, keepdims=True) - hits) * sizes
        return self.test.statistics(self.candidates, among) * is_enriched * self.is_open[:, None]

    def _significant(self, statistics: Array, level: float) -> Iterator[tuple[int, Group]]:
        """The clearest first."""
        for candidate in np.argsort(-statistics.max(1), kind="stable").tolist():
            if not statistics[candidate].any() or (p_value := self.test.p_value(statistics[candidate].max())) > level:
                return
            yield candidate, Group(int(statistics[candidate].argmax()), self.candidates[candidate], p_value)

    def _parts(self, group: Group) -> list[Group]:
        """The changes that a group runs together, or else the group."""
        own = np.flatnonzero(group.members & self.left & (self.pool.sets == group.set))
        if group.is_by_level or group.p_value > _SURE or len(own) < 2 * LEAST_MEMBERS or not self._is_new(group):
            return [group]
        parts, trait = list[Group](), self._trait(group)
        for piece in branches(self.features[own], LEAST_MEMBERS):
            part = replace(group, members=np.isin(range(len(self.left)), own[piece]))
            parts.append(replace(part, trait=self._trait(part, trait, is_whole=False)))
        while pair := self._closest_twins(parts):
            joined = replace(pair[0], members=pair[0].members | pair[1].members)
            joined = replace(joined, trait=self._trait(joined, joined.trait, is_whole=False))
            parts = [joined, *(part for part in parts if part not in pair)]
        return parts if len(parts) > 1 else [group]

    def _closest_twins(self, parts: list[Group]) -> tuple[Group, Group] | None:
        means = {part: unit(self.features[part.members].mean(0)) for part in parts}
        pairs = sorted(itertools.combinations(parts, 2), key=lambda pair: -means[pair[0]] @ means[pair[1]])
        return next((pair for pair in pairs if self._is_one_change(*pair)), None)

    def _is_new(self, group: Group) -> bool:
        inside, outside = group.shares(self.pool, self._compared)
        return inside > 0 and inside >= RARE * outside

    def _trait(self, group: Group, expected: int | None = None, is_whole: bool = True) -> int | None:
        """A new kind of scene brings its own colours and textures, and is named for the scene."""
        inside, outside = group.sides(self.pool)
        inside = inside & self.left if (inside & self.left).any() else inside
        if not (traits := traits_of(self.pool.levels[inside], self.pool.levels[outside])):
            return None
        if inside.sum() < _LEAST_TO_JUDGE and not is_whole:  # a few images always have something in common
            return expected if expected in traits else None
        if traits[0] != BLANK and inside.sum() >= _LEAST_TO_JUDGE and self.subjects.is_new(inside, outside):
            return None
        return expected if expected in traits else traits[0]

    def _is_one_change(self, first: Group, second: Group) -> bool:
        labels = {None if group.trait is None else TRAITS[group.trait].label for group in (first, second)}
        if first.set != second.set or len(labels) > 1:
            return False
        return labels != {None} or self.subjects.are_one(first.sides(self.pool)[0], second.sides(self.pool)[0])

    def _settled(self, group: Group) -> Group:
        if group.is_by_level:
            return group
        group = self._grown(group) if self._is_new(group) else group
        group = replace(group, trait=self._trait(group, group.trait))
        return group if group.trait is None else self._by_level(group)

    def _grown(self, group: Group) -> Group:
        """Tell the members from all other images by ridge regression, take what it picks as the members, and repeat."""
        in_set = (self.pool.sets == group.set) & self.left
        for _ in range(_GROWING_ROUNDS):
            targets = group.members & in_set
            scores = self._ridge.fit(targets.astype(np.float32))[2]
            inside, outside = np.median(scores[targets]), np.median(scores[~targets])
            picked = replace(group, members=scores > outside + _GROWING_CUT * (inside - outside))
            if np.sum(picked.members & targets) < _AGREEMENT * targets.sum():
                break
            if not self._is_new(picked):  # either the other sets have some too, or the regression has strayed
                return picked if _AGREEMENT * np.sum(picked.members & in_set) <= targets.sum() else group
            group = picked
        return group

    @cached_property
    def _ridge(self) -> Ridge:
        return Ridge(self.features, PENALTY)

    def _by_level(self, group: Group) -> Group:
        """The images above some level of its trait, if those are its members and the other sets have none."""
        levels, (inside, outside) = self.pool.levels[:, group.trait], group.sides(self.pool)
        cuts = np.unique(levels[(levels >= 0) & inside])
        above = levels >= cuts[:: len(cuts) // 200 + 1, None]
        best = above[self.test.statistics(above, self._compared)[:, group.set].argmax()]
        is_apart = np.mean(best[outside]) < _STRAYS and np.mean(best[inside]) > _AGREEMENT
        is_same = np.mean(group.members[best & self.left]) > _AGREEMENT if (best & self.left).any() else False
        return replace(group, members=best, is_by_level=True) if is_apart and is_same else group
