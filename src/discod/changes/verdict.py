"""Whether the sets differ at all, as wholes or through a group of images."""

from collections.abc import Sequence

from discod.records.comparison import Verdict
from discod.stats.permutation import LEVEL

# Bonferroni: the level is shared between the tests. Small sets seldom show a group, so its test gets less there.
_GROUPS_SHARE, _SHARE_IN_SMALL_SETS, _SMALL = 0.6, 0.1, 30
_SCAN_SHARE = 0.1


def overall_p_value(
    whole: float | None, of_groups: Sequence[float], of_scan: Sequence[float] | None, smallest_set: int
) -> float | None:
    """`of_scan` is None where the samples hold every image."""
    if whole is None:
        return None
    share = _GROUPS_SHARE if smallest_set >= _SMALL else _SHARE_IN_SMALL_SETS
    sampled = min(whole / (1 - share), min(of_groups, default=1) / share)
    return min(
        1.0, sampled if of_scan is None else min(sampled / (1 - _SCAN_SHARE), min(of_scan, default=1) / _SCAN_SHARE)
    )


def verdict_of(p_value: float | None) -> Verdict:
    if p_value is None:
        return "too_few_images"
    return "different" if p_value <= LEVEL else "no_difference_found"
