"""The ways in which images could have fallen into the sets by chance."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Indices


@dataclass(frozen=True)
class Design:
    """A block is the images of one unit in one set, and moves as a whole. Without units, each image is a block.

    The blocks of a unit that lies in several sets change places among themselves. All others form one pool.
    """

    blocks: Indices  # for each image of the sets, end to end
    labels: Indices  # for each block, its set
    pools: list[Indices]

    @classmethod
    def of(cls, sizes: Sequence[int], units: Sequence[Indices] | None = None) -> "Design":
        sets = np.repeat(np.arange(len(sizes)), sizes)
        image_units = np.arange(len(sets)) if units is None else np.concatenate(units)
        (labels, unit_of), blocks = np.unique([sets, image_units], axis=1, return_inverse=True)
        pool_of = np.where(np.bincount(unit_of)[unit_of] > 1, unit_of, -1)
        return cls(blocks.ravel(), labels, [np.flatnonzero(pool_of == pool) for pool in np.unique(pool_of)])

    def outcomes(self, most: int) -> int:
        """How many permutations can give different statistics, up to `most`. Swapping equal sets changes none."""
        assignments = 1
        for pool in self.pools:
            counts = np.bincount(self.labels[pool]).tolist()
            assignments *= math.prod(map(math.comb, itertools.accumulate(counts), counts))
        shapes = [tuple(int(np.sum(self.labels[pool] == label)) for pool in self.pools) for label in set(self.labels)]
        return min(most, assignments // math.prod(math.factorial(shapes.count(shape)) for shape in set(shapes)))

    def labellings(self, count: int, generator: np.random.Generator) -> Indices:
        """[labellings, blocks]: all of them where two sets have no more than `count`, else the true one and `count`."""
        labels, second = self.labels, int(self.labels.sum())
        if len(self.pools) == 1 and labels.max() == 1 and math.comb(len(labels), second) <= count:
            choices = itertools.combinations(range(len(labels)), second)
            return np.array([np.isin(np.arange(len(labels)), choice) for choice in choices], dtype=np.intp)
        shuffled = np.tile(labels, (count, 1))
        for pool in self.pools:
            shuffled[:, pool] = generator.permuted(shuffled[:, pool], axis=1)
        return np.vstack([labels, shuffled])
