"""Whether the sets differ at all, as wholes or through a subgroup of one of them."""

from dataclasses import dataclass

import numpy as np

from discod.arrays import Array
from discod.discovery import subgroups
from discod.discovery.samples import Samples
from discod.records.comparison import Verdict
from discod.stats.design import Design
from discod.stats.permutation import LEVEL, permutation_p_value


@dataclass(frozen=True)
class Evidence:
    p_value: float | None  # of any difference
    subgroup_p_values: list[float]  # for each set; empty if the sets are too small to have subgroups

    @property
    def may_have_subgroups(self) -> list[int]:
        return [position for position, p_value in enumerate(self.subgroup_p_values) if p_value <= subgroups.SUSPECT]


def assess_sets(samples: Samples, directions: Array, generator: np.random.Generator) -> Evidence:
    """`directions` is [words, width]."""
    sets = samples.embeddings
    whole = permutation_p_value([images @ directions.T for images in sets], generator, samples.units)
    if whole is None or min(map(len, sets)) < subgroups.LEAST_IMAGES:
        return Evidence(whole, [])
    partial = subgroups.subgroup_p_values(sets, Design.of(list(map(len, sets)), samples.units), generator)
    # Bonferroni: half of the level goes to each kind of difference.
    return Evidence(min(1.0, 2 * whole, 2 * len(sets) * min(partial)), partial)


def verdict_of(p_value: float | None) -> Verdict:
    if p_value is None:
        return "too_few_images"
    return "different" if p_value <= LEVEL else "no_difference_found"
