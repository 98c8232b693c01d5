"""A folder of photos beside a folder of their masks, perhaps in each split's folder. Masks are no photos."""

from pathlib import Path

from discod.inputs.dataset import split_in
from discod.inputs.formats.source import DataSource
from discod.inputs.images.find import find_images, folders_in, has_images, is_mask_name
from discod.inputs.tables import Table

_PHOTOS = ("images", "image", "imgs", "img", "jpegimages", "photos")


def recognises(source: DataSource) -> bool:
    return bool(_pairs(source))


def read(source: DataSource) -> Table:
    pairs = _pairs(source)
    photos = find_images([photos for photos, _ in pairs], source.name).sources
    rows = [(photo, split_in(Path(str(photo)), source.path)) for photo in photos]
    masks = ", ".join(masks.relative_to(source.path).as_posix() for _, masks in pairs)
    return Table.of_images(source.path, rows, ["split"], notes=[f"The masks in {masks} were left out."])


def _pairs(source: DataSource) -> list[tuple[Path, Path]]:
    pairs = list[tuple[Path, Path]]()
    for inside in map(folders_in, source.folders):
        photos = [folder for folder in inside if folder.name.lower() in _PHOTOS]
        masks = [folder for folder in inside if photos and is_mask_name(folder.name) and has_images(folder)]
        pairs += zip(photos, masks, strict=False)
    return pairs
