"""Files from cameras, scanners and old disks. Each is read rightly or skipped, and none ends a run."""

import os
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pydicom
import pytest
import tifffile
from PIL import ExifTags, Image

import discod
from discod.inputs.dates import parse_dates
from discod.inputs.images.decode import decode
from discod.inputs.images.find import find_images
from tests.api.test_trend import dated
from tests.inputs.reading import inspected
from tests.inputs.test_exports import photo, write
from tests.inputs.test_splits import noise


def test_a_name_that_is_not_utf_8(tmp_path, command):
    for number in range(12):
        folder = f"data/{'ab'[number % 2]}x/2026-01-0{number % 3 + 1}"
        write(tmp_path, {folder + os.fsdecode(b"/caf\xe9%d.png" % number): noise(number)})
    for name in ("inspect", "trend", "audit"):
        done = command(name, tmp_path / "data", "-o", tmp_path / name)
        assert done.returncode == 0, done.stderr
        assert all(map(os.path.isfile, discod.load(tmp_path / name).to_pandas().path))
    assert not inspected(tmp_path / "inspect/clean.csv").faults


def scan(path, values, window=None, syntax=None):
    image = pydicom.Dataset()
    image.SOPClassUID, image.SOPInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
    image.set_pixel_data(values.astype(np.uint16), "MONOCHROME2", 12)
    if window:
        image.WindowCenter, image.WindowWidth = window
    image.save_as(path, enforce_file_format=True)
    if syntax:
        import gdcm

        (reader := gdcm.ImageReader()).SetFileName(str(path))
        reader.Read()
        (change := gdcm.ImageChangeTransferSyntax()).SetTransferSyntax(
            gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax))
        )
        change.SetInput(reader.GetImage())
        change.Change()
        (writer := gdcm.ImageWriter()).SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        writer.Write()
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    return path


RAMP = np.tile(np.arange(64), (64, 1))


def test_a_window_keeps_a_dark_scan_dark(tmp_path):
    dark, bright = (decode(scan(tmp_path / f"{low}.dcm", low + RAMP, (500, 1000))) for low in (100, 800))
    assert (np.mean(dark), np.mean(bright)) == pytest.approx((0.1315 * 255, 0.8315 * 255), abs=2)


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless"])
def test_compressed_dicom(tmp_path, syntax):
    plain, packed = (decode(scan(tmp_path / f"{kind}.dcm", 60 * RAMP, syntax=kind)) for kind in (None, syntax))
    assert np.array_equal(plain, packed)


def test_cut_files_and_one_that_is_deleted_during_the_run_are_skipped(tmp_path):
    write(tmp_path, {f"{number}.png": noise(number) for number in range(3)})
    values = np.random.default_rng(0).integers(4096, size=(64, 64, 3), dtype=np.uint16)
    tifffile.imwrite(tmp_path / "cut.tif", values, compression="zlib", photometric="rgb")
    for file in (tmp_path / "cut.tif", scan(tmp_path / "cut.dcm", values[..., 0])):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    write(tmp_path, {f"z{number:03}.png": noise(3 + number) for number in range(400)})
    found = inspected(tmp_path, progress=lambda *_: (tmp_path / "z399.png").unlink(missing_ok=True))
    unreadable = [Path(fault.path).name for fault in found.faults if fault.kind == "unreadable"]
    assert unreadable == ["cut.dcm", "cut.tif", "z399.png"]


@pytest.mark.parametrize(
    "options",
    [{"planarconfig": "separate", "compression": "zlib", "photometric": kind} for kind in ("minisblack", "rgb")]
    + [{"imagej": True, "metadata": {"axes": "CYX"}}],
)
def test_tiffs_whose_channels_are_planes_or_pages(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(np.asarray(photo("red")), -1, 0), **options)
    assert np.array_equal(decode(tmp_path / "a.tif"), photo("red"))


def video(path, seconds, codec="mpeg4", tags=(), turn=None):
    """A frame starts at each of these times. The left half of the Nth is grey 40 N, and the right is white."""
    with av.open(path, "w") as file:
        file.metadata.update(tags)
        stream = file.add_stream(codec, 25, width=64, height=48, bit_rate=1_000_000)
        if turn:
            stream.set_display_rotation(**turn)
        for second, number in seconds:
            pixels = np.full((48, 64, 3), 255, np.uint8)
            pixels[:24, :32] = 40 * number
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = round(second * 25), Fraction(1, 25)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


STEADY = [(step / 25, (step + 12) // 25) for step in range(100)]


def frames_of(data):
    return [round(np.asarray(decode(frame))[8, 8, 0] / 40) for frame in find_images(data, "")]


@pytest.mark.parametrize("sidecar", ["a.SRT", "a.THM"])
def test_videos_beside_their_sidecars(tmp_path, sidecar):
    video(tmp_path / "a.mp4", STEADY)
    video(tmp_path / "b.ts", STEADY, "mpeg2video").rename(tmp_path / "b.MTS")
    write(tmp_path, {sidecar: noise(0)})
    assert frames_of(tmp_path) == [0, 1, 2, 3] * 2


def test_the_frame_that_is_on_screen_at_each_second(tmp_path):
    assert frames_of(video(tmp_path / "a.mpg", STEADY, "mpeg2video")) == [0, 1, 2, 3]
    uneven = video(tmp_path / "a.mp4", [(0, 0), (0.2, 1), (2.6, 2), (2.8, 3), (3.2, 4), (3.6, 5)])
    assert frames_of(uneven) == [0, 1, 1, 3]


def test_a_mirrored_video_and_a_latin_1_tag(tmp_path):
    file = video(tmp_path / "a.mp4", STEADY, tags={"title": "cafX"}, turn={"degrees": 0, "hflip": True})
    file.write_bytes(file.read_bytes().replace(b"cafX", b"caf\xe9"))
    corners = np.asarray(decode(find_images(file, "")[0]))[8::32, 8::48, 0] > 128
    assert corners.tolist() == [[True, False], [True, True]]


def test_a_phones_video_is_of_its_local_day(tmp_path):
    tags = {"creation_time": "2026-03-05T03:30:00Z", "location": "+37.7749-122.4194/"}
    video(tmp_path / "a.mp4", STEADY, tags=tags)
    assert set(dated(tmp_path, every="day").periods) == {"2026-03-04"}


@pytest.mark.parametrize("form", ["%Y-%m-%d_%H-%M-%S", "%Y%m%d_%H%M%S", "year=%Y/month=%m/day=%d", "%Y%m%d%H"])
def test_dates_with_times_in_folders_and_columns(tmp_path, form):
    names = [datetime(2026, 3, day, 10, 30, 15).strftime(form) for day in (4, 5)]
    write(tmp_path, {f"{name}/a.png": noise(0) for name in names})
    table = pd.DataFrame({"path": [tmp_path / name / "a.png" for name in names], "date": names})
    for data in (tmp_path, table):
        assert dated(data, every="day").periods.tolist() == ["2026-03-04", "2026-03-05"]


def test_an_unset_date_is_none():
    assert parse_dates(["0000:00:00 00:00:00", "0000-00-00", "2026-03-04"], None, str)[:2] == [None, None]


@pytest.mark.parametrize("original", [None, "0000:00:00 00:00:00"])
def test_exif_prefers_the_time_of_digitising_to_the_last_edit(tmp_path, original):
    (tags := Image.Exif())[ExifTags.Base.DateTime] = "2026:09:09 09:00:00"
    inner = tags.get_ifd(ExifTags.IFD.Exif)
    inner[ExifTags.Base.DateTimeDigitized] = "2026:03:04 10:00:00"
    if original:
        inner[ExifTags.Base.DateTimeOriginal] = original
    noise(0).save(tmp_path / "a.jpg", exif=tags)
    assert dated(tmp_path, every="day").periods.tolist() == ["2026-03-04"]


@pytest.mark.parametrize("wrong", ["1970-01-01", "2062-03-04"])
def test_one_unbelievable_date_is_left_out_and_named(tmp_path, wrong):
    days = [f"2026-03-{day:02}" for day in range(1, 21)]
    table = dated(write(tmp_path, {f"{day}/a.png": noise(0) for day in (*days, wrong)}))
    assert table.periods.tolist() == days and wrong in table.notes[0]
