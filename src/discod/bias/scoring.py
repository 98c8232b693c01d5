"""Accuracy by group on the test split, with bootstrap intervals."""

from collections.abc import Mapping, Sequence

import numpy as np

from discod.arrays import Array, Indices
from discod.records.audit import GroupScore, MethodScore

_RESAMPLES = 1000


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
    distinct, units = np.unique(units, return_inverse=True)
    right = [own == labels for own in predictions.values()]

    def figures(counts: Array) -> Array:
        """[methods, 3 + cells]: worst, average, gap, then each cell's accuracy (NaN if it is empty)."""
        sizes = np.bincount(cells, counts)
        hits = np.array([np.bincount(cells, counts * own) for own in right])
        accuracies = hits / np.where(sizes, sizes, np.nan)
        worst, average = np.fmin.reduce(accuracies[:, has_group], axis=1), hits.sum(1) / sizes.sum()
        return np.column_stack([worst, average, average - worst, accuracies])

    def resample() -> Array:
        return np.bincount(generator.integers(len(distinct), size=len(distinct)), minlength=len(distinct))[units] * 1.0

    whole = figures(np.ones(len(cells))).round(4).tolist()
    bounds = np.nanquantile([figures(resample()) for _ in range(_RESAMPLES)], [0.025, 0.975], axis=0)
    intervals = bounds.transpose(1, 2, 0).round(4).tolist()  # [methods][figures][low, high]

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
