"""The files that Pillow does not read rightly: DICOM, and TIFFs whose bands are deep or lie apart."""

import re
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base

from discod.inputs.images.depth import eight_bit

_TIFF, _DICOM_AT = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), 128
_CHANNELS = re.compile(r'(channels=|SizeC=")([2-9]|\d\d)')  # as ImageJ and OME describe a page for each channel


def needs_tifffile(image: Image.Image) -> bool:
    """Return whether Pillow, which opened this TIFF, would misread its bands or give only the first."""
    tags = getattr(image, "tag_v2", {})
    bands, bits = tags.get(Base.SamplesPerPixel, 1), np.max(tags.get(Base.BitsPerSample, 8))
    has_deep_planes = tags.get(Base.PlanarConfiguration) == 2 and bands > 1 and bits > 8
    is_compressed_rgb = tags.get(Base.Compression, 1) != 1 and image.mode.startswith("RGB")
    has_channel_pages = bands == 1 and bool(_CHANNELS.search(str(tags.get(Base.ImageDescription, ""))))
    return (has_deep_planes and not is_compressed_rgb) or (bands >= 3 > len(image.getbands())) or has_channel_pages


def open_scientific(file: BinaryIO, max_pixels: int) -> Image.Image:
    file.seek(0)
    start = file.read(_DICOM_AT + 4)
    file.seek(0)
    is_dicom = start[_DICOM_AT:] == b"DICM"  # whose first bytes may be a TIFF's too
    if not is_dicom and not start.startswith(_TIFF):
        raise UnidentifiedImageError
    name, read = ("DICOM", _dicom) if is_dicom else ("TIFF", _tiff)
    try:
        pixels = read(file, max_pixels)
    except (Image.DecompressionBombError, MemoryError):
        raise
    except Exception as error:  # each codec has errors of its own for a damaged file
        raise OSError(str(error)) from error
    picture = Image.fromarray(pixels)
    picture.format = name
    return picture


def _tiff(file: BinaryIO, max_pixels: int) -> np.ndarray:
    """The first three bands are taken for red, green and blue. Others, such as infrared, are left out."""
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        series = tiff.series[0]
        if series.keyframe.size > 4 * max_pixels:
            raise Image.DecompressionBombError
        page, axes = series.keyframe, series.keyframe.axes
        if "S" in axes:
            bands = np.moveaxis(page.asarray(), axes.index("S"), -1)
        elif "C" in series.axes and series.size <= 4 * max_pixels:
            # Of a stack in depth or time, the first plane.
            planes = series.asarray()[tuple(slice(None) if axis in "CYX" else 0 for axis in series.axes)]
            bands = np.pad(np.moveaxis(planes, 0, -1), ((0, 0), (0, 0), (0, 1)))  # two channels are red and green
        else:
            bands = page.asarray()[..., None]
    return eight_bit(bands[..., :3] if bands.shape[-1] >= 3 else bands[..., 0])


def _dicom(file: BinaryIO, max_pixels: int) -> np.ndarray:
    """The first frame, in the file's own window. Without one it is stretched: its values have no fixed white."""
    try:
        import pydicom.pixels
    except ImportError as error:
        raise OSError("DICOM needs the dicom extra: pip install 'discod[dicom]'") from error

    scan = pydicom.dcmread(file)
    if scan.Rows * scan.Columns > max_pixels:
        raise Image.DecompressionBombError
    values = pydicom.pixels.pixel_array(scan, index=0)
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        values = pydicom.pixels.apply_color_lut(values, scan)
    if values.ndim == 3:
        return eight_bit(values[..., :3])
    values = pydicom.pixels.apply_modality_lut(values, scan)
    if scan.get("VOILUTSequence") or scan.get("WindowWidth"):
        # What the window makes of the lowest and the highest of all values is black and white.
        ends = np.array([-(2**31), 2**31], np.int64)
        with np.errstate(over="ignore"):
            black, white = np.sort(pydicom.pixels.apply_voi_lut(ends, scan)).astype(float)
            values = pydicom.pixels.apply_voi_lut(values, scan)
    else:
        black, white = float(values.min()), float(values.max())
    grey = np.rint((values - black) * (255 / max(white - black, 1e-9))).clip(0, 255).astype(np.uint8)
    return 255 - grey if scan.PhotometricInterpretation == "MONOCHROME1" else grey
