"""Whether the sets differ at all, as wholes or through a group of images."""

from collections.abc import Sequence
from typing import Literal

from discod.stats.permutation import ALPHA

Verdict = Literal["different", "no_difference_found", "too_few_images"]

# Bonferroni: alpha is split between the tests. Small sets seldom show a group, so its test gets less there.
_GROUPS_SHARE, _SHARE_IN_SMALL_SETS, _SMALL = 0.6, 0.1, 30
_SCAN_SHARE = 0.1


def overall_p_value(
    whole: float | None, of_groups: Sequence[float], of_scan: Sequence[float] | None, smallest_set: int, outcomes: int
) -> float | None:
    """Return the p-value of all the tests together.

    `of_scan` is None where the samples hold every image. `outcomes` is the number of ways to permute the images or
    their units. With so few that a part of alpha is out of reach, the test of the wholes gets all of it.
    """
    if whole is None:
        return None
    share = _GROUPS_SHARE if smallest_set >= _SMALL else _SHARE_IN_SMALL_SETS
    if outcomes * ALPHA * (1 - share) * (1 if of_scan is None else 1 - _SCAN_SHARE) < 1:
        return whole
    sampled = min(whole / (1 - share), min(of_groups, default=1) / share)
    return min(
        1.0, sampled if of_scan is None else min(sampled / (1 - _SCAN_SHARE), min(of_scan, default=1) / _SCAN_SHARE)
    )


def verdict_of(p_value: float | None) -> Verdict:
    if p_value is None:
        return "too_few_images"
    return "different" if p_value <= ALPHA else "no_difference_found"
