"""Test the user's own ideas against the sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array
from discod.discovery.samples import Samples
from discod.stats.auc import separation, set_and_rest
from discod.stats.permutation import permutation_p_value


@dataclass(frozen=True, eq=False)
class CheckedIdea:
    label: str
    direction: Array
    strongest_in: int
    separation: float
    p_value: float | None


def run_checks(ideas: Sequence[tuple[str, Array]], samples: Samples, seed: int) -> list[CheckedIdea]:
    def check(label: str, direction: Array) -> CheckedIdea:
        scores = [images @ direction for images in samples.embeddings]
        separations = [separation(*set_and_rest(scores, position)) for position in range(len(scores))]
        columns = [values[:, None] for values in scores]
        p_value = permutation_p_value(columns, np.random.default_rng(seed), samples.units)
        return CheckedIdea(label, direction, int(np.argmax(separations)), max(separations), p_value)

    return [check(*idea) for idea in ideas]
