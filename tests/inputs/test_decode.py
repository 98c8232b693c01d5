import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, JpegImagePlugin

from discod.inputs.images.decode import UnreadableImage, decode, read_header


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


@pytest.mark.parametrize(("tag", "kind", "value"), [(282, 2, b"72\0\0"), (271, 3, b"\1\0\0\0"), (34665, 2, b"ab\0\0")])
def test_an_oddly_typed_tag_does_not_stop_the_turn(tmp_path, picture, tag, kind, value):
    entries = sorted([(274, 3, 1, b"\6\0\0\0"), (tag, kind, 3 if kind == 2 else 1, value)])
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + b"".join(struct.pack("<HHI4s", *entry) for entry in entries) + bytes(4)
    picture.rotate(90, expand=True).save(tmp_path / "x.jpg", exif=exif)
    assert distance(decode(tmp_path / "x.jpg"), picture) < 3
    assert read_header(tmp_path / "x.jpg").width == picture.width


@pytest.mark.parametrize("extra", [{"exif": b"Exif\0\0garbage!"}, {"icc_profile": bytes(3_000_000)}])
def test_damaged_or_large_metadata_leaves_the_pixels(tmp_path, picture, extra):
    picture.save(tmp_path / "x.png", **extra)
    assert (distance(decode(tmp_path / "x.png"), picture), read_header(tmp_path / "x.png").width) == (0, picture.width)


@pytest.mark.parametrize(
    ("dtype", "white", "stray", "side"),
    [
        ("u2", 4095, 65535, 1),
        ("u2", 1023, 65535, 30),
        ("f4", 1, -9999, 30),
        ("f4", 255, 3e38, 30),
        ("i4", 4095, -32768, 30),
    ],
)
def test_hot_pixels_and_marks_of_no_data_do_not_set_the_scale(tmp_path, picture, dtype, white, stray, side):
    values = (np.asarray(picture.convert("L")) / 255 * white).astype(dtype)
    values[:side, :side] = stray
    Image.fromarray(values).save(tmp_path / "x.tif")
    rest = (side, 0, *picture.size)
    assert distance(decode(tmp_path / "x.tif").crop(rest), picture.convert("L").crop(rest)) < 1


def raw_tiff(values, order, photometric):
    height, width, channels = values.shape
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: photometric, 273: 122, 277: channels, 278: height}
    entries = b"".join(
        struct.pack(f"{order}HHII", tag, 4, 1, value) for tag, value in (tags | {279: values.size * 2}).items()
    )
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, 9)
    return header + entries + bytes(4) + values.astype(f"{order}u2").tobytes()


def deep_png(values):
    def chunk(name, content):
        return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))

    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    header = struct.pack(">IIBBBBB", values.shape[1], len(values), 16, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@pytest.mark.parametrize("order", "<>")
def test_min_is_white_is_not_inverted(picture, order):
    grey = picture.convert("L")
    assert distance(decode(raw_tiff((255 - np.asarray(grey, int)[..., None]) * 257, order, 0)), grey) < 1


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize(
    "write", [deep_png, lambda values: raw_tiff(values, "<", 2), lambda values: raw_tiff(values, ">", 2)]
)
def test_deep_colour_is_scaled(picture, white, write):
    assert distance(decode(write(np.asarray(picture) / 255 * white)), picture) < 1


def test_the_awkward_files(shared):
    def read(name):
        return decode(shared / "awkward" / name)

    upright, grey, corner = read("garbled_exif.png"), read("twelve_bit.png"), (16, 16, 128, 128)
    assert upright.size == (256, 341) == read("large_colour_profile.png").size
    assert distance(read("turned_with_text_resolution.jpg"), upright) < 5
    assert distance(read("twelve_bit_hot_pixel.png"), grey) < 1
    assert distance(read("float_no_data.tif").crop(corner), grey.crop(corner)) < 2
