"""A folder of photos beside a folder of their masks, perhaps in each split's folder. Masks are no photos."""

from pathlib import Path

from discod.inputs.formats.source import DataSource
from discod.inputs.images.find import find_images, folders_in, has_images, is_mask_name
from discod.inputs.splits import split_in
from discod.inputs.table import ImageTable

_PHOTOS = ("images", "image", "imgs", "img", "jpegimages", "photos")


def recognises(source: DataSource) -> bool:
    return bool(_pairs(source))


def read(source: DataSource) -> ImageTable:
    photos = find_images([photos for photos, _ in _pairs(source)], source.name)
    splits = [split_in(Path(str(photo)), source.path) for photo in photos]
    return ImageTable.of_images(source.path, photos, {"split": splits})


def _pairs(source: DataSource) -> list[tuple[Path, Path]]:
    pairs = list[tuple[Path, Path]]()
    for inside in map(folders_in, source.folders):
        photos = [folder for folder in inside if folder.name.lower() in _PHOTOS]
        masks = [folder for folder in inside if photos and is_mask_name(folder.name) and has_images(folder)]
        pairs += zip(photos, masks, strict=False)
    return pairs
