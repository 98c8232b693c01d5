"""The images that the search and the tests see, and which of them are not independent."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from discod.arrays import Array, Indices, unit
from discod.curation.near_copies import find_copies
from discod.curation.pixel_statistics import is_blank, levels_of
from discod.curation.related import is_one_scene, related_groups
from discod.encoders.embed import with_thumbnails
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.stats.design import Design
from discod.stats.permutation import can_reach_alpha

SAMPLE_SIZE = 2000
_ONLY_THESE = "The test shows whether these images differ, and not whether other scenes or other days would."


@dataclass(frozen=True)
class Sample:
    positions: Indices  # in the set
    embeddings: Array
    set_levels: Array  # [all images of the set, statistics]; no statistics unless every set's pixels were measured
    key: int  # drawn from the seed and the set's content

    @property
    def levels(self) -> Array:
        return self.set_levels[self.positions]


@dataclass(frozen=True)
class Samples:
    sets: list[Sample]
    units: list[Indices] | None  # a number for each sampled image's unit, the same in every set
    notes: list[str] = field(default_factory=list)
    copies: list[Indices] | None = None  # a number for each sampled image, the same for near copies in any set
    related: str = "auto"

    @property
    def keys(self) -> list[int]:
        return [sample.key for sample in self.sets]

    @property
    def order(self) -> Indices:
        """Of the sets, by their content, so that swapping them changes no result."""
        return np.argsort(self.keys, kind="stable")

    def units_of_all(self, sets: Sequence[EmbeddedSet]) -> Indices:
        """Return a unit for every image of the sets, end to end. An image outside the samples is known by its bytes."""
        names: list[str] = []
        for position, (images, sample) in enumerate(zip(sets, self.sets, strict=True)):
            rows = np.arange(len(images.embeddings))
            if self.related == "folders":
                names += _folders(images, rows)
            elif images.units is not None:
                names += map(str, images.units)
            else:
                files = images.hashes or rows.tolist()
                found = self.units[position].tolist() if self.units else range(len(sample.positions))
                of_file = {files[row]: f"unit {unit}" for row, unit in zip(sample.positions, found, strict=True)}
                keys = np.where(is_blank(sample.set_levels), rows, [of_file.get(file, file) for file in files])
                names += (f"{position}\n{key}" for key in keys)
        return np.unique(names, return_inverse=True)[1]

    def largest_repeat(self, position: int, images: EmbeddedSet) -> int:
        """Return how many of a set's images repeat its commonest picture, as a frozen camera's do. Blanks do not."""
        sample = self.sets[position]
        if self.copies is None or not images.pictures:
            return 0
        files = Counter(compress(images.hashes, ~is_blank(sample.set_levels)))
        # How many images each sampled file stands for: its exact copies, and its share of those that were not sampled.
        weights = np.array([files[images.pictures[n].sha256] for n in sample.positions])
        groups = np.unique(self.copies[position], return_inverse=True)[1]
        scale = np.where(np.bincount(groups) > 1, max(len(files) / len(weights), 1), 1)
        return int(max(1, *files.values(), *(np.bincount(groups, weights) * scale))) - 1

    @property
    def embeddings(self) -> list[Array]:
        return [sample.embeddings for sample in self.sets]


def draw_samples(sets: Sequence[EmbeddedSet], related: str, seed: int) -> Samples:
    samples = [_draw(images, levels, seed) for images, levels in zip(sets, levels_of(sets), strict=True)]
    positions = [sample.positions for sample in samples]
    sampled = [with_thumbnails(images.only(rows)) for images, rows in zip(sets, positions, strict=True)]
    copies = _copies(sampled)
    if any(images.units is not None for images in sets) and related != "folders":
        found = Samples(samples, _numbered(list(map(_given_units, sets, samples))))
    elif related == "folders":
        found = Samples(samples, _numbered([_folders(*pair) for pair in zip(sets, positions, strict=True)]))
    else:
        found = Samples(samples, None) if related == "off" else _with_found_units(sampled, samples, copies)
    return replace(found, copies=copies, related=related)


def _copies(sampled: Sequence[EmbeddedSet]) -> list[Indices]:
    sizes = [len(images.embeddings) for images in sampled]
    thumbnails = [images.thumbnails for images in sampled if images.thumbnails is not None]
    hashes = [sha256 for images in sampled if images.thumbnails is not None for sha256 in images.hashes]
    groups, has_pixels = np.arange(sum(sizes)), np.repeat([images.thumbnails is not None for images in sampled], sizes)
    if thumbnails:
        groups[has_pixels] = groups[has_pixels][find_copies(np.concatenate(thumbnails), hashes).groups]
    return np.split(groups, np.cumsum(sizes)[:-1])


def _draw(images: EmbeddedSet, levels: Array, seed: int) -> Sample:
    """Each different file once, in an order that owes nothing to file names."""
    different = np.arange(len(images.embeddings))
    if images.pictures:
        hashes = np.array([picture.sha256 for picture in images.pictures], "S")
        order = np.argsort(hashes, kind="stable")
        is_first = np.append(True, hashes[order][1:] != hashes[order][:-1])
        different = order[is_first | is_blank(levels)[order]]
    content = min(images.hashes).encode() if images.pictures else np.signbit(images.embeddings[:8]).tobytes()
    positions = np.random.default_rng(key := zlib.crc32(content + str(seed).encode())).permutation(different)[
        :SAMPLE_SIZE
    ]
    return Sample(positions, unit(images.embeddings[positions].astype(np.float32)), levels, key)


def _given_units(images: EmbeddedSet, sample: Sample) -> list[str]:
    units = images.units
    return [f"{images.name}\n{position}" if units is None else units[position] for position in sample.positions]


def _folders(images: EmbeddedSet, positions: Indices) -> list[str]:
    sources = [picture.source for picture in images.pictures]
    folders = [str(source.parent) for source in sources if isinstance(source, Path)]
    if len(folders) < len(images.embeddings) or len(set(folders)) < 2:
        raise DiscodError(f"--related folders needs images in several subfolders, and {images.name} has none.")
    return [folders[position] for position in positions]


def _with_found_units(sets: Sequence[EmbeddedSet], samples: list[Sample], copies: list[Indices]) -> Samples:
    """`sets` hold the sampled images alone."""
    groups, notes, scenes = [], [], []
    for images, sample, of_set in zip(sets, samples, copies, strict=True):
        alone = np.arange(len(sample.positions))
        found = related_groups(replace(images, embeddings=sample.embeddings), of_set)
        found = np.where(is_blank(sample.levels), len(alone) + alone, found)
        sizes = np.bincount(found)
        if sizes.max() > max(len(found) / 2, 2) or is_one_scene(sample.embeddings, images.pixels):
            scenes.append(images.name)
        elif sizes.max() > 1:
            notes.append(
                f"{sizes[sizes > 1].sum()} images of {images.name} look like near copies or frames of a clip. "
                f"The tests count them as {np.sum(sizes > 1)}."
            )
        groups.append(alone if scenes[-1:] == [images.name] else found)
    units: list[Indices] | None = _numbered([[f"{n} {group}" for group in found] for n, found in enumerate(groups)])
    sizes = np.array([len(found) for found in groups])
    if notes and not can_reach_alpha(Design.of(sizes.tolist(), units)) and can_reach_alpha(Design.of(sizes.tolist())):
        return Samples(samples, None, [f"The sets hold only a few different scenes. {_ONLY_THESE}"])
    if scenes:
        which = (
            "Each set is"
            if len(scenes) == len(sets)
            else f"{' and '.join(scenes)} {'are each' if scenes[1:] else 'is'}"
        )
        return Samples(samples, units if notes else None, [f"{which} one scene, or nearly. {_ONLY_THESE}", *notes])
    return Samples(samples, units if notes else None, notes)


def _numbered(names: Sequence[Sequence[str]]) -> list[Indices]:
    numbers = np.unique(np.concatenate(names), return_inverse=True)[1]
    return np.split(numbers, np.cumsum(list(map(len, names)))[:-1])
