"""An encoder by name. Its weights are loaded only when something is not in the cache."""

import os
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from PIL import Image

from discod.arrays import Array
from discod.encoders.encoder_files import EncoderFiles, find_encoder_files
from discod.errors import short_of_memory
from discod.settings import DEFAULT_MODEL, Model

if TYPE_CHECKING:
    from discod.encoders.siglip_int8 import Int8Siglip
    from discod.encoders.transformers_model import TransformersModel

_WITH_LESS_MEMORY = "--precision float16, a smaller --encoder, or --device cpu"
_CPU_BATCH, _GPU_BATCH = 8, 64


class PretrainedEncoder:
    """An `Encoder`. Its `transformers_model` is a `TokenEncoder`."""

    def __init__(self, files: EncoderFiles, device: str, precision: str) -> None:
        self.files, self.device, self.precision = files, device, precision
        self.fingerprint, self.input_size = files.fingerprint, files.input_size
        self.batch_size = _CPU_BATCH if device.partition(":")[0] == "cpu" else _GPU_BATCH
        self.record = Model(files.name, files.revision, files.fingerprint, precision)

    @short_of_memory(_WITH_LESS_MEMORY)
    def embed_images(self, pictures: Sequence[Image.Image]) -> Array:
        return self.network.embed_pixels(self.network.pixels(pictures))

    def embed_patches(self, picture: Image.Image) -> Array:
        """Return unit vectors [rows, columns, width] that cover the whole picture."""
        # Squeezed to a square first, or CLIP would crop the picture's ends away.
        return self.embed_with_patches([picture.resize((self.input_size,) * 2, Image.Resampling.BICUBIC)])[1][0]

    @short_of_memory(_WITH_LESS_MEMORY)
    def embed_with_patches(self, pictures: Sequence[Image.Image]) -> tuple[Array, Array]:
        """Unit vectors of the pictures, and of the part that the model sees: [pictures, rows, columns, width]."""
        return self.network.embed_with_patches(pictures)

    @property
    def has_patches(self) -> bool:
        return not (self.sees_centre_only and self.precision == "int8")

    @property
    def sees_centre_only(self) -> bool:
        """CLIP crops a picture to a square, where SigLIP squeezes it."""
        return self.files.family == "clip"

    @short_of_memory(_WITH_LESS_MEMORY)
    def embed_texts(self, texts: Sequence[str]) -> Array:
        return self.network.embed_texts(texts)

    @cached_property
    def network(self) -> "Int8Siglip | TransformersModel":
        from discod.encoders.siglip_int8 import Int8Siglip

        is_usual = self.precision == "int8" and self.files.name == DEFAULT_MODEL
        return Int8Siglip(self.files) if is_usual else self.transformers_model

    @cached_property
    def transformers_model(self) -> "TransformersModel":
        from discod.encoders.hardware import choose_device
        from discod.encoders.transformers_model import TransformersModel

        return TransformersModel(self.files, choose_device(self.device), self.precision)


# A program that compares many pairs loads its model once.
_recent_encoder = lru_cache(maxsize=2)(PretrainedEncoder)


def open_encoder(
    name: str | os.PathLike[str] = DEFAULT_MODEL, device: str = "auto", precision: str = "auto"
) -> PretrainedEncoder:
    from discod.encoders.hardware import choose_device, choose_precision  # torch takes seconds to import

    files, chosen = find_encoder_files(name), choose_device(device)
    return _recent_encoder(
        files, str(chosen), choose_precision(precision, chosen, int8_is_proven=name == DEFAULT_MODEL)
    )
