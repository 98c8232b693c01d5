"""How well a score tells one set from the others."""

from collections.abc import Sequence

import numpy as np

from discod.arrays import Array


def separation(inside: Array, others: Array) -> float:
    """AUC: the probability that an image of the set scores above an image of the others, with ties as half."""
    ranked = np.sort(others)
    beaten = np.searchsorted(ranked, inside, "left") + np.searchsorted(ranked, inside, "right")
    return float(beaten.mean() / (2 * len(others)))


def set_and_rest(sets: Sequence[np.ndarray], chosen: int) -> tuple[np.ndarray, np.ndarray]:
    return sets[chosen], np.concatenate([rows for position, rows in enumerate(sets) if position != chosen])


def separation_along(direction: Array, sets: Sequence[Array], chosen: int) -> float:
    return separation(*set_and_rest([images @ direction for images in sets], chosen))


def direction_apart(sets: Sequence[Array], chosen: int) -> Array:
    """From the mean of the other sets to the mean of the chosen one."""
    inside, rest = set_and_rest(sets, chosen)
    return inside.mean(0) - rest.mean(0)
