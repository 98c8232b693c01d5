"""The shape of a share's change over time: a step, a steady climb or an episode."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from discod.arrays import Array

Shape = Literal["step", "slow", "episode"]

_LONGEST_STEP = 4  # periods; a longer climb is slow
_EXTRA_PARAMETER = 4.5  # of log-likelihood, by which a slope or an end must beat a plain step


@dataclass(frozen=True)
class ChangePointFit:
    shape: Shape
    start: int  # the first period that differs
    end: int  # the one after the last
    usual: float  # the share outside those periods
    reached: float  # the share in the last of them


def fit_change_point(hits: np.ndarray, sizes: np.ndarray) -> ChangePointFit:
    """The likeliest of a step, a steady climb to a level, and an episode. Each is [periods]."""
    count, best = len(hits), (-np.inf, ChangePointFit("step", 1, len(hits), 0, 0))
    starts, places = np.arange(count)[:, None], np.arange(count)
    lengths = np.unique(np.geomspace(1, count, 14).round().astype(int)).tolist()
    shapes: list[tuple[Shape, int]] = [("slow" if n > _LONGEST_STEP else "step", n) for n in lengths]
    shapes += [("episode", n) for n in sorted({*lengths, *range(1, 8)}) if 2 * n < count]
    for shape, length in shapes:
        if shape == "episode":  # [starts, periods]: how far the change has come
            progress = ((places >= starts) & (places < starts + length)).astype(float)[: count - length]
        else:
            progress = np.clip((places - starts + 1) / length, 0, 1)
        share, final = _fitted(hits, sizes, progress)
        fitted = share + (final - share) * progress
        likelihoods = (
            np.log(fitted) @ hits
            + np.log1p(-fitted) @ (sizes - hits)
            - _EXTRA_PARAMETER * ((shape, length) != ("step", 1))
        )
        likelihoods[0] -= np.inf if shape == "step" else 0
        if likelihoods[start := int(likelihoods.argmax())] > best[0]:
            end = start + length if shape == "episode" else count
            best = (
                likelihoods[start],
                ChangePointFit(shape, start, end, float(share[start, 0]), float(fitted[start, end - 1])),
            )
    return best[1]


def _fitted(hits: Array, sizes: Array, progress: Array) -> tuple[Array, Array]:
    """The share before and after, each [starts, 1], by expectation-maximisation: an image follows either."""
    shares = np.full((2, len(progress), 1), (hits.sum() + 0.5) / (sizes.sum() + 1))
    weights = np.array([1 - progress, progress])
    for _ in range(1 if np.isin(progress, (0, 1)).all() else 20):
        shown, lacking = weights * shares, weights * (1 - shares)
        ones, zeros = shown / shown.sum(0) @ hits, lacking / lacking.sum(0) @ (sizes - hits)
        shares = ((ones + 0.01) / (ones + zeros + 0.02))[..., None]
    return shares[0], shares[1]
