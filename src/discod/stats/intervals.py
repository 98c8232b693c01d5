"""95% intervals for shares. They stay honest for small groups and for shares of 0 and 1, as a bootstrap's do not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from discod.arrays import Indices, Mask

_TAIL = 0.025


@dataclass(frozen=True)
class Share:
    value: float
    size: float  # the number of independent images that would say as much

    @classmethod
    def of(cls, hits: Mask, units: Indices) -> "Share":
        """Related images count for less, by how alike their outcomes are (the design effect)."""
        _, units = np.unique(units, return_inverse=True)
        value, sizes = float(hits.mean()), np.bincount(units)
        least = len(hits) ** 2 / float(sizes @ sizes)  # if the images of a unit always agree
        variance = float(np.sum(np.bincount(units, hits - value) ** 2)) / len(hits) ** 2
        return cls(
            value, float(np.clip(value * (1 - value) / variance, least, len(hits))) if variance > 1e-12 else least
        )

    def interval(self, tail: float = _TAIL) -> list[float]:
        """Wilson's."""
        weight = NormalDist().inv_cdf(tail) ** 2 / self.size
        centre, half = self.value + weight / 2, math.sqrt(weight * self.value * (1 - self.value) + weight**2 / 4)
        return [max(0.0, (centre - half) / (1 + weight)), min(1.0, (centre + half) / (1 + weight))]


def interval_of_least(shares: Sequence[Share]) -> list[float]:
    """The lowest of many shares is low partly by luck, so the upper bound is widened for their number (Bonferroni)."""
    return [
        min(share.interval()[0] for share in shares),
        min(share.interval(_TAIL / len(shares))[1] for share in shares),
    ]


def interval_of_difference(
    first: float, first_span: Sequence[float], second: float, second_span: Sequence[float]
) -> list[float]:
    """For `first - second`, from the interval of each (Newcombe)."""
    below = math.hypot(first - first_span[0], second_span[1] - second)
    above = math.hypot(first_span[1] - first, second - second_span[0])
    return [first - second - below, first - second + above]
