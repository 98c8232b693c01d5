"""The images as dots on a plane, for the report and the app."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices, Mask

WIDTH, HEIGHT, _MARGIN = 600, 300, 12
_MAX_DOTS = 1200


@dataclass(frozen=True)
class Dot:
    x: int
    y: int
    set: int
    position: int
    is_lit: bool


def dots_of(places: Sequence[Array], lit: Sequence[Mask]) -> list[Dot]:
    """From [images, 2] for each set. Lit dots come last, to lie on top."""
    if not places:
        return []
    every = np.concatenate(places)
    low, scale = every.min(0), np.array([WIDTH - 2 * _MARGIN, HEIGHT - 2 * _MARGIN]) / (np.ptp(every, axis=0) + 1e-9)
    dots = []
    for number, (rows, is_lit) in enumerate(zip(places, lit, strict=True)):
        for position in {*_thinned(np.arange(len(rows)), len(places)), *_thinned(np.flatnonzero(is_lit), len(places))}:
            x, y = ((rows[position] - low) * scale + _MARGIN).round().astype(int).tolist()
            dots.append(Dot(x, y, number, position, bool(is_lit[position])))
    return sorted(dots, key=lambda dot: (dot.is_lit, dot.position))


def _thinned(positions: Indices, sets: int) -> list[int]:
    """An even sample of a large set. The lit ones are sampled apart, so that a few among thousands all show."""
    return positions[:: max(1, -(-len(positions) * sets // _MAX_DOTS))].tolist()
