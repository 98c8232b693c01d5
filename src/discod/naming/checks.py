"""Test the user's ideas against the sets: is each seen in a set, and does it set that set apart?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices
from discod.naming.presence import Predictions
from discod.settings import LIKELY
from discod.stats.auc import separation_along
from discod.stats.corrections import holm
from discod.stats.permutation import ALPHA, PERMUTATIONS, permutation_p_value
from discod.vocabulary.phrasebook import Idea


@dataclass(frozen=True, eq=False)
class CheckedIdea:
    label: str
    direction: Array
    predicted: Predictions
    strongest_in: int
    separation: float
    p_value: float | None
    adjusted_p_value: float | None

    @property
    def seen(self) -> float:
        return self.predicted.seen_in(self.strongest_in)

    @property
    def holds(self) -> bool:
        is_significant = self.adjusted_p_value is not None and self.adjusted_p_value <= ALPHA
        return is_significant and self.seen > LIKELY and self.predicted.leads_in(self.strongest_in)


def run_checks(
    ideas: Sequence[Idea],
    predictions: Sequence[Predictions],
    sets: Sequence[Array],
    positions: Sequence[Indices],
    units: Sequence[Indices] | None,
    seed: int,
) -> list[CheckedIdea]:
    """The test sees `sets`, a sample of independent images that stand at `positions` in the predictions."""
    # The least p-value must stay within the level when it is multiplied by the number of checks.
    count = max(PERMUTATIONS, round(4 * len(ideas) / ALPHA))

    def p_value(idea: Idea, predicted: Predictions) -> float | None:
        sampled = zip(sets, predicted.probabilities, positions, strict=True)
        columns = [
            np.column_stack([images @ idea.direction, probabilities[rows]]) for images, probabilities, rows in sampled
        ]
        return permutation_p_value(columns, np.random.default_rng(seed), units, count)

    def checked(idea: Idea, predicted: Predictions, *p_values: float | None) -> CheckedIdea:
        separations = [separation_along(idea.direction, sets, chosen) for chosen in range(len(sets))]
        chosen = max(range(len(sets)), key=lambda position: (predicted.coverage[position], separations[position]))
        return CheckedIdea(idea.text, idea.direction, predicted, chosen, separations[chosen], *p_values)

    p_values = list(map(p_value, ideas, predictions))
    adjusted = p_values if None in p_values or not ideas else holm([value or 0.0 for value in p_values])
    return list(map(checked, ideas, predictions, p_values, adjusted))
