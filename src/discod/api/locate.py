"""`locate`: where in a photo a concept is, from the encoder alone."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from discod import options
from discod.arrays import Array
from discod.encoders.protocol import PatchEncoder
from discod.inputs.images.photo import free_image_file, read_photo, write_strip
from discod.options import Location
from discod.results.heat_map import overlay
from discod.settings import DEFAULT_MODEL
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.table import direction_of

_SMOOTHING = 1.0  # in patches
_FULL_HEAT = 0.08  # a range of cosines


def locate(
    photo: Location | Image.Image,
    text: str,
    *,
    output: Location | None = None,
    overwrite: options.OverwriteFile = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> Array:
    """How well each pixel of the upright photo fits the text: cosines [height, width].

    Args:
        output: Also write the photo under its heat map to this image file.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    target = None if output is None else free_image_file(output, overwrite, photo)
    picture, _ = read_photo(photo, side=None)

    from discod.encoders.pretrained import open_encoder

    model = open_encoder(encoder, device, precision)
    heat = heat_map(picture, direction_of(text, load_vocabulary(model), model), model)
    if target:
        write_strip(target, [with_heat_map(picture, heat)])
    return heat


def heat_map(picture: Image.Image, direction: Array, encoder: PatchEncoder) -> Array:
    coarse = gaussian_filter(encoder.embed_patches(picture) @ direction, _SMOOTHING).astype(np.float32)
    return np.array(Image.fromarray(coarse).resize(picture.size, Image.Resampling.BICUBIC))


def with_heat_map(picture: Image.Image, heat: Array) -> Image.Image:
    return overlay(picture, heat**2 * (heat > 0), _FULL_HEAT**2)
