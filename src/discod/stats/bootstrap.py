"""Bootstrap intervals that keep related images together."""

from collections.abc import Callable

import numpy as np

from discod.arrays import Array, Indices

RESAMPLES = 1000


def bootstrap_interval(statistic: Callable[[Array], Array], units: Indices, generator: np.random.Generator) -> Array:
    """The 95% percentile interval of each value of a statistic: [..., 2]. Resamples that give NaN are left out.

    Whole units are drawn with replacement. `statistic` is given how often each image was drawn: [images].
    """
    distinct, units = np.unique(units, return_inverse=True)

    def resample() -> Array:
        return np.bincount(generator.integers(len(distinct), size=len(distinct)), minlength=len(distinct))[units] * 1.0

    bounds = np.nanquantile([statistic(resample()) for _ in range(RESAMPLES)], [0.025, 0.975], axis=0)
    return np.moveaxis(bounds, 0, -1)
