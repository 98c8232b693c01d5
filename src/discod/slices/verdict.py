"""Whether the sets differ at all, as wholes or through a group of images."""

from typing import Literal

from discod.stats.permutation import ALPHA

Verdict = Literal["different", "no_difference_found", "too_few_images"]

# Bonferroni: alpha is split between the tests. Small sets seldom show a group, so its test gets less there.
_GROUPS_SHARE, _SHARE_IN_SMALL_SETS, _SMALL = 0.6, 0.1, 30


def overall_p_value(whole: float | None, of_slices: float, smallest_set: int, outcomes: int) -> float | None:
    """Return the p-value of the two tests together.

    `outcomes` is the number of ways to permute the images or their units. With so few that a part of alpha is out of
    reach, the test of the wholes gets all of it.
    """
    if whole is None:
        return None
    share = _GROUPS_SHARE if smallest_set >= _SMALL else _SHARE_IN_SMALL_SETS
    if outcomes * ALPHA * (1 - share) < 1:
        return whole
    return min(1.0, whole / (1 - share), of_slices / share)


def verdict_of(p_value: float | None) -> Verdict:
    if p_value is None:
        return "too_few_images"
    return "different" if p_value <= ALPHA else "no_difference_found"
