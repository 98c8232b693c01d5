import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, JpegImagePlugin

from discod.inputs.decode import UnreadableImage, decode, read_header


@pytest.fixture
def picture(shapes):
    return shapes("red", "triangle", 1)[0].crop((0, 30, 256, 222))


def distance(first, second):
    assert (first.size, first.mode) == (second.size, "RGB")
    return np.abs(np.asarray(first, float) - np.asarray(second.convert("RGB"), float)).mean()


@pytest.mark.parametrize("suffix", ["JPG", "jpeg", "webp", "tif", "bmp", "gif", "avif", "heic", "png"])
def test_formats(tmp_path, picture, suffix):
    picture.save(tmp_path / f"x.{suffix}")
    assert distance(decode(tmp_path / f"x.{suffix}"), picture) < 3


def test_the_type_comes_from_the_content(tmp_path, picture):
    picture.save(tmp_path / "x.jpg", "PNG")
    assert distance(decode(tmp_path / "x.jpg"), picture) == 0
    assert read_header(tmp_path / "x.jpg").file_type == "PNG"


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize(("tag", "stored_turn"), [(3, 180), (6, 90), (8, 270)])
def test_a_turned_photo_is_upright(tmp_path, picture, suffix, tag, stored_turn):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    path = tmp_path / f"x.{suffix}"
    picture.rotate(stored_turn, expand=True).save(path, exif=exif)
    assert distance(decode(path), picture) < 3
    assert (read_header(path).width, read_header(path).height) == picture.size


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGBA", "png"), ("RGBA", "webp"), ("LA", "png"), ("P", "png"), ("P", "gif")]
)
def test_colours_under_transparent_pixels_never_show(tmp_path, mode, suffix):
    hidden = Image.new("RGBA", (16, 16), (255, 0, 0, 0))
    hidden.paste((0, 0, 0, 255), (0, 0, 8, 16))
    if mode == "P":
        hidden = hidden.convert("RGB").quantize()
        hidden.info["transparency"] = hidden.getpixel((12, 2))
    hidden.convert(mode).save(tmp_path / f"x.{suffix}", lossless=True, exact=True)
    seen = decode(tmp_path / f"x.{suffix}")
    assert (seen.getpixel((2, 2)), seen.getpixel((12, 2))) == ((0, 0, 0), (255, 255, 255))


@pytest.mark.parametrize(
    ("dtype", "white", "suffix"),
    [
        ("u2", 65535, "png"),
        ("u2", 65535, "tif"),
        (">u2", 65535, "tif"),
        ("u2", 4095, "png"),
        ("f4", 1, "tif"),
        ("f4", 255, "tif"),
    ],
)
def test_deep_grey_is_scaled(tmp_path, picture, dtype, white, suffix):
    grey = picture.convert("L")
    Image.fromarray((np.asarray(grey) / 255 * white).astype(dtype)).save(tmp_path / f"x.{suffix}")
    assert distance(decode(tmp_path / f"x.{suffix}"), grey) < 1


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", "jpg"), ("L", "jpg"), ("P", "png"), ("1", "png")])
def test_other_modes(tmp_path, picture, mode, suffix):
    picture.convert(mode).save(tmp_path / f"x.{suffix}")
    assert distance(decode(tmp_path / f"x.{suffix}"), picture.convert(mode)) < 3


def test_an_animation_gives_its_first_frame(tmp_path, picture):
    picture.save(tmp_path / "x.gif", save_all=True, append_images=[Image.new("RGB", picture.size, "blue")])
    assert distance(decode(tmp_path / "x.gif"), picture) < 3


def test_a_huge_jpeg_takes_the_reduced_path(tmp_path, monkeypatch):
    Image.new("L", (12_000, 8_400), 90).save(tmp_path / "x.jpg")
    sizes, load = [], JpegImagePlugin.JpegImageFile.load
    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load", lambda self: sizes.append(self.size) or load(self))
    assert decode(tmp_path / "x.jpg", at_least=448).getpixel((5, 5)) == (90, 90, 90)
    assert set(sizes) == {(1500, 1050)}


@pytest.mark.parametrize("side", [13_300, 60_000])
def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, side):
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "PNG")
    content = bytearray(file.getvalue())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "x.png").write_bytes(content)
    with pytest.raises(UnreadableImage, match="175 megapixels"):
        read_header(tmp_path / "x.png")


def test_an_image_in_memory_is_left_as_it_was(picture):
    cutout = picture.convert("RGBA")
    before = cutout.tobytes()
    assert decode(cutout, at_least=32).size == (43, 32)
    assert cutout.tobytes() == before


@given(kind=st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP"]), kept=st.floats(0, 0.9))
def test_a_cut_off_file_is_unreadable(tmp_path_factory, kind, kept):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (48, 48, 3), np.uint8)).save(file, kind)
    path = tmp_path_factory.mktemp("cut") / "x"
    path.write_bytes(file.getvalue()[: int(kept * file.tell())])
    with pytest.raises(UnreadableImage):
        decode(path)
