"""Which images leak between splits, and which of a group of copies is kept. Splits are numbered, with -1 for none."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from discod.arrays import Array, Indices, Mask

TRAIN = 0  # the number of the training split


def members_of(groups: Indices, splits: Indices) -> list[list[int]]:
    """Return the groups of two or more, each with its training images first. The group -1 is none."""
    members: dict[int, list[int]] = {}
    for image in np.flatnonzero(groups >= 0).tolist():
        members.setdefault(int(groups[image]), []).append(image)
    return [sorted(group, key=lambda image: splits[image] != TRAIN) for group in members.values() if len(group) > 1]


def twins_by_copy(groups: Sequence[Sequence[int]], links: Indices, splits: Indices) -> dict[int, int]:
    """Return a copy in another split for each image outside train that has one, by its group or by a link.

    It is a training image if there is one, and one that was matched directly if there is one.
    """
    near: dict[int, list[int]] = {}
    for first, second in links.tolist():
        near.setdefault(first, []).append(second)
        near.setdefault(second, []).append(first)
    for group in groups:
        first_of_split = {splits[image]: image for image in reversed(group)}
        for image in group:
            near.setdefault(image, []).extend(first_of_split.values())
    twins = {}
    for image in sorted(image for image in near if splits[image] > TRAIN):
        if others := [other for other in near[image] if splits[other] not in (-1, splits[image])]:
            twins[image] = min(others, key=lambda other: splits[other])
    return twins


def twins_by_unit(units: Sequence[str], splits: Indices) -> dict[int, int]:
    """Return an image of the same unit in an earlier split, for each image that has one."""
    firsts: dict[str, int] = {}
    ordered = [image for image in np.argsort(splits, kind="stable").tolist() if splits[image] >= 0]
    twins = {image: firsts.setdefault(units[image], image) for image in ordered}
    return {image: twin for image, twin in twins.items() if splits[twin] != splits[image]}


def keepers(
    groups: Sequence[Sequence[int]], leaks: Mask, splits: Indices, labels: Indices, boxes: Indices, sides: Array
) -> tuple[Mask, Indices]:
    """Return which images to keep, and for each the image whose split it takes. One of each group of copies is kept.

    That one has the most boxes, is from the earliest split, has the group's commonest label, and is the largest, in
    that order. It takes the group's earliest split, so that no model has been chosen on it.
    """
    is_kept, homes = ~leaks, np.arange(len(leaks))
    for group in groups:
        votes = Counter(labels[image] for image in group if labels[image] >= 0)
        earliest = max(group, key=lambda n: (splits[n] >= 0, -splits[n]))
        best = max(group, key=lambda n: (boxes[n], splits[n] >= 0, -splits[n], votes[labels[n]], sides[n]))
        is_kept[list(group)] = False
        is_kept[best], homes[best] = not leaks[earliest if splits[best] != splits[earliest] else best], earliest
    return is_kept, homes
