"""Compact embeddings of a picture's regions, which the cache keeps beside the whole one. See docs/method.md."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors

from discod.arrays import Array, unit
from discod.inputs.embedded import GRID, Regions

SHIPPED = Path(__file__).parent / "data"


@dataclass(frozen=True, eq=False)
class RegionModel:
    """What one encoder's regions need, as benchmarks/fit_presence.py fits it."""

    mean: Array  # [width]: the mean region, which is near every word
    basis: Array  # [width, directions]: the phrases' principal directions
    steps: Array  # [directions]: what one level of a stored byte stands for
    commonness: Array  # [width]: a word's cosine with it predicts the word's best region in an everyday photo
    weights: dict[str, float]  # of the presence classifier, by feature
    version: str = ""  # regions of another version cannot be read with this model

    def centred(self, patches: Array) -> Array:
        """Return [..., directions] for [..., width]."""
        return unit(patches - self.mean) @ self.basis

    def compress(self, patches: Array) -> Regions:
        """Return [pictures, regions, directions] for [pictures, rows, columns, width]."""
        # One picture at a time, since a product rounds differently with the number of rows.
        levels = np.stack([self.centred(regions) for regions in pooled(patches)]) / self.steps
        return levels.round().clip(-127, 127).astype(np.int8)

    def cosines(self, regions: Regions, directions: Array) -> Array:
        """Return [pictures, regions, words] for the words' unit directions."""
        scaled = (directions @ self.basis * self.steps).astype(np.float32)
        flat = regions.reshape(-1, regions.shape[-1]).astype(np.float32) @ scaled.T
        return flat.reshape(*regions.shape[:2], -1)


def pooled(patches: Array) -> Array:
    """Return [pictures, regions, width]: the mean of each square of patches, row by row."""
    count, side, _, width = patches.shape
    squares = patches.reshape(count, GRID, side // GRID, GRID, side // GRID, width)
    return squares.mean((2, 4), dtype=np.float32).reshape(count, GRID * GRID, width)


def model_file(fingerprint: str) -> Path:
    return SHIPPED / f"{fingerprint[:16]}.safetensors"


@cache
def region_model(fingerprint: str) -> RegionModel | None:
    """Return the encoder's model of regions, or None if its images are judged by their whole embeddings alone."""
    if not (path := model_file(fingerprint)).is_file():
        return None
    with safetensors.safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name).astype(np.float32) for name in ("mean", "basis", "steps", "commonness")}
        about = json.loads(file.metadata()["discod"])
    return RegionModel(**arrays, weights=about["weights"], version=about["version"])
