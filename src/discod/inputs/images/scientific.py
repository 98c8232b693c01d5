"""The files that Pillow does not open: DICOM, and TIFFs with several bands of 16 bits or of floats."""

from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base

from discod.inputs.images.depth import eight_bit

_TIFF, _DICOM_AT = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), 128


def has_deep_planes(image: Image.Image) -> bool:
    """Whether a TIFF keeps deep bands apart. Pillow opens it, and reads it rightly only as compressed RGB."""
    tags = getattr(image, "tag_v2", {})
    is_planar = tags.get(Base.PlanarConfiguration) == 2 and tags.get(Base.SamplesPerPixel, 1) > 1
    is_read = tags.get(Base.Compression, 1) != 1 and image.mode.startswith("RGB")
    return is_planar and np.max(tags.get(Base.BitsPerSample, 8)) > 8 and not is_read


def open_scientific(file: BinaryIO, most_pixels: int) -> Image.Image:
    file.seek(0)
    start = file.read(_DICOM_AT + 4)
    file.seek(0)
    if start[_DICOM_AT:] == b"DICM":  # whose first bytes may be a TIFF's too
        name, pixels = "DICOM", _dicom(file, most_pixels)
    elif start.startswith(_TIFF):
        name, pixels = "TIFF", _tiff(file, most_pixels)
    else:
        raise UnidentifiedImageError
    picture = Image.fromarray(pixels)
    picture.format = name
    return picture


def _tiff(file: BinaryIO, most_pixels: int) -> np.ndarray:
    """The first three bands are taken for red, green and blue. Others, such as infrared, are left out."""
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        if page.size > 4 * most_pixels:
            raise Image.DecompressionBombError
        bands = np.moveaxis(page.asarray(), page.axes.index("S"), -1) if "S" in page.axes else page.asarray()[..., None]
    return eight_bit(bands[..., :3] if bands.shape[-1] >= 3 else bands[..., 0])


def _dicom(file: BinaryIO, most_pixels: int) -> np.ndarray:
    """The first frame, in the file's own window. Without one it is stretched: its values have no fixed white."""
    try:
        import pydicom.pixels
    except ImportError as error:
        raise OSError("DICOM needs the dicom extra: pip install 'discod[dicom]'") from error

    scan = pydicom.dcmread(file)
    if scan.Rows * scan.Columns > most_pixels:
        raise Image.DecompressionBombError
    values = pydicom.pixels.pixel_array(scan, index=0)
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        values = pydicom.pixels.apply_color_lut(values, scan)
    if values.ndim == 3:
        return eight_bit(values[..., :3])
    values = pydicom.pixels.apply_voi_lut(pydicom.pixels.apply_modality_lut(values, scan), scan).astype(np.float32)
    grey = np.rint((values - values.min()) * (255 / max(np.ptp(values), 1e-9))).astype(np.uint8)
    return 255 - grey if scan.PhotometricInterpretation == "MONOCHROME1" else grey
