"""What the synthetic benchmark draws, how it reads the pictures, and what counts as success."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from PIL import Image

from discod.encoders.protocol import Encoder
from discod.evaluation.checker import read_picture
from discod.evaluation.scenes import COLOURS, OUTLINES

COLOUR, CATEGORY = 0, 1
Seen = tuple[str | None, str | None]  # a picture's colour and category; None where neither name fits
FULL_SIZE = 256  # pixels; a model that draws fewer is one of shapes
MIN_RIGHT = 0.75  # the share of the pictures that must show what was asked for
MIN_VALUES = 3  # of the attribute that a concept must leave free

PAPER_CATEGORIES = [
    *("sedan", "bus", "motorcycle", "ship", "airplane", "truck", "train"),
    *("shirt", "pants", "shoes", "dress", "cap", "chair", "table", "bench"),
]


@dataclass(frozen=True)
class World:
    name: str
    values: tuple[list[str], list[str]]  # colours, categories
    read: Callable[[Sequence[Image.Image]], list[Seen]]
    make: Callable[[str, str, random.Random], Image.Image] | None = None  # for sets that the model cannot draw


@dataclass(frozen=True)
class DrawnPair:
    """The concepts that a pair of sets is drawn from."""

    shares: int  # COLOUR or CATEGORY
    words: dict[str, str]  # the true answer for each placeholder

    def both(self, name: str) -> tuple[str, str]:
        """The colour and the category of a set."""
        shared, distinct = self.words["shared"], self.words[name]
        return (shared, distinct) if self.shares == COLOUR else (distinct, shared)


def shapes_world() -> World:
    def read(pictures: Sequence[Image.Image]) -> list[Seen]:
        return [(reading.colour, reading.shape) for reading in map(read_picture, pictures)]

    return World("shapes", (list(COLOURS), list(OUTLINES)), read)


def paper_world(judge: Encoder) -> World:
    """The paper's colours and categories. People judged its pictures; here a second model names the nearest."""
    known = [(colour, category) for colour in COLOURS for category in PAPER_CATEGORIES]
    captions = judge.embed_texts([f"a photo of a {colour} {category}" for colour, category in known])

    def read(pictures: Sequence[Image.Image]) -> list[Seen]:
        return [known[best] for best in (judge.embed_images(pictures) @ captions.T).argmax(1)]

    return World("paper", (list(COLOURS), PAPER_CATEGORIES), read)


def choose_pairs(world: World, count: int, seed: int) -> list[DrawnPair]:
    """Different pairs that share their colour and their category in turn. A longer list starts with the shorter."""
    generator = np.random.default_rng(seed)
    shuffled = []
    for shares in (COLOUR, CATEGORY):
        every = [
            DrawnPair(shares, {"shared": shared, "a": first, "b": second})
            for shared in world.values[shares]
            for first, second in combinations(world.values[1 - shares], 2)
        ]
        shuffled.append([every[index] for index in generator.permutation(len(every))])
    return [pair for both in zip(*shuffled, strict=False) for pair in both][:count]


def is_discovered(seen: Sequence[Seen], pair: DrawnPair, name: str, world: World) -> bool:
    """Whether pictures of one concept show it and vary in the other attribute.

    If another concept has leaked into this one, the other attribute keeps the values that it has in the sets.
    """
    attribute = pair.shares if name == "shared" else 1 - pair.shares
    leaks = {pair.words[other] for other in (("a", "b") if name == "shared" else ("shared",))}
    right = np.mean([picture[attribute] == pair.words[name] for picture in seen])
    others = [picture[1 - attribute] for picture in seen]
    free = np.mean([value is not None and value not in leaks for value in others])
    free_by_chance = 1 - len(leaks) / len(world.values[1 - attribute])
    return bool(right >= MIN_RIGHT and free > free_by_chance / 2 and len(set(others) - {None}) >= MIN_VALUES)


def is_composed(seen: Sequence[Seen], pair: DrawnPair, name: str) -> bool:
    return bool(np.mean([picture == pair.both(name) for picture in seen]) >= MIN_RIGHT)
