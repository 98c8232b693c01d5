"""`locate`: where in a photo a concept is, from the encoder alone."""

from PIL import Image
from scipy.ndimage import gaussian_filter

from discod import options
from discod.arrays import Array
from discod.encoders.pretrained import PretrainedEncoder, open_encoder
from discod.errors import DiscodError
from discod.inputs.images.photo import free_image_file, read_photo, write_strip
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.options import Location
from discod.results.heat_map import enlarged, overlay
from discod.settings import DEFAULT_MODEL
from discod.vocabulary.phrasebook import load_phrasebook

_SMOOTHING = 0.7  # in patches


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
    """Return probabilities [height, width] over the upright photo. The highest is about that of `find` for the photo.

    Args:
        output: Also write the photo under its heat map to this image file.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    target = None if output is None else free_image_file(output, overwrite, photo)
    picture, _ = read_photo(photo, side=None)
    heat = enlarged(_heat_map(picture, text, open_encoder(encoder, device, precision)), picture.size)
    if target:
        write_strip(target, [overlay(picture, heat)])
    return heat


def _heat_map(picture: Image.Image, text: str, encoder: PretrainedEncoder) -> Array:
    """Return a probability for each patch."""
    namer = Namer.of(load_phrasebook(encoder), calibration_for(encoder.record)[0])
    presence, (idea,) = namer.presence, namer.book.ideas([text])
    if idea.is_negated:
        raise DiscodError(f"What a photo lacks is nowhere in it: locate the thing itself, and not {text!r}.")
    # Squeezed to a square first, or CLIP would crop the picture's ends away.
    whole, patches = encoder.embed_with_patches([picture.resize((encoder.input_size,) * 2, Image.Resampling.BICUBIC)])
    directions, model = presence.directions_of(idea), presence.region_model
    logits = presence.logits(whole, [idea], model.compress(patches) if model else None)[0]
    cosines = model.centred(patches[0]) @ (directions @ model.basis).T if model else patches[0] @ directions.T
    smooth = gaussian_filter(cosines.max(2), _SMOOTHING)
    return presence.heat(logits, smooth.reshape(1, -1)).reshape(smooth.shape)
