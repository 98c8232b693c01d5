"""Tests of a two-by-two table: `hits` of a slice's `members` lie among `size` of the `total` images."""

import numpy as np
from scipy.special import gammaln

from discod.arrays import Array


def g_statistic(hits: Array, members: Array, size: Array | float, total: float) -> Array:
    """Return the likelihood ratio G, or 0 unless the hits are more than expected."""

    def term(count: Array | float) -> Array:
        return count * np.log(np.maximum(count, 1e-9))

    cells = term(hits) + term(members - hits) + term(size - hits) + term(total - members - size + hits)
    margins = term(members) + term(total - members) + term(size) + term(total - size) - term(total)
    return np.where(hits * total > members * size, 2 * (cells - margins), 0)


def g_tail(statistic: float, members: Array, size: Array, total: float) -> Array:
    """Return the probability of so large a G in a table with these margins, as a tight upper bound."""
    members, size = np.broadcast_arrays(members, size)
    most = np.minimum(members, size)
    low, high = np.floor(members * size / total), most + 1
    while np.any(high - low > 1):  # bisection, for the fewest hits that reach the statistic
        middle = (low + high) // 2
        reaches = (g_statistic(middle, members, size, total) >= statistic - 1e-6) & (middle > low)
        low, high = np.where(reaches, low, middle), np.where(reaches, middle, high)
    hits = np.minimum(high, most)
    log_mass = _log_choose(members, hits) + _log_choose(total - members, size - hits) - _log_choose(total, size)
    # Each further hit is less likely by at least this ratio, so a geometric series bounds the hypergeometric tail.
    ratio = (members - hits) * (size - hits) / ((hits + 1) * (total - members - size + hits + 1))
    return np.minimum(np.exp(log_mass) / np.maximum(1 - ratio, 1e-9), 1) * (high <= most)


def _log_choose(count: Array | float, chosen: Array) -> Array:
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)
