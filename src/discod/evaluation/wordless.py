"""Concepts that the small models have no word for, on which only stage 2 can succeed."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from PIL import Image

from discod.diffusion.denoising_loss import LossTerm
from discod.diffusion.model import DiffusionModel
from discod.diffusion.prompts import fill, photo_of
from discod.diffusion.residuals import JointTrainer
from discod.diffusion.sampling import sample
from discod.evaluation.checker import read_picture, read_stripes
from discod.evaluation.scenes import COLOURS, OUTLINES, Blend, Rgb, Stripes, random_scene
from discod.evaluation.worlds import CATEGORY, COLOUR, DrawnPair, Seen, World
from discod.settings import RefineSettings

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
# No training picture of models/families has these shapes or these angles of stripes, or any close to them.
SHAPES: dict[str, Blend] = {
    "shape 1": (("triangle", -0.8),),
    "shape 2": (("square", -1.6),),
    "shape 3": (("star", -0.9),),
    "shape 4": (("two lobes", 0.7),),
    "shape 5": (("two lobes", -0.7),),
    "shape 6": (("six lobes", 0.8),),
}
TEXTURES = {f"texture {number}": number * math.pi / 4 for number in (1, 2, 3)}
KINDS = dict.fromkeys(TINTS, "colour") | dict.fromkeys(SHAPES, "shape") | dict.fromkeys(TEXTURES, "texture")
# Each is half of the way to the nearest word.
MAX_COLOUR_ERROR, MAX_ANGLE_ERROR, MIN_STRENGTH = 30, math.pi / 8, 0.5


def wordless_world() -> World:
    return World("wordless", (list(COLOURS), list(OUTLINES)), _read, _make)


def wordless_pairs(count: int, seed: int) -> list[DrawnPair]:
    """Each has one concept with no word, in turn as the shared concept and as the first set's."""
    generator = random.Random(seed)
    pools = [cycle(generator.sample(list(names), len(names))) for names in (TINTS, SHAPES, TEXTURES)]
    pairs = []
    for number, pool in zip(range(count), cycle([0, 1, 2]), strict=False):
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


def freely_inverted(model: DiffusionModel, concept: str, seed: int = 0, count: int = 12) -> float:
    """How often a concept is drawn after plain textual inversion of one set, from a word that says nothing.

    A model that fails this cannot draw the concept at all, so it cannot tell methods apart.
    """
    generator, attribute = random.Random(seed), CATEGORY if concept in SHAPES else COLOUR
    others = generator.choices(list(COLOURS if attribute == CATEGORY else OUTLINES), k=count)
    pictures = [
        _make(*((other, concept) if attribute == CATEGORY else (concept, other)), generator) for other in others
    ]
    settings = RefineSettings(steps=100, learning_rate=4e-3, batch=4)
    start = {"a": model.text.word_vectors("object")}
    trainer = JointTrainer(model, start, [LossTerm(model.to_latents(pictures), ("a",))], settings, seed)
    while not trainer.is_finished:
        trainer.step()
    drawn = model.to_pictures(sample(model, [fill(photo_of("a"), trainer.result())], range(count)))
    return float(np.mean([seen[attribute] == concept for seen in _read(drawn)]))


def _make(paint: str, shape: str, generator: random.Random) -> Image.Image:
    """A texture comes in any colour."""
    colour = (COLOURS | TINTS).get(paint) or generator.choice(list(COLOURS.values()))
    stripes = Stripes(TEXTURES[paint], phase=generator.uniform(0, math.tau)) if paint in TEXTURES else None
    return replace(random_scene(SHAPES.get(shape, shape), colour, generator), stripes=stripes).picture()


def _read(pictures: Sequence[Image.Image]) -> list[Seen]:
    def seen(picture: Image.Image) -> Seen:
        reading = read_picture(picture, tuple(SHAPES.items()))
        if reading.rgb is None:
            return None, None
        if (stripes := read_stripes(picture, reading.mask)) and stripes.strength > MIN_STRENGTH:
            near = [name for name, angle in TEXTURES.items() if abs(angle - stripes.angle) < MAX_ANGLE_ERROR]
        else:
            errors = {name: np.linalg.norm(np.subtract(reading.rgb, rgb)) for name, rgb in TINTS.items()}
            near = sorted((name for name in TINTS if errors[name] < MAX_COLOUR_ERROR), key=errors.__getitem__)
        return near[0] if near else reading.colour, reading.shape

    return list(map(seen, pictures))
