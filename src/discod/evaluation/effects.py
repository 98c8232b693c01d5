"""Faults to plant in photos, each in a range of strengths, with the words that name it rightly (model-labelled)."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Effect = Callable[[Image.Image, float], Image.Image]  # the strength runs from 0 to 1


def _scale(picture: Image.Image) -> float:
    return min(picture.size) / 150


def _pixels(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(values).clip(0, 255).astype(np.uint8))


def _noise(picture: Image.Image, strength: float) -> Image.Image:
    pixels = np.asarray(picture)
    return _pixels(pixels + np.random.default_rng(pixels.sum()).normal(0, 15 + 20 * strength, pixels.shape))


def _compress(picture: Image.Image, strength: float) -> Image.Image:
    picture.save(file := io.BytesIO(), "JPEG", quality=round(20 - 14 * strength))
    return Image.open(file)


def _streak(picture: Image.Image, strength: float) -> Image.Image:
    pixels, length = np.asarray(picture), round((7 + 6 * strength) * _scale(picture))
    padded = np.pad(pixels, ((0, 0), (0, length), (0, 0)), "edge")
    return _pixels(np.mean([padded[:, shift : shift + picture.width] for shift in range(length)], axis=0))


def _letterbox(picture: Image.Image, strength: float) -> Image.Image:
    squeezed = ImageOps.fit(picture, (picture.width, round(picture.height * (0.8 - 0.2 * strength))))
    return ImageOps.pad(squeezed, picture.size)


def _watermark(picture: Image.Image, strength: float) -> Image.Image:
    marked, font = picture.copy(), ImageFont.load_default(picture.width / 6)
    centre = picture.width / 2, picture.height / 2
    ImageDraw.Draw(marked).text(centre, "© SAMPLE", "white", font, "mm", stroke_width=1, stroke_fill="grey")
    return Image.blend(picture, marked, 0.7 + 0.3 * strength)


def _tint(*gains: float) -> Effect:
    return lambda picture, strength: _pixels(np.asarray(picture) * np.array(gains) ** (1 + strength / 2))


TUNING_EFFECTS: dict[str, tuple[Effect, str]] = {
    "blur": (
        lambda picture, strength: picture.filter(ImageFilter.GaussianBlur((1.5 + 2 * strength) * _scale(picture))),
        "blur blurry blurred",
    ),
    "dark": (lambda picture, strength: ImageEnhance.Brightness(picture).enhance(0.4 - 0.2 * strength), "dark"),
    "bright": (
        lambda picture, strength: ImageEnhance.Brightness(picture).enhance(2.2 + strength),
        "overexposed bright",
    ),
    "flat": (lambda picture, strength: ImageEnhance.Contrast(picture).enhance(0.4 - 0.15 * strength), "contrast faded"),
    "grey": (lambda picture, _: picture.convert("L").convert("RGB"), "greyscale monochrome"),
    "warm": (_tint(1.25, 1, 0.7), "orange warm cast"),
    "noise": (_noise, "noise noisy grainy"),
    "compressed": (_compress, "jpeg compression"),
    "small": (lambda picture, strength: ImageOps.scale(picture, 0.5 - 0.2 * strength), "resolution"),
    "letterbox": (_letterbox, "border letterbox"),
    "blank": (lambda picture, strength: Image.new("RGB", picture.size, (round(8 * strength),) * 3), "blank"),
}
HELD_OUT_EFFECTS: dict[str, tuple[Effect, str]] = {
    "streak": (_streak, "blur blurry blurred"),
    "gloom": (lambda picture, strength: _pixels(140 * (np.asarray(picture) / 255) ** (1.6 + strength)), "dark"),
    "haze": (
        lambda picture, strength: Image.blend(picture, Image.new("RGB", picture.size, "silver"), 0.55 + strength / 5),
        "contrast faded fog foggy haze hazy misty",
    ),
    "green": (_tint(0.8, 1.15, 0.8), "green cast"),
    "wide": (lambda picture, _: ImageOps.fit(picture, (picture.width * 2, picture.height)), "wide aspect"),
    "frame": (
        lambda picture, _: ImageOps.expand(picture, picture.width // 9, "white").resize(picture.size),
        "border frame",
    ),
    "watermark": (_watermark, "watermark text"),
}
