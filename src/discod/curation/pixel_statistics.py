"""Plain names for what the pixel measures and the file headers show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from discod.arrays import Array, Mask
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.pixels import column


class PixelStatistic(NamedTuple):
    """An image's level of it is (sign * measure - bar) / step. The name is true from 0, and 1 is a visible step."""

    label: str
    measure: str
    sign: int
    bar: float
    step: float
    words: str  # by which --about and --ignore reach it
    is_exact: bool = False  # whether its measure alone decides which images have it


_EXPOSURE, _COLOUR = "lighting exposure brightness", "colour tint cast"
# Where several fit the same images, the first gives the name.
PIXEL_STATISTICS = (
    PixelStatistic("blank", "spread", -1, -2.5, 1.0, "quality empty black", is_exact=True),
    PixelStatistic("borders", "border", 1, 0.03, 0.05, "quality border letterbox frame padding", is_exact=True),
    PixelStatistic("dark", "brightness", -1, -4.75, 0.35, f"{_EXPOSURE} darkness underexposed dim night"),
    PixelStatistic("wide aspect ratio", "aspect", 1, 0.1, 0.2, "aspect ratio shape wide size", is_exact=True),
    PixelStatistic("tall aspect ratio", "aspect", -1, 0.1, 0.2, "aspect ratio shape tall size", is_exact=True),
    PixelStatistic("low resolution", "side", -1, -np.inf, 0.3, "quality resolution size small", is_exact=True),
    PixelStatistic("blurry", "blur", 1, 0.7, 0.45, "quality blur blurred focus sharpness"),
    PixelStatistic(
        "greyscale", "chroma", -1, 5.0, 1.0, f"{_COLOUR} grey monochrome black-and-white saturation", is_exact=True
    ),
    PixelStatistic("low contrast", "flatness", 1, -4.95, 0.4, f"{_EXPOSURE} quality contrast faded haze hazy fog"),
    PixelStatistic("high contrast", "crushed", 1, 0.08, 0.08, f"{_EXPOSURE} quality contrast"),
    PixelStatistic("overexposed or on white", "clipped", 1, 0.85, 0.35, f"{_EXPOSURE} bright overexposure"),
    PixelStatistic("orange colour cast", "warmth", 1, 0.15, 0.15, f"{_COLOUR} warm orange yellow red"),
    PixelStatistic("blue colour cast", "warmth", -1, 0.15, 0.15, f"{_COLOUR} cool blue"),
    PixelStatistic("green colour cast", "greenness", 1, 0.1, 0.12, f"{_COLOUR} green"),
    PixelStatistic("magenta colour cast", "greenness", -1, 0.1, 0.12, f"{_COLOUR} magenta purple pink"),
    PixelStatistic("noisy", "speckle", 1, 1.2, 0.8, "quality noise grain grainy"),
    PixelStatistic("noisy", "noise", 1, 1.2, 0.8, "quality noise grain grainy"),
    PixelStatistic("low JPEG quality", "jpeg_step", 1, 3.6, 0.5, "quality jpeg compression artefacts", is_exact=True),
    PixelStatistic("low JPEG quality", "blocks", 1, 0.18, 0.18, "quality jpeg compression artefacts"),
    PixelStatistic("washed-out colours", "chroma", -1, 3.3, 1.0, f"{_COLOUR} saturation faded"),
    PixelStatistic("high resolution", "side", 1, -np.inf, 0.3, "quality resolution size large", is_exact=True),
)
BLANK = 0
_LOWEST = -4.0
_MIN_CONTRAST = -0.25  # a picture with more than this is dark, if its tones are few, and not flat
_MIN_NOISY_SIDE = 48  # pixels; in a smaller picture, detail is as fine as noise
_CUTS = 12  # at the widest gaps, and as many again spread over all sizes


def words_of_statistic(label: str) -> str:
    """Return the words by which the statistics with this label are reached, if there are any."""
    return " ".join(statistic.words for statistic in PIXEL_STATISTICS if statistic.label == label)


def pixel_levels(images: EmbeddedSet, usual_side: float) -> Array:
    """[images, statistics]. A resolution has no bar of its own, so it is judged against `usual_side`."""
    assert images.pixels is not None
    sizes = np.log([(picture.header.width, picture.header.height) for picture in images.pictures])
    spread = column(images.pixels, "spread")
    derived = {
        "side": sizes.min(1) - np.log(usual_side),
        "aspect": sizes[:, 0] - sizes[:, 1],
        "flatness": np.where(column(images.pixels, "contrast") < _MIN_CONTRAST, -spread, np.nan),
    }
    for name in ("noise", "speckle"):
        derived[name] = np.where(sizes.min(1) >= np.log(_MIN_NOISY_SIDE), column(images.pixels, name), np.nan)
    levels = np.empty((len(sizes), len(PIXEL_STATISTICS)), np.float32)
    for position, statistic in enumerate(PIXEL_STATISTICS):
        values = (
            derived[statistic.measure] if statistic.measure in derived else column(images.pixels, statistic.measure)
        )
        levels[:, position] = (
            statistic.sign * values - (statistic.step / 2 if np.isinf(statistic.bar) else statistic.bar)
        ) / statistic.step
    levels[levels[:, BLANK] > 0, BLANK + 1 :] = _LOWEST  # a blank frame is nothing else
    return np.nan_to_num(levels, nan=_LOWEST).clip(_LOWEST)


def tails(levels: Array, least: int) -> Iterator[tuple[int, Mask]]:
    """Yield each statistic with the images that have most of it, where those stand a visible step above the rest."""
    for statistic, values in enumerate(levels.T):
        ranked = np.sort(values)[::-1]
        sizes = np.arange(least, min(int(np.sum(ranked >= 0)), len(ranked) - least) + 1)
        gaps = ranked[sizes - 1] - ranked[sizes]
        # A cut close to a visible step would only add unrelated images to that step's group, or take some away.
        is_near_step = (np.abs(sizes[:, None] - sizes[gaps >= 1]) <= sizes[gaps >= 1] / 4).any(1)
        kept = (gaps >= 1) | ((gaps > 0) & ~is_near_step)
        sizes, gaps = sizes[kept], gaps[kept]
        spread = np.geomspace(1, len(sizes), _CUTS).astype(int) - 1 if len(sizes) else []
        for size in np.unique(sizes[[*np.argsort(-gaps, kind="stable")[:_CUTS], *spread]]):
            if ranked[size // 2] - ranked[(size + len(ranked)) // 2] >= 1:
                yield statistic, values >= ranked[size - 1]


def levels_of(sets: Sequence[EmbeddedSet]) -> list[Array]:
    """Return each set's [images, statistics], empty unless all were measured. The first set's size is usual."""
    if any(images.pixels is None for images in sets):
        return [np.zeros((len(images.embeddings), 0), np.float32) for images in sets]
    side = np.median([min(picture.header.width, picture.header.height) for picture in sets[0].pictures])
    return [pixel_levels(images, float(side)) for images in sets]


def is_blank(levels: Array) -> np.ndarray:
    """Blank frames are alike because each failed, and not because one copies another. So each counts."""
    return levels[:, BLANK] > 0 if levels.shape[1] else np.zeros(len(levels), bool)
