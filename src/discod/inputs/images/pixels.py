"""What encoders are trained to ignore, measured on the pixels.

- Blank, exposure, contrast: the range and mean of the grey levels, and the share of clipped pixels.
- Blur: the second difference against the first, at the strongest edges, in the worst of four directions.
- Noise: Haar's diagonal detail in the smoothest tiles, less its growth with scale; and the same in colour.
- Colour cast: the tint that the highlights share with the edges or the shadows.
- JPEG quality: the file's quantisation table, and the steps across the 8-pixel grid.
- Borders: flat bars on opposite sides that end in a straight line.
"""

import numpy as np
from PIL import Image, ImageOps

from discod.arrays import Array

VERSION = 1  # raise it when a measure changes, so that cached ones lapse
MEASURES = (
    *("spread", "brightness", "clipped", "contrast", "crushed", "chroma", "warmth", "greenness"),
    *("blur", "noise", "speckle", "blocks", "jpeg_step", "border"),
)
_LEVELS = 5  # of each channel, in the colour histogram
_LAYOUT = 8  # cells on a side
CACHED_WIDTH = len(MEASURES) + _LEVELS**3  # the layout is a tiny picture, so it is never cached
PIXELS_WIDTH = CACHED_WIDTH + _LAYOUT**2
_SIDE = 192  # at most; blur is judged at about the size at which an encoder sees the picture
_TILE = 8  # JPEG's
_THUMBNAIL_SIDE = 48
# A small square copy, by which near copies are found. Its colour is YCbCr's two channels of chroma.
THUMBNAIL = np.dtype(
    [
        ("grey", np.uint8, (_THUMBNAIL_SIDE,) * 2),
        ("colour", np.uint8, (2, *(_THUMBNAIL_SIDE // 3,) * 2)),
        ("layout", np.uint8, _LAYOUT**2),
        ("is_read", np.bool_),
    ]
)


def measure(picture: Image.Image, jpeg_step: float | None) -> tuple[bytes, bytes]:
    """Return the CACHED_WIDTH measures as float32, and a record of the type THUMBNAIL."""
    small = _small(picture)
    return _measures(_centre(small), _middle(picture), jpeg_step).tobytes(), _thumbnail(small)


def thumbnail_of(picture: Image.Image) -> bytes:
    return _thumbnail(_small(picture))


def _small(picture: Image.Image) -> Image.Image:
    return picture.resize([max(2 * _TILE, side * _SIDE // max(min(picture.size), _SIDE)) for side in picture.size])


def _centre(small: Image.Image) -> Image.Image:
    if max(small.size) <= 3 * _SIDE:
        return small
    return ImageOps.fit(small, (min(small.width, 3 * _SIDE), min(small.height, 3 * _SIDE)))


def _thumbnail(small: Image.Image) -> bytes:
    tiny = small.resize((_THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR).convert("YCbCr")
    layout = np.asarray(_centre(small).convert("L").resize((_LAYOUT,) * 2, Image.Resampling.BOX)).ravel()
    return np.array((np.asarray(tiny)[..., 0], _planes(tiny.reduce(3))[1:], layout, True), THUMBNAIL).tobytes()


def _measures(small: Image.Image, middle: Array, jpeg_step: float | None) -> Array:
    """Return [CACHED_WIDTH]: the measures, NaN where one does not apply, and then the colour histogram."""
    grey, middle_grey = np.asarray(small.convert("L"), np.float32), middle.mean(0)
    border, inside = border_of(grey)
    colours = _planes(small)[:, *inside][:, ::2, ::2].astype(np.float32, order="C")
    values = {
        **_tones(grey[inside][::2, ::2]),
        **_colour(colours),
        "blur": _blur(grey[inside]),
        "noise": _noise(middle_grey),
        "speckle": np.log(_quantiles(_grains(middle[0] - middle[2])[1], 0.2)[0] + 0.3),  # noise in colour
        "blocks": _blocks(middle_grey),
        "jpeg_step": np.log(jpeg_step) if jpeg_step else np.nan,
        "border": border,
    }
    red, green, blue = (colours.reshape(3, -1) * (_LEVELS / 256)).astype(np.intp)
    histogram = np.sqrt(np.bincount(red + _LEVELS * (green + _LEVELS * blue), minlength=_LEVELS**3) / len(red))
    return np.concatenate([[values[name] for name in MEASURES], histogram], dtype=np.float32)


def _planes(picture: Image.Image) -> np.ndarray:
    """[3, height, width]. NumPy is many times slower over a short last axis."""
    return np.asarray(picture).transpose(2, 0, 1)


def _quantiles(values: Array, *shares: float) -> Array:
    """NumPy's own take longer to set up than these few values take to sort."""
    ranked = np.sort(values, axis=None)
    return np.interp(np.multiply(shares, len(ranked) - 1), np.arange(len(ranked)), ranked)


def column(pixels: Array, name: str) -> Array:
    return pixels[:, MEASURES.index(name)]


def histograms(pixels: Array) -> Array:
    """Rows of unit length: the square roots of each colour's share."""
    return pixels[:, len(MEASURES) : CACHED_WIDTH]


def layouts(pixels: Array) -> Array:
    """Return the mean brightness of each cell of a coarse grid."""
    return pixels[:, CACHED_WIDTH:]


def _tones(grey: Array) -> dict[str, float]:
    low, high = _quantiles(grey, 0.01, 0.99)
    black, white = np.mean(grey < 6), np.mean(grey > 249)
    return {
        "spread": np.log(high - low + 1),
        "brightness": np.log(np.sqrt((grey.mean() + 1) * (high + 1))),
        "clipped": np.sqrt(white) + grey.mean() / 255,
        "contrast": np.log((high - low + 1) / (high + 1)),  # which a change of exposure leaves alone
        "crushed": min(black, white),
    }


def _colour(picture: Array) -> dict[str, float]:
    """A cast tints the highlights, and either the edges or the shadows too. A blue sky or a green wood does not."""
    colours = picture.reshape(3, -1)
    lag = min(_TILE // 2, min(picture.shape[1:]) - 1)  # JPEG keeps no colour in the finest edges
    edges = sum(np.abs(view[:, lag:] - view[:, :-lag]).mean((1, 2)) for view in (picture, picture.swapaxes(1, 2)))
    red, green, blue = np.log(np.column_stack([edges + 0.1, [_quantiles(plane, 0.97, 0.25) + 8 for plane in colours]]))

    def agreed(*tints: float) -> float:
        return float(sorted([0, *tints])[1])

    def cast(tints: Array) -> float:
        of_edges, of_highlights, of_shadows = tints
        # Shadows are often tinted by nature, so they count for less.
        return max(agreed(of_edges, of_highlights), agreed(of_highlights, of_shadows) / 3, key=abs)

    chroma = np.abs(colours - colours.mean(0)).mean() / (colours.mean() + 8)
    return {"chroma": np.log(chroma + 0.003), "warmth": cast(red - blue), "greenness": cast(green - (red + blue) / 2)}


def _blur(grey: Array) -> float:
    """How little of the strongest edges' change happens from one pixel to the next, in the blurriest direction."""
    centre, ratios = grey[2:-2, 2:-2], []

    def shifted(down: int, right: int) -> Array:
        return grey[2 + down : grey.shape[0] - 2 + down, 2 + right : grey.shape[1] - 2 + right]

    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        fine = np.square(shifted(down, right) + shifted(-down, -right) - 2 * centre)
        coarse = np.square(shifted(2 * down, 2 * right) - shifted(-2 * down, -2 * right))
        ratios.append(
            np.log((np.square(coarse).mean() + 1) / (np.square(fine).mean() + 1)) / 4 + 0.25 * abs(down * right)
        )
    return max(ratios)


def _middle(picture: Image.Image) -> Array:
    """The middle of the picture, unscaled and on JPEG's grid."""
    tile = 2 * _TILE
    width, height = (max(min(side, _SIDE) // tile, 1) * tile for side in picture.size)
    left, top = (max(0, picture.width - width) // tile * _TILE, max(0, picture.height - height) // tile * _TILE)
    return _planes(picture.crop((left, top, left + width, top + height))).astype(np.float32, order="C")


def _noise(grey: Array) -> float:
    """The grain in the smoothest tiles. Noise is as strong at every scale, and texture grows with the scale."""
    grains = _grains(grey)
    smoothest = np.argsort(grains[0] + grains[1])[: max(3, len(grains[0]) // 5)]
    *fine, coarse = np.log(grains[:, smoothest].mean(1) + 0.3)
    return float(min(fine) - 3 * max(coarse - max(fine), 0))


def _grains(values: Array) -> Array:
    """[3 scales, tiles]: Haar's diagonal detail, the finest first."""
    grains = []
    for side in (_TILE, _TILE // 2, _TILE // 4):
        falling, rising = values[::2, ::2] + values[1::2, 1::2], values[1::2, ::2] + values[::2, 1::2]
        detail, values = np.abs(falling - rising) / 2, (falling + rising) / 2
        grains.append(
            detail.reshape(len(detail) // side, side, -1).mean(1).reshape(-1, side)
            @ np.full(side, 1 / side, np.float32)
        )
    return np.array(grains)


def _blocks(grey: Array) -> float:
    """How much more the picture changes across JPEG's grid than elsewhere. It outlasts saving in another format."""
    steps = [np.minimum(np.abs(np.diff(view, axis=0)), 16).mean(1)[: len(view) - _TILE] for view in (grey, grey.T)]
    by_phase = [values.reshape(-1, _TILE).mean(0) + 0.1 for values in steps]
    return min(float(np.log(values[-1] / _quantiles(values, 0.5)[0])) for values in by_phase)


def border_of(grey: Array) -> tuple[float, tuple[slice, slice]]:
    """The share of the picture that lies in flat bars on two opposite sides, and the part within them."""

    def bar(lines: Array) -> int:
        is_off = np.abs(lines[: max(1, len(lines) * 2 // 5)] - np.float32(_quantiles(lines[0], 0.5)[0])) > 12
        count = int(np.argmax(is_off.mean(1) > 0.02))
        # A plain backdrop ends at the subject's outline, and a bar ends in a line.
        return count + 1 if count and is_off[count : count + 4].mean(1).max() > 0.5 else 0

    ends = [(bar(lines), bar(lines[::-1])) for lines in (grey, grey.T)]
    rows, columns = (slice(first, -last) if first and last else slice(None) for first, last in ends)
    inside = (rows, columns) if min(grey[rows, columns].shape) >= _TILE else (slice(None), slice(None))
    return 1 - grey[inside].size / grey.size, inside
