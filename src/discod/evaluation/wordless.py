"""Concepts that the small model has no word for, on which only stage 2 can succeed."""

import random
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from PIL import Image

from discod.evaluation.checker import read_picture
from discod.evaluation.scenes import COLOURS, NEW_OUTLINES, OUTLINES, Rgb, random_scene
from discod.evaluation.worlds import CATEGORY, COLOUR, DrawnPair, Seen, World

# Each is 60 or more in RGB from every colour that the model has a word for.
TINTS: dict[str, Rgb] = {
    "colour 1": (95, 115, 161),
    "colour 2": (171, 219, 109),
    "colour 3": (164, 103, 140),
    "colour 4": (142, 58, 112),
    "colour 5": (80, 192, 115),
    "colour 6": (124, 166, 91),
    "colour 7": (28, 145, 225),
    "colour 8": (207, 75, 107),
    "colour 9": (186, 115, 28),
}
# A shape's top and bottom. The model's autoencoder cannot hold any finer texture: it turns stripes into a blur.
TEXTURES: dict[str, tuple[Rgb, Rgb]] = {
    "texture 1": ((155, 20, 20), (235, 45, 45)),
    "texture 2": ((70, 130, 240), (25, 75, 175)),
}
PAINTS = {name: (rgb, rgb) for name, rgb in (COLOURS | TINTS).items()} | TEXTURES
KINDS = dict.fromkeys(TINTS, "colour") | dict.fromkeys(NEW_OUTLINES, "shape") | dict.fromkeys(TEXTURES, "texture")
MAX_ERROR = 30  # in RGB: half of the way to the nearest word
_ALL_OUTLINES = (*OUTLINES, *NEW_OUTLINES)


def wordless_world() -> World:
    return World("wordless", (list(COLOURS), list(OUTLINES)), _read, _make)


def wordless_pairs(count: int, seed: int) -> list[DrawnPair]:
    """Each has one concept with no word, in turn as the shared concept and as the first set's."""
    generator = random.Random(seed)
    pools = [cycle(generator.sample(list(names), len(names))) for names in (TINTS, NEW_OUTLINES, TEXTURES)]
    pairs = []
    for number, pool in zip(range(count), cycle([0, 1, 2, 0, 1]), strict=False):
        concept, attribute = next(pools[pool]), CATEGORY if pool == 1 else COLOUR
        alike, others = (list(values) for values in ((OUTLINES, COLOURS) if pool == 1 else (COLOURS, OUTLINES)))
        if number % 2 == 0:
            pairs.append(
                DrawnPair(
                    attribute, dict(zip(("shared", "a", "b"), [concept, *generator.sample(others, 2)], strict=True))
                )
            )
        else:
            pairs.append(
                DrawnPair(
                    1 - attribute, {"shared": generator.choice(others), "a": concept, "b": generator.choice(alike)}
                )
            )
    return pairs


def _make(paint: str, shape: str, generator: random.Random) -> Image.Image:
    top, bottom = PAINTS[paint]
    scene = random_scene(shape, bottom, generator)
    picture, mask = scene.picture(), np.array(scene.mask())
    mask[round(scene.centre[1] * len(mask)) :] = 0
    if top != bottom:
        picture.paste(top, mask=Image.fromarray(mask))
    return picture


def _read(pictures: Sequence[Image.Image]) -> list[Seen]:
    def seen(picture: Image.Image) -> Seen:
        reading = read_picture(picture, _ALL_OUTLINES)
        inside = np.asarray(picture, float)[reading.mask]  # row by row
        if len(inside) < 3:
            return None, None
        ends = np.array([np.median(third, axis=0) for third in np.array_split(inside, 3)[::2]])
        errors = {name: np.linalg.norm(ends - PAINTS[name], axis=1).mean() for name in (*TINTS, *TEXTURES)}
        nearest = min(errors, key=errors.__getitem__)
        return nearest if errors[nearest] < MAX_ERROR else reading.colour, reading.shape

    return list(map(seen, pictures))
