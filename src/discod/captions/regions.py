"""A photo's regions, by the heat map of its subject. The whole photo's embedding says little of its background."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from discod.arrays import Array, unit

_SMOOTHING = 0.05  # as a share of the picture's side
_BACKGROUND, _SUBJECT = 0.4, 0.85  # quantiles of the heat
_CELL = 24  # pixels for each patch, when sharpness is measured


@dataclass(frozen=True)
class Regions:
    """Unit embeddings [width] of parts of one photo."""

    whole: Array
    subject: Array
    background: Array
    below: Array  # the background, weighted towards the bottom
    behind: Array  # and towards the top
    spots: Array  # [patches, width]: each patch with its neighbours
    sharpness: float  # of the background, against that of the subject


def regions_of(picture: Image.Image, whole: Array, patches: Array, subject: Array) -> Regions:
    """`patches` is [rows, columns, width], and `subject` the direction of the subject's word."""
    side = len(patches)
    heat = ndimage.gaussian_filter(patches @ subject, _SMOOTHING * side)
    is_background, is_subject = heat <= np.quantile(heat, _BACKGROUND), heat >= np.quantile(heat, _SUBJECT)
    depth = (np.arange(side)[:, None] + 0.5) / side
    weights = np.array([is_subject, is_background, is_background * depth**3, is_background * (1 - depth)])
    of_subject, background, below, behind = unit(np.tensordot(weights, patches, 2))
    spots = unit(ndimage.gaussian_filter(patches, (side / 14, side / 14, 0)).reshape(side**2, -1))

    grey = np.asarray(picture.convert("L").resize((side * _CELL,) * 2, Image.Resampling.BICUBIC), float)
    detail = np.abs(ndimage.laplace(grey)).reshape(side, _CELL, side, _CELL).mean((1, 3))
    sharpness = np.quantile(detail[is_background], 0.75) / (np.quantile(detail[is_subject], 0.75) + 1e-6)
    return Regions(whole, of_subject, background, below, behind, spots, float(sharpness))
