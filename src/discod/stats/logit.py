"""Logistic regressions, on named measures and with a ridge penalty towards given weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from discod.arrays import Array, Mask


@dataclass(frozen=True)
class Choice:
    """Options with their measures, of which some are right."""

    measures: Mapping[str, Array]  # each [options]
    right: Array | Mask  # a share of 1 for an option that is partly right
    weight: float = 1.0


@dataclass(frozen=True)
class Outcome:
    measures: Mapping[str, float]
    is_right: bool
    weight: float = 1.0


def fit_choices(choices: Sequence[Choice], penalty: float, prior: Mapping[str, float]) -> dict[str, float]:
    """Conditional logit: maximise the probability that a softmax over each choice gives to its right options."""
    names = list(choices[0].measures)
    if not (choices := [choice for choice in choices if choice.right.any()]):
        return {name: prior.get(name, 0.0) for name in names}
    rows = np.stack([np.concatenate([choice.measures[name] for choice in choices]) for name in names], 1).astype(float)
    right, weights = (
        np.concatenate([choice.right for choice in choices]),
        np.array([choice.weight for choice in choices]),
    )
    sizes = [len(choice.right) for choice in choices]
    starts, owners = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(choices)), sizes)
    start = np.array([prior.get(name, 0.0) for name in names])

    def loss(coefficients: Array) -> tuple[float, Array]:
        scores = rows @ coefficients
        odds = np.exp(scores - np.maximum.reduceat(scores, starts)[owners]) + 1e-200
        of_all, of_right = np.add.reduceat(odds, starts), np.add.reduceat(odds * right, starts)
        slope = (weights[owners] * odds * (1 / of_all[owners] - right / of_right[owners])) @ rows
        moved = coefficients - start
        return weights @ np.log(of_all / of_right) + penalty * moved @ moved, slope + 2 * penalty * moved

    best = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-8).x
    return dict(zip(names, best.round(3).tolist(), strict=True))


def fit_outcomes(outcomes: Sequence[Outcome], penalty: float, prior: Mapping[str, float]) -> dict[str, float]:
    """Plain logistic regression: each outcome is a choice between its option and nothing."""

    def as_choice(outcome: Outcome) -> Choice:
        measures = {name: np.array([value, 0]) for name, value in outcome.measures.items()}
        return Choice(measures, np.array([outcome.is_right, not outcome.is_right]), outcome.weight)

    return fit_choices(list(map(as_choice, outcomes)), penalty, prior)
