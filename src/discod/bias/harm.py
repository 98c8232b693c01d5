"""Whether a fix may be handed over, by its answers for validation images that it was not fitted on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from discod.arrays import Array, Indices, Mask

Objection = Literal["no_gain", "costs_too_much", "harms_a_group", "harms_on_test"]
MAX_COST = 0.03  # of a fix, in average accuracy
_PRIOR_IMAGES = 2  # of average accuracy, added to each cell, so that a cell of one image does not decide
_SURE_GAIN, _SURE_LOSS = 1.64, 3.0  # standard errors; a loss is looked for in hundreds of groups


@dataclass(frozen=True, eq=False)
class FixOnValidation:
    """Each array is [images], but for `shown`."""

    before: Mask  # whether the audited classifier is right
    labels: Indices
    cells: Indices
    units: Indices
    weights: Array  # how many validation images each stands for
    shown: Mask  # [images, words]: with a class, each word makes two natural groups

    def worst(self, right: Array | Mask) -> tuple[float, float]:
        """The accuracy of the worst cell, and its standard error."""
        accuracies, errors = self._by_cell(right)
        return float(accuracies.min()), float(errors[accuracies.argmin()])

    def objection(self, right: Array) -> Objection | None:
        old, (new, errors), change = self._by_cell(self.before)[0], self._by_cell(right), right - self.before
        if (new - errors).min() <= old.min() or self._z_scores(
            change, self.cells[:, None] == old.argmin()
        ) < _SURE_GAIN:
            return "no_gain"
        if np.average(change, weights=self.weights) < -MAX_COST:
            return "costs_too_much"
        sides = np.hstack([self.shown, ~self.shown])
        for label in np.unique(self.labels[change < 0]):
            groups = sides & (self.labels == label)[:, None]
            is_beneath = right @ groups < old.min() * groups.sum(0)
            if np.any(is_beneath & (self._z_scores(change, groups) <= -_SURE_LOSS)):
                return "harms_a_group"
        return None

    def _by_cell(self, right: Array | Mask) -> tuple[Array, Array]:
        sizes = np.bincount(self.cells) + _PRIOR_IMAGES
        accuracies = (np.bincount(self.cells, right) + _PRIOR_IMAGES * right.mean()) / sizes
        return accuracies, np.sqrt(accuracies * (1 - accuracies) / sizes)

    def _z_scores(self, change: Array, groups: Mask) -> Array:
        """For each of [images, groups], the gain in standard errors (McNemar's statistic, with each unit as one)."""
        rows = np.flatnonzero(change * groups.any(1))
        distinct, units = np.unique(self.units[rows], return_inverse=True)
        sums = np.zeros((len(distinct), groups.shape[1]))
        np.add.at(sums, units, change[rows, None] * groups[rows])
        return sums.sum(0) / np.sqrt(np.maximum((sums**2).sum(0), 1))
