"""Whether a group of images is more common in one set than in the others, when many groups were tried."""

from typing import Any

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.stats.design import Design
from discod.stats.permutation import PERMUTATIONS


def g_statistic(hits: Array, members: Array, size: Array | float, total: float) -> Array:
    """The likelihood ratio of `hits` of a group's `members` lying in a set of `size`; 0 unless that is too many."""

    def term(count: Array | float) -> Array:
        return count * np.log(np.maximum(count, 1e-9))

    cells = term(hits) + term(members - hits) + term(size - hits) + term(total - members - size + hits)
    margins = term(members) + term(total - members) + term(size) + term(total - size) - term(total)
    return np.where(hits * total > members * size, 2 * (cells - margins), 0)


def fisher_p_value(hits: Any, members: Any, size: Any, total: float) -> Any:
    """Fisher's exact test: the chance that `hits` or more of a group's `members` lie in a set of `size`."""
    from scipy.stats import hypergeom  # slow to import, and small sets do without

    return hypergeom.sf(np.subtract(hits, 1), total, members, size)


def g_statistics(groups: Mask, chosen: Mask) -> Array:
    """[groups, 2]: how much more common each of [groups, images] is among the chosen images, and among the rest."""
    sides = np.array([chosen, ~chosen], np.float32)
    hits = (groups @ sides.T).astype(np.float64)
    return g_statistic(hits, hits.sum(1, keepdims=True), sides.sum(1, dtype=np.float64), len(chosen))


def strongest_group(
    groups: Mask, chosen: Mask, units: Indices, generator: np.random.Generator
) -> tuple[int, bool, float]:
    """The group that goes most with or against the chosen images, whether it goes against, and its p-value."""
    usable = np.flatnonzero(groups.any(1) & ~groups.all(1))
    if not len(usable) or chosen.all() or not chosen.any():
        return 0, False, 1.0
    sides = np.flatnonzero(chosen), np.flatnonzero(~chosen)
    ordered = groups[usable][:, np.concatenate(sides)]
    test = Enrichment(ordered, Design.of(list(map(len, sides)), [units[side] for side in sides]), generator)
    statistics = test.statistics(ordered, np.ones(len(chosen), bool))
    side, group = divmod(int(statistics.T.argmax()), len(usable))
    return int(usable[group]), bool(side), test.p_value(statistics.max())


class Enrichment:
    """The groups, [groups, images], must have been made without knowing which image is in which set.

    The largest statistic of any group in any set is then found again for each permutation.
    """

    def __init__(self, groups: Mask, design: Design, generator: np.random.Generator) -> None:
        self.weights = 1 / np.bincount(design.blocks)[design.blocks]  # a unit counts as one image
        self.in_set = design.labels[design.blocks] == np.arange(design.labels.max() + 1)[:, None]  # [sets, images]
        held = np.zeros((len(design.labels), len(groups)), np.float32)
        np.add.at(held, design.blocks, (groups * self.weights).T)
        labellings, members = design.labellings(PERMUTATIONS, generator), held.sum(0, dtype=np.float64)
        self._by_chance = np.zeros(len(labellings))
        for chosen, size in enumerate(np.bincount(design.labels)):
            hits = (labellings == chosen).astype(np.float32) @ held
            found = g_statistic(hits.astype(np.float64), members, float(size), len(held))
            self._by_chance = np.maximum(self._by_chance, found.max(1, initial=0))

    def statistics(self, groups: Mask, among: Mask) -> Array:
        """[groups, sets], counting only the images of `among`."""
        weights = self.weights * among
        hits = groups @ (self.in_set * weights).T
        return g_statistic(hits, hits.sum(1, keepdims=True), self.in_set @ weights, weights.sum())

    def p_value(self, statistic: float) -> float:
        return max(int(np.sum(self._by_chance >= statistic - 1e-3)), 1) / len(self._by_chance)
