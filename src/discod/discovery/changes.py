"""Find the groups of images that one set has more of than the others. docs/method.md explains the steps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from discod.arrays import Array, Mask
from discod.discovery.clusters import LEAST_MEMBERS, PENALTY, find_clusters, halves
from discod.discovery.groups import MOST_PARTIAL, Group, Pool, features
from discod.discovery.subjects import Subjects
from discod.discovery.traits import BLANK, TRAITS, tails, traits_of
from discod.stats.enrichment import Enrichment, false_discovery_adjusted
from discod.stats.permutation import can_reach_level
from discod.stats.ridge import Ridge
from discod.vocabulary.table import Vocabulary

RARE = 6  # a group is new if it is so many times as common in its set as in the others
_LEAST_RATIO = 1.5  # for any change
_SUSPECT = 0.25  # a group with a p-value above this is not looked at
_LEAST_IMAGES = 15  # in each set, for clusters
_MOST_CHANGES = 12  # for each set
_GROWING_ROUNDS = 4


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
        self.pool, self.subjects, self.candidates, self.traits = pool, subjects, candidates, traits
        self.test = Enrichment(candidates, pool.design, generator)
        self.features = features(pool.embeddings, pool.levels)
        self.left = np.ones(len(pool.sets), bool)

    def run(self) -> list[Group]:
        groups: list[Group] = []
        p_values: list[float] = []
        is_open = np.ones(len(self.candidates), bool)
        while len(groups) < _MOST_CHANGES * (self.pool.sets.max() + 1) and (best := self._best(is_open)):
            candidate, group = best
            is_open[candidate] = False
            p_values.append(group.p_value)
            for part in list(self._parts(group, self.traits[candidate] if candidate < len(self.traits) else None)):
                twin = next((earlier for earlier in groups if self._is_one_change(earlier, part)), None)
                if twin:
                    groups[groups.index(twin)] = replace(twin, members=twin.members | part.members, is_by_level=False)
                else:
                    groups.append(part)
                self.left &= ~part.members
        adjusted = dict(zip(p_values, false_discovery_adjusted(p_values), strict=True))
        return [replace(group, p_value=adjusted[group.p_value]) for group in groups]

    def _best(self, is_open: Mask) -> tuple[int, Group] | None:
        """What is new goes first, because it makes all else less common."""
        is_open = is_open & (np.sum(self.candidates & self.left, 1) > self.candidates.sum(1) / 2)
        everything = np.ones_like(self.left)
        new = np.maximum(self._statistics(self.left, RARE), self._statistics(everything, RARE))
        for scores in (new * is_open[:, None], self._statistics(self.left, _LEAST_RATIO) * is_open[:, None]):
            candidate, chosen = map(int, np.unravel_index(scores.argmax(), scores.shape))
            if scores.max() > 0 and (p_value := self.test.p_value(scores.max())) <= _SUSPECT:
                return candidate, Group(chosen, self.candidates[candidate], p_value)
        return None

    def _statistics(self, among: Mask, least_ratio: float) -> Array:
        """[candidates, sets]; 0 where a set has less than so many times the others' share."""
        in_set = (self.test.in_set & among).astype(np.float32)
        sizes, hits = in_set.sum(1), self.candidates @ in_set.T
        is_enriched = hits * (sizes.sum() - sizes) >= least_ratio * (hits.sum(1, keepdims=True) - hits) * sizes
        return self.test.statistics(self.candidates, among) * is_enriched

    def _parts(self, group: Group, seed_trait: int | None) -> Iterator[Group]:
        """A group with its members settled, or the changes that it runs together."""
        if seed_trait is not None and TRAITS[seed_trait].is_exact and self._trait(group) == seed_trait:
            yield replace(group, trait=seed_trait, is_by_level=True)
            return
        own = np.flatnonzero(group.members & self.left & (self.pool.sets == group.set))
        if len(own) >= 2 * LEAST_MEMBERS and self._is_new(group):
            is_first = halves(self.pool.embeddings[own])
            parts = [
                replace(group, members=np.isin(range(len(self.left)), own[side])) for side in (is_first, ~is_first)
            ]
            parts = [replace(part, trait=self._trait(part)) for part in parts]
            if min(is_first.sum(), (~is_first).sum()) >= LEAST_MEMBERS and not self._is_one_change(*parts):
                for part in parts:
                    yield from self._parts(part, None)
                return
        grown = self._grown(group) if self._is_new(group) else group
        trait = self._trait(grown)
        yield self._by_level(replace(grown, trait=trait)) if trait is not None else replace(grown, trait=None)

    def _is_new(self, group: Group) -> bool:
        inside, outside = group.shares(self.pool, self.left)
        return inside >= RARE * outside

    def _trait(self, group: Group) -> int | None:
        """A new kind of scene brings its own colours and textures, and is named for the scene."""
        inside, outside = group.sides(self.pool)
        traits = traits_of(self.pool.levels[inside], self.pool.levels[outside])
        return traits[0] if traits and (traits[0] == BLANK or not self.subjects.is_new(inside, outside)) else None

    def _is_one_change(self, first: Group, second: Group) -> bool:
        if first.set != second.set:
            return False
        if first.trait is not None or second.trait is not None:
            return (
                None not in (first.trait, second.trait)
                and TRAITS[first.trait or 0].label == TRAITS[second.trait or 0].label
            )
        return self.subjects.are_one(first.sides(self.pool)[0], second.sides(self.pool)[0])

    def _grown(self, group: Group) -> Group:
        """Tell the members from the other sets by ridge regression, take what it picks as the members, and repeat."""
        in_set = self.pool.sets == group.set
        members = group.members
        for _ in range(_GROWING_ROUNDS):
            used = ~(in_set ^ members) | ~self.left  # the members, the other sets, and the changes found so far
            targets = (members & in_set)[used]
            weights, offset, unseen = Ridge(self.features[used], PENALTY).fit(targets.astype(np.float32))
            scores = self.features @ weights + offset
            scores[used] = unseen
            picked = scores > (np.median(unseen[targets]) + np.median(unseen[~targets])) / 2
            if np.array_equal(picked, members) or np.sum(picked & in_set) < LEAST_MEMBERS - 1:
                break
            members = picked
        return replace(group, members=members)

    def _by_level(self, group: Group) -> Group:
        """The images above some level of its trait, if those fit the group as well as its own members do."""
        levels, (inside, outside) = self.pool.levels[:, group.trait], group.sides(self.pool)
        cuts = np.unique(levels[(levels >= 0) & (self.pool.sets == group.set)])
        above = levels >= cuts[:: len(cuts) // 200 + 1, None]
        statistics = self.test.statistics(above, self.left)[:, group.set]
        best = above[statistics.argmax()]
        is_apart = np.mean(best[outside]) < 0.02 and np.mean(best[inside]) > 0.8
        return replace(group, members=best, is_by_level=True) if is_apart else group
