"""The backbone: a small vision model that `inspect` shows every image, for copies, outliers and wrong labels."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from discod.arrays import Array
from discod.encoders.model_files import failing_by_name, fingerprint, snapshot
from discod.errors import short_of_memory
from discod.settings import Model

if TYPE_CHECKING:
    from discod.encoders.dinov2 import Dinov2

BACKBONE, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"  # Apache-2.0
SIDE = 84  # pixels, which make 6 by 6 patches
_CPU_BATCH, _GPU_BATCH = 16, 256


class Backbone:
    """An `ImageEncoder`. Its weights are loaded only when something is not in the cache."""

    def __init__(self, weights: Path, device: str, precision: str) -> None:
        self.weights, self.device, self.precision = weights, device, precision
        self.fingerprint, self.input_size = f"{fingerprint([weights])}-{SIDE}", SIDE
        self.batch_size = _CPU_BATCH if device == "cpu" else _GPU_BATCH
        self.record = Model(BACKBONE, REVISION, self.fingerprint, precision)

    @short_of_memory("--device cpu")
    def embed_images(self, pictures: Sequence[Image.Image]) -> Array:
        squares = (picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC) for picture in pictures)
        return self.network.embed(np.stack([np.asarray(square) for square in squares]))

    @cached_property
    def network(self) -> "Dinov2":
        from discod.encoders.dinov2 import Dinov2

        with failing_by_name(BACKBONE):
            return Dinov2(self.weights, SIDE, self.device, self.precision)


_recent_backbone = lru_cache(maxsize=2)(Backbone)


def open_backbone(device: str = "auto", precision: str = "auto") -> Backbone:
    from discod.encoders.hardware import choose_device, choose_precision  # torch takes seconds to import

    folder = snapshot(BACKBONE, ["config.json"], lambda _: {"weights": ["model.safetensors"]}, REVISION)
    chosen = choose_device(device)
    return _recent_backbone(folder / "model.safetensors", str(chosen), choose_precision(precision, chosen, True))
