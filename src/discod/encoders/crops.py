"""Embed each picture's subject: a square crop around the peak of a heat map."""

import hashlib
from collections.abc import Mapping

import numpy as np
from PIL import Image
from scipy import ndimage

from discod.arrays import Array
from discod.encoders.cache import Cache
from discod.encoders.embed import Pass, embed_set, image_cache, records_of, remember
from discod.encoders.pretrained import PretrainedEncoder
from discod.encoders.regions import region_model
from discod.errors import DiscodError
from discod.inputs.table import ImageTable
from discod.progress import Progress

_VERSION = 1  # stored classifiers were fitted on these crops, so other crops need a new format of classifier
_SMOOTHING = 1 / 14  # like the next two, as a share of the picture's side
_MARGIN = 0.11
_MIN_SIDE = 0.43


class Cropper:
    """The two passes. The first keeps each picture's box, so that the model sees no picture more than twice."""

    def __init__(self, encoder: PretrainedEncoder, direction: Array) -> None:
        self.encoder, self.direction = encoder, direction.astype(np.float32)
        whole = image_cache(encoder)
        name = f"{_VERSION}/{hashlib.sha256(self.direction.tobytes()).hexdigest()[:16]}"
        self._boxes = Cache(f"{whole.namespace}/boxes/{name}", is_of_images=True)
        self.whole = Pass("Embedding", whole, self._embed_and_find_boxes, region_model(encoder.fingerprint))
        self.crops = Pass("Cropping", Cache(f"{whole.namespace}/crops/{name}", is_of_images=True), self._embed_crops)

    def embed_crops(self, readable: ImageTable, progress: Progress) -> Array:
        crops = embed_set(readable, self.encoder, progress, way=self.crops)
        if crops.skipped:
            raise DiscodError(f"{crops.skipped[0].path} changed while it was being read.")
        return crops.embeddings

    def _embed_and_find_boxes(self, pictures: Mapping[str, Image.Image]) -> np.ndarray:
        records, boxes = self._locate(pictures)
        remember(self._boxes, list(pictures), boxes)
        return records

    def _locate(self, pictures: Mapping[str, Image.Image]) -> tuple[np.ndarray, Array]:
        embeddings, patches = self.encoder.embed_with_patches(list(pictures.values()))
        boxes = np.array([subject_box(heat) for heat in patches @ self.direction], np.float32)
        return records_of(self.encoder, embeddings, patches), boxes

    def _embed_crops(self, pictures: Mapping[str, Image.Image]) -> Array:
        boxes = {key: np.frombuffer(box, np.float32) for key, box in self._boxes.get(list(pictures)).items()}
        if unknown := {key: picture for key, picture in pictures.items() if key not in boxes}:
            boxes |= zip(unknown, self._locate(unknown)[1], strict=True)
        return self.encoder.embed_images([self._crop(picture, boxes[key]) for key, picture in pictures.items()])

    def _crop(self, picture: Image.Image, box: Array) -> Image.Image:
        size = np.array(picture.size)
        seen = np.full(2, size.min()) if self.encoder.sees_centre_only else size
        corners = (size - seen) / 2 + box.reshape(2, 2) * seen
        return picture.crop((*np.floor(corners[0]).tolist(), *np.minimum(np.ceil(corners[1]), size).tolist()))


def subject_box(heat: Array) -> Array:
    """Left, top, right and bottom, from 0 to 1, of a square around the warm region that holds the peak."""
    smooth = ndimage.gaussian_filter(heat, _SMOOTHING * len(heat))
    regions = ndimage.label(smooth >= (smooth.max() + np.median(smooth)) / 2)[0]
    rows, columns = np.nonzero(regions == regions.flat[smooth.argmax()])
    low, high = np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]]) / len(heat)
    half = np.clip((high - low).max() + _MARGIN, _MIN_SIDE, 1) / 2
    centre = np.clip((low + high) / 2, half, 1 - half)
    return np.concatenate([centre - half, centre + half])
