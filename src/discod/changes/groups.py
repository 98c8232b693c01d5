"""A group of images that one set has more of, and the pool of samples in which it is found."""

from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.changes.clusters import PENALTY
from discod.changes.samples import Sample, Samples
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.formats.vectors import CHUNK
from discod.stats.auc import set_and_rest
from discod.stats.design import Design
from discod.stats.ridge import Ridge

MAX_PARTIAL = 0.7  # a group with a larger share stands for its whole set
_POOL, _MIN_FROM_A_SET = 3000, 100
_LEVEL_WEIGHT = 0.1  # of a trait's level beside the embedding


@dataclass(frozen=True)
class Pool:
    """The sets' samples end to end."""

    embeddings: Array
    levels: Array
    sets: Indices  # for each image
    positions: Indices  # in its set
    design: Design

    @classmethod
    def of(cls, samples: Samples) -> "Pool":
        most, order = max(_POOL // len(samples.sets), _MIN_FROM_A_SET), samples.order
        chosen = [samples.sets[position] for position in order]
        parts = [(sample.embeddings[:most], sample.levels[:most], sample.positions[:most]) for sample in chosen]
        embeddings, levels, positions = map(np.concatenate, zip(*parts, strict=True))
        sizes, units = [len(part[0]) for part in parts], samples.units and [samples.units[n][:most] for n in order]
        design = Design.of(sizes, units)
        return cls(embeddings, levels, np.repeat(order, sizes), positions, replace(design, labels=order[design.labels]))

    def with_images(self, position: int, rows: Indices, images: EmbeddedSet, sample: Sample) -> "Pool":
        """Adds images of one set, to be named by. No test may use the result."""
        embeddings = np.vstack([self.embeddings, unit(images.embeddings[rows].astype(np.float32))])
        levels, sets = (
            np.vstack([self.levels, sample.set_levels[rows]]),
            np.append(self.sets, np.full(len(rows), position)),
        )
        return Pool(embeddings, levels, sets, np.append(self.positions, rows), self.design)


def features(embeddings: Array, levels: Array) -> Array:
    return np.hstack([embeddings, _LEVEL_WEIGHT * levels.clip(-2, 2)])


def rules_for(features: Array, groups: Mask) -> tuple[Array, Array]:
    """For [groups, images]: the weights [groups, width] and the cuts by which other images join them."""
    weights, offsets, unseen = Ridge(features, PENALTY).fit(groups.astype(np.float32))
    middles = [
        (np.median(row[members]) + np.median(row[~members])) / 2 for row, members in zip(unseen, groups, strict=True)
    ]
    return weights, middles - offsets


@dataclass(frozen=True, eq=False)
class Group:
    set: int  # that has more of it
    members: Mask  # of the pool, in any set
    p_value: float
    trait: int | None = None  # that names it
    is_by_level: bool = False  # whether that trait's level alone says which images have it
    everyone: list[Mask] | None = None  # its members in each whole set, if it was found among them all

    def shares(self, pool: Pool, among: Mask | None = None) -> tuple[float, float]:
        """Of its set, and of the others."""
        if self.everyone:
            return float(self.everyone[self.set].mean()), float(set_and_rest(self.everyone, self.set)[1].mean())
        sides = [side if among is None else side & among for side in (pool.sets == self.set, pool.sets != self.set)]
        inside, outside = (float(np.sum(self.members & side) / max(side.sum(), 1)) for side in sides)
        return inside, outside

    def sides(self, pool: Pool) -> tuple[Mask, Mask]:
        """Its members in its set, and the other sets' images outside it."""
        in_set = pool.sets == self.set
        outside = ~in_set & ~self.members
        return self.members & in_set, outside if outside.any() else ~in_set

    def members_of(self, position: int, images: EmbeddedSet, sample: Sample, pool: Pool) -> Mask:
        """Among all the images of a set, with those that the pool lacks."""
        in_set, members = pool.sets == position, np.zeros(len(images.embeddings), bool)
        if self.everyone:
            return self.everyone[position]
        if self.is_by_level:
            return sample.set_levels[:, self.trait] >= pool.levels[self.members, self.trait].min()
        if in_set.sum() < len(members):
            (weights,), (cut,) = rules_for(features(pool.embeddings, pool.levels), self.members[None])
            for rows in (slice(start, start + CHUNK) for start in range(0, len(members), CHUNK)):
                chunk = features(unit(images.embeddings[rows].astype(np.float32)), sample.set_levels[rows])
                members[rows] = chunk @ weights > cut
        members[pool.positions[in_set]] = self.members[in_set]
        return members
