"""Blank, dark, blurry and tiny pictures, judged against their own set: every scan is dark, and none is at fault."""

import numpy as np

from discod.arrays import Array, Mask
from discod.curation.pixel_statistics import BLANK, PIXEL_STATISTICS

_KINDS = ("dark", "blurry")
_MIN_STEPS, _MIN_DEVIATIONS = 1.5, 4.0  # above the set's median
_TINY_SHARE, _NEVER_TINY = 1 / 3, 224  # of the set's usual side; and the side at which most models see a picture


def find_faults(levels: Array, sides: Array) -> dict[str, Mask]:
    """`levels` is [images, statistics], and `sides` each image's shorter side. Only a first fault counts."""
    found = {"blank": levels[:, BLANK] > 0}
    found["tiny"] = (sides <= _TINY_SHARE * np.median(sides)) & (sides < _NEVER_TINY)
    for kind in _KINDS if not found["blank"].all() else ():
        values = levels[:, [statistic.label for statistic in PIXEL_STATISTICS].index(kind)]
        usual = np.median(others := values[~found["blank"]])
        deviation = 1.48 * np.median(np.abs(others - usual))
        found[kind] = values >= max(0, usual + max(_MIN_STEPS, _MIN_DEVIATIONS * deviation))
    taken = np.cumsum(list(found.values()), axis=0)
    return {kind: mask & (count == 1) for (kind, mask), count in zip(found.items(), taken, strict=True)}
