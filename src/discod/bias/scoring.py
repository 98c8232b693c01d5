"""Accuracy by group on the test split, with bootstrap intervals."""

from collections.abc import Mapping, Sequence

import numpy as np

from discod.arrays import Array, Indices
from discod.records.audit import GroupScore, MethodScore
from discod.stats.bootstrap import bootstrap_interval


def score_methods(
    predictions: Mapping[str, Indices],
    labels: Indices,
    groups: Sequence[str],
    units: Indices,
    classes: Sequence[str],
    generator: np.random.Generator,
) -> dict[str, MethodScore]:
    """Whole units are resampled. An image with an empty group counts toward the average alone."""
    names, positions = np.unique(groups, return_inverse=True)
    keys, cells = np.unique(np.column_stack([labels, positions]), axis=0, return_inverse=True)
    has_group = (names[keys[:, 1]] != "") | (names == "").all()
    right = [predicted == labels for predicted in predictions.values()]

    def figures(counts: Array) -> Array:
        """[methods, 3 + cells]: worst, average, gap, then each cell's accuracy (NaN if it is empty)."""
        sizes = np.bincount(cells, counts)
        hits = np.array([np.bincount(cells, counts * is_right) for is_right in right])
        accuracies = hits / np.where(sizes, sizes, np.nan)
        worst, average = np.fmin.reduce(accuracies[:, has_group], axis=1), hits.sum(1) / sizes.sum()
        return np.column_stack([worst, average, average - worst, accuracies])

    whole = figures(np.ones(len(cells))).round(4).tolist()
    intervals = bootstrap_interval(figures, units, generator).round(4).tolist()  # [methods][figures][low, high]

    def score(values: list[float], spans: list[list[float]]) -> MethodScore:
        rows = zip(keys.tolist(), np.bincount(cells).tolist(), values[3:], spans[3:], has_group, strict=True)
        by_group = [
            GroupScore(classes[label], str(names[name]), size, accuracy, span)
            for (label, name), size, accuracy, span, counts in rows
            if counts
        ]
        intervals = dict(zip(("worst", "average", "gap"), spans, strict=False))
        return MethodScore(values[0], values[1], values[2], intervals, by_group)

    return dict(zip(predictions, map(score, whole, intervals), strict=True))
