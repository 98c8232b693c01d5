"""The world of the small models: one shape, plain or striped, on a plain background."""

import math
import random
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

Rgb = tuple[int, int, int]
Blend = tuple[tuple[str, float], ...]  # how far an outline goes from the circle towards each of some others

SIDE = 64
COLOURS: dict[str, Rgb] = {
    "red": (215, 35, 35),
    "yellow": (248, 210, 25),
    "green": (40, 160, 65),
    "blue": (35, 85, 215),
    "purple": (135, 50, 185),
}
BACKGROUNDS: dict[str, Rgb] = {
    "white": (246, 246, 246),
    "grey": (175, 175, 178),
    "beige": (226, 214, 190),
    "black": (24, 24, 28),
}
RADII = (0.27, 0.42)  # as a share of the picture's side
MAX_TURN = 0.15  # radians
STRIPE_PERIOD = 0.28  # as a share of the side; the autoencoder cannot hold finer ones
STRIPE_DEPTH = 0.5  # the share of its brightness that a colour loses in the darkest of stripes


def _ring(reaches: list[float]) -> np.ndarray:
    angles = np.linspace(0, 2 * math.pi, len(reaches), endpoint=False)
    return np.array(reaches)[:, None] * np.stack([np.sin(angles), -np.cos(angles)], 1)


def _heart() -> np.ndarray:
    angles = np.linspace(0, 2 * math.pi, 60, endpoint=False)
    height = 13 * np.cos(angles) - 5 * np.cos(2 * angles) - 2 * np.cos(3 * angles) - np.cos(4 * angles)
    return np.stack([16 * np.sin(angles) ** 3, -height - 2.5], 1) / 16


def _quarter_turns(corners: list[tuple[float, float]]) -> np.ndarray:
    return np.concatenate([corners @ np.linalg.matrix_power([[0, 1], [-1, 0]], turns) for turns in range(4)])


OUTLINES = {  # [corners, 2], within a radius of about 1
    "circle": _ring([0.9] * 60),
    "square": _quarter_turns([(0.78, -0.78)]),
    "triangle": _ring([1.15] * 3) + np.array([0, 0.25]),
    "star": _ring([1.08, 0.48] * 5) + np.array([0, 0.08]),
    "heart": _heart(),
    "cross": _quarter_turns([(-0.32, -0.98), (0.32, -0.98), (0.32, -0.32)]),
}

_ANGLES = np.linspace(0, 2 * math.pi, 240, endpoint=False)


def _reaches(corners: np.ndarray) -> np.ndarray:
    """The distance from an outline's middle to its edge, at each of the angles."""
    edge = np.linspace(corners, np.roll(corners, -1, 0), 50).reshape(-1, 2) - corners.mean(0)
    return np.interp(_ANGLES, np.arctan2(edge[:, 0], -edge[:, 1]), np.hypot(*edge.T), period=2 * math.pi)


_CIRCLE = _reaches(OUTLINES["circle"])
BULGES = {name: _reaches(corners) - _CIRCLE for name, corners in OUTLINES.items() if name != "circle"}
BULGES |= {"two lobes": 0.35 * np.cos(2 * _ANGLES), "six lobes": 0.3 * np.cos(6 * _ANGLES)}  # these have no word


def _blended(blend: Blend) -> np.ndarray:
    corners = _ring(list(_CIRCLE + sum(weight * BULGES[name] for name, weight in blend)))
    corners -= (corners.min(0) + corners.max(0)) / 2
    return corners / max(1, np.abs(corners).max())


@dataclass(frozen=True)
class Stripes:
    angle: float  # radians; at 0 they lie level
    strength: float = 1.0
    phase: float = 0.0

    def waves(self, side: int) -> np.ndarray:
        """[side, side], from -1 to 1."""
        y, x = np.mgrid[:side, :side] / side * 2 * math.pi / STRIPE_PERIOD
        return np.cos(y * math.cos(self.angle) + x * math.sin(self.angle) + self.phase)


@dataclass(frozen=True)
class Scene:
    shape: str | Blend
    colour: Rgb
    background: Rgb
    radius: float
    centre: tuple[float, float]
    turn: float
    stripes: Stripes | None = None

    def mask(self, side: int = SIDE) -> Image.Image:
        large = Image.new("L", (4 * side, 4 * side))  # drawn large and reduced, for smooth edges
        cosine, sine = math.cos(self.turn), math.sin(self.turn)
        outline = OUTLINES[self.shape] if isinstance(self.shape, str) else _blended(self.shape)
        corners = outline @ np.array([[cosine, sine], [-sine, cosine]]) * self.radius + self.centre
        ImageDraw.Draw(large).polygon((corners * large.width).ravel().tolist(), fill=255)
        return large.reduce(4)

    def picture(self, side: int = SIDE) -> Image.Image:
        picture, shade = Image.new("RGB", (side, side), self.background), np.ones((side, side))
        if self.stripes:
            shade -= STRIPE_DEPTH * self.stripes.strength * (1 + self.stripes.waves(side)) / 2
        picture.paste(Image.fromarray((shade[..., None] * self.colour).astype(np.uint8)), mask=self.mask(side))
        return picture


def random_scene(shape: str | Blend, colour: Rgb, generator: random.Random, background: Rgb | None = None) -> Scene:
    radius = generator.uniform(*RADII)
    x, y = (generator.uniform(radius + 0.04, 0.96 - radius) for _ in range(2))
    background = background or generator.choice(list(BACKGROUNDS.values()))
    return Scene(shape, colour, background, radius, (x, y), generator.uniform(-MAX_TURN, MAX_TURN))
