"""Accuracy by group on the test split, with intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Indices, Mask
from discod.stats.intervals import Share, interval_of_difference, interval_of_least

MIN_GROUP = 10  # unrelated images; with fewer, an interval spans half of the scale


@dataclass(frozen=True)
class GroupScore:
    class_name: str
    group: str
    size: int
    accuracy: float
    interval: list[float]
    too_small: bool = False  # to judge


@dataclass(frozen=True)
class MethodScore:
    worst: float
    average: float
    gap: float
    intervals: dict[str, list[float]]  # 95%, for the three figures above
    groups: list[GroupScore]
    variant: str | None = None  # what was chosen on the validation split


def score_methods(
    predictions: Mapping[str, Indices], labels: Indices, groups: Sequence[str], units: Indices, classes: Sequence[str]
) -> dict[str, MethodScore]:
    """An image with an empty group counts toward the average alone."""
    names, positions = np.unique(groups, return_inverse=True)
    keys, cells = np.unique(np.column_stack([labels, positions]), axis=0, return_inverse=True)
    members = np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1])
    scored = [
        (classes[label], str(names[name]), rows)
        for (label, name), rows in zip(keys.tolist(), members, strict=True)
        if names[name] or len(names) == 1
    ]

    def score(right: Mask) -> MethodScore:
        shares, average = [Share.of(right[rows], units[rows]) for *_, rows in scored], Share.of(right, units)
        by_group = [
            GroupScore(
                label,
                name,
                len(rows),
                round(share.value, 4),
                rounded(share.interval()),
                too_small=len(np.unique(units[rows])) < MIN_GROUP,
            )
            for (label, name, rows), share in zip(scored, shares, strict=True)
        ]
        worst, span = min(share.value for share in shares), interval_of_least(shares)
        gap = interval_of_difference(average.value, average.interval(), worst, span)
        intervals = {"worst": rounded(span), "average": rounded(average.interval()), "gap": rounded(gap)}
        return MethodScore(
            round(worst, 4), round(average.value, 4), round(average.value - worst, 4), intervals, by_group
        )

    return {name: score(predicted == labels) for name, predicted in predictions.items()}


def rounded(values: Sequence[float]) -> list[float]:
    return [round(value, 4) for value in values]
