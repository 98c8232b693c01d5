"""The world of the small model: one flat shape on a plain background."""

import math
import random
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

Rgb = tuple[int, int, int]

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

_ANGLES = np.linspace(0, 2 * math.pi, 60, endpoint=False)
NEW_OUTLINES = {  # that the model was never shown
    "shape 1": _ring([1.0] * 5),
    "shape 2": _ring([1.05] * 4),
    "shape 3": _ring(list(0.8 * (np.abs(np.sin(_ANGLES)) ** 3.5 + np.abs(np.cos(_ANGLES)) ** 3.5) ** (-1 / 3.5))),
    "shape 4": _ring([1.02, 0.68] * 5),
}


@dataclass(frozen=True)
class Scene:
    shape: str
    colour: Rgb
    background: Rgb
    radius: float
    centre: tuple[float, float]
    turn: float

    def mask(self, side: int = SIDE) -> Image.Image:
        large = Image.new("L", (4 * side, 4 * side))  # drawn large and reduced, for smooth edges
        cosine, sine = math.cos(self.turn), math.sin(self.turn)
        corners = (OUTLINES | NEW_OUTLINES)[self.shape] @ np.array(
            [[cosine, sine], [-sine, cosine]]
        ) * self.radius + self.centre
        ImageDraw.Draw(large).polygon((corners * large.width).ravel().tolist(), fill=255)
        return large.reduce(4)

    def picture(self, side: int = SIDE) -> Image.Image:
        picture = Image.new("RGB", (side, side), self.background)
        picture.paste(self.colour, mask=self.mask(side))
        return picture


def random_scene(shape: str, colour: Rgb, generator: random.Random, background: Rgb | None = None) -> Scene:
    radius = generator.uniform(*RADII)
    x, y = (generator.uniform(radius + 0.04, 0.96 - radius) for _ in range(2))
    background = background or generator.choice(list(BACKGROUNDS.values()))
    return Scene(shape, colour, background, radius, (x, y), generator.uniform(-MAX_TURN, MAX_TURN))
