"""The images that the search and the tests see, and which of them are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from discod.arrays import Array, Indices, unit
from discod.encoders.cache import Cache
from discod.inputs.decode import decode
from discod.inputs.embedded import EmbeddedSet, Picture

SAMPLE_SIZE = 2000
_LEAST_COSINE = 0.85
# Embeddings alone cannot tell a saved-again copy from another shot of the same thing, so pixels get a say.
_MOST_JOINT_DISTANCE = 0.002  # (1 - the embeddings' cosine) * (1 - the thumbnails' correlation)
_LEAST_DISTANCE = 0.02  # or a model that sees all images as alike would overrule the pixels
_COSINE_WITHOUT_PIXELS = 0.985
_THUMBNAIL = (12, 12)


@dataclass(frozen=True)
class Sample:
    positions: Indices  # in the set
    embeddings: Array
    near_copies: int  # left out


@dataclass(frozen=True)
class Samples:
    sets: list[Sample]
    units: list[Indices] | None  # a number for each sampled image's unit, the same in every set

    @property
    def embeddings(self) -> list[Array]:
        return [sample.embeddings for sample in self.sets]


def draw_samples(sets: Sequence[EmbeddedSet], generator: np.random.Generator) -> Samples:
    samples = [draw_sample(images, generator) for images in sets]
    return Samples(samples, _unit_numbers(sets, samples))


def draw_sample(images: EmbeddedSet, generator: np.random.Generator) -> Sample:
    """Different-looking images, each once, in an order that owes nothing to file names."""
    if images.pictures:
        different = np.unique(np.array([picture.sha256 for picture in images.pictures], "S"), return_index=True)[1]
    else:
        different = np.arange(len(images.embeddings))
    positions = generator.permutation(different)[:SAMPLE_SIZE]
    embeddings = unit(images.embeddings[positions].astype(np.float32))
    cosines = np.tril(embeddings @ embeddings.T, -1)
    if images.pictures:
        is_close = cosines >= _LEAST_COSINE
        wanted = np.flatnonzero(is_close.any(0) | is_close.any(1))
        looks = np.zeros((len(positions), 3 * _THUMBNAIL[0] * _THUMBNAIL[1]), np.float32)
        for row, look in zip(wanted, _looks([images.pictures[n] for n in positions[wanted]]), strict=True):
            looks[row] = unit(look - look.mean())
        is_copy = is_close & (np.maximum(1 - cosines, _LEAST_DISTANCE) * (1 - looks @ looks.T) <= _MOST_JOINT_DISTANCE)
    else:
        is_copy = cosines >= _COSINE_WITHOUT_PIXELS
    kept = np.ones(len(positions), bool)
    for row in np.flatnonzero(is_copy.any(1)):  # only a kept image has copies, so slow changes do not chain
        kept[row] = not (is_copy[row] & kept).any()
    return Sample(positions[kept], embeddings[kept], int((~kept).sum()))


def _looks(pictures: Sequence[Picture]) -> list[Array]:
    cache = Cache("thumbnails/1")
    known = cache.get([picture.sha256 for picture in pictures])
    new = {
        picture.sha256: decode(picture.source, at_least=48).resize(_THUMBNAIL, Image.Resampling.BOX).tobytes()
        for picture in pictures
        if picture.sha256 not in known
    }
    cache.put(new)
    known |= new
    return [np.frombuffer(known[picture.sha256], np.uint8).astype(np.float32) for picture in pictures]


def _unit_numbers(sets: Sequence[EmbeddedSet], samples: Sequence[Sample]) -> list[Indices] | None:
    names = [
        [images.units[position] for position in sample.positions]
        for images, sample in zip(sets, samples, strict=True)
        if images.units is not None
    ]
    if not names:
        return None
    numbers = np.unique(np.concatenate(names), return_inverse=True)[1]
    return np.split(numbers, np.cumsum(list(map(len, names)))[:-1])
