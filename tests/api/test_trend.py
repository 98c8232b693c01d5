"""`trend` on real photos whose dates are dealt out."""

import json
import shutil
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import discod
from discod.encoders.embed import embed_set
from discod.inputs.dates import parse_dates
from discod.inputs.images.decode import decode
from discod.inputs.images.find import find_images
from discod.inputs.read import read_images, table_of
from discod.inputs.timeline import with_periods
from discod.settings import DEFAULT_MODEL, DataOptions
from discod.slices.change_point import fit_change_point

DAYS = [str(date(2026, 1, 10) + timedelta(days)) for days in range(10)]


def dated(data, by=None, every=None):
    return with_periods(read_images(data, DataOptions()), by, every, None)[0]


def scenes(shared, name):
    return sorted((shared / "scenes" / name).iterdir())


@pytest.fixture(scope="module")
def month(shared, tmp_path_factory):
    """Streets and mountains. Forests set in on the 16th, and the camera fails on the 12th."""
    root = tmp_path_factory.mktemp("trend")
    usual = iter(
        photo for pair in zip(scenes(shared, "street"), scenes(shared, "mountain"), strict=True) for photo in pair
    )
    forests, rows = iter(scenes(shared, "forest")), []
    Image.new("RGB", (150, 150)).save(root / "black.jpg")
    for number, day in enumerate(DAYS):
        odd = [root / "black.jpg"] * 5 * (number == 2) + [next(forests) for _ in range(5 * (number >= 6))]
        rows += [(photo, day) for photo in (*odd, *(next(usual) for _ in range(10 - len(odd))))]
    pd.DataFrame(rows, columns=["path", "taken"]).to_csv(root / "photos.csv", index=False)
    return root / "photos.csv"


def test_a_step_and_a_bad_day(month, command, tmp_path):
    done = command("trend", month, "--by", "taken", "-o", tmp_path, "--check", "street", "--fail-above", "30%")
    result = discod.load(tmp_path)
    forest, blank = sorted(result.changes, key=lambda change: change.label == "blank")
    assert (result.periods, result.image_counts) == (DAYS, [10] * 10)
    assert forest.label in ("forest", "woods") and (forest.shape, forest.since) == ("step", DAYS[6])
    assert forest.shares == pytest.approx([0] * 6 + [0.5] * 4, abs=0.11)
    assert sum(Path(file).parent.name == "forest" for file in forest.files) >= 19
    assert (blank.label, blank.shape, blank.since, blank.until) == ("blank", "episode", DAYS[2], DAYS[2])
    assert [(check.label, check.holds) for check in result.checks] == [("street", False)]
    assert f"rose on {DAYS[6]}" in done.stdout and "▁▁█▁▁▁▁▁▁▁" in done.stdout
    assert done.returncode == 1 and done.stderr.splitlines()[-1].startswith(
        f"Failed: {forest.label} is 50% of {DAYS[-1]}"
    )
    assert "<polyline" in (tmp_path / "report.html").read_text() and len(pd.read_csv(tmp_path / "shares.csv")) == 30
    assert result.to_pandas()["shows blank"].sum() == 5 and "data:image" in result._repr_html_()


def test_the_gate_judges_the_latest_period(month, command, tmp_path):
    table = pd.read_csv(month)
    table[:60].to_csv(tmp_path / "past.csv")
    passed = command("trend", tmp_path / "past.csv", "--fail-above", "10%", "--json")
    assert passed.returncode == 0 and [change["label"] for change in json.loads(passed.stdout)["changes"]] == ["blank"]
    table[:30].drop([20, 21, 22]).to_csv(tmp_path / "two.csv")  # too few for a test
    assert command("trend", tmp_path / "two.csv", "--fail-above", "10%").stderr.startswith("Failed: blank is 29%")


def test_a_reference_is_the_time_before(month, shared, tmp_path):
    table = pd.read_csv(month)
    discod.save_reference(table.path[30:60].tolist() + table.path[:20].tolist(), tmp_path / "before.parquet")
    (change,) = discod.trend(table[60:], reference=tmp_path / "before.parquet").changes
    assert change.label in ("forest", "woods") and (change.since, len(change.shares)) == (None, 4)
    assert change.reached_share == pytest.approx(0.5, abs=0.06) and change.usual_share < 0.05


def test_shuffled_dates_show_no_change(month, siglip):
    rows = embed_set(table_of(pd.read_csv(month).path.tolist(), ""), siglip).embeddings[:90]
    for seed in range(3):
        table = pd.DataFrame({"embedding": list(rows), "date": np.random.default_rng(seed).permutation(DAYS * 9)})
        assert discod.trend(table, encoder=DEFAULT_MODEL).changes == []


@pytest.mark.parametrize(
    ("shares", "shape", "start"),
    [
        ([0.02] * 20 + [0.25] * 10, "step", 20),
        ([0.3] * 12 + [0.03] * 18, "step", 12),
        ([0.02] * 8 + np.linspace(0.04, 0.5, 22).tolist(), "slow", 8),
        ([0.02] * 14 + [0.5] + [0.02] * 15, "episode", 14),
    ],
)
def test_the_shape_of_a_change(shares, shape, start):
    fit = fit_change_point(np.random.default_rng(0).binomial(100, shares).astype(float), np.full(30, 100.0))
    assert fit.shape == shape and abs(fit.start - start) <= 2 * (shape == "slow")


FORMS = (
    *(
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:00+02:00",
        "%Y:%m:%d %H:%M:00",
        "%Y/%m/%d %H:%M",
        "%Y%m%d%H%M",
        "%d.%m.%Y %H:%M",
    ),
    *("%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d-%m-%Y %H:%M", "%d %b %Y %H:%M", "%A, %B %d, %Y %I:%M%p"),
)


@given(st.datetimes(datetime(2001, 1, 1), datetime(2040, 1, 1)), st.sampled_from(FORMS))
def test_dates_as_people_write_them(time, form):
    times = [time.replace(second=0, microsecond=0), datetime(2026, 1, 25)]
    assert parse_dates([*(time.strftime(form) for time in times), "n/a"], None, str) == [*times, None]


def test_numbers_and_unclear_dates():
    assert {*parse_dates(["46085", "1772582400", "1772582400000", "20260304.0"], None, str)} == {datetime(2026, 3, 4)}
    assert [parse_dates(["03/04/2026"], first, str)[0].month for first in (True, False)] == [4, 3]
    for texts, cause in ((["03/04/2026"], "ambiguous.*--day-first"), (["13/01/2026", "01/13/2026"], "month first")):
        with pytest.raises(discod.DiscodError, match=cause):
            parse_dates(texts, None, str)
    for text in ("March 4", "7", "soon"):
        with pytest.raises(discod.DiscodError, match="not a date with a year"):
            parse_dates([text], None, str)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y/%m/%d", "north/%Y%m%d", "%d.%m.%Y storm", "%d %B %Y", "EXIF"])
def test_dated_folders_and_exif(tmp_path, form):
    for number, day in enumerate(map(datetime.fromisoformat, DAYS[:3])):
        (folder := tmp_path / day.strftime(form)).mkdir(parents=True, exist_ok=True)
        tags = Image.Exif()
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = day.strftime("%Y:%m:%d 00:00:00")
        Image.new("RGB", (8, 8)).save(folder / f"{number}.jpg", exif=tags if form == "EXIF" else b"")
    Image.new("RGB", (8, 8)).save(tmp_path / "undated.jpg")
    days = dated(tmp_path, "taken")
    assert sorted(days.periods) == DAYS[:3] and "undated.jpg" in days.notes[0]
    assert sorted(set(dated(tmp_path, every="week").periods)) == ["2026-01-05", "2026-01-12"]


def test_mistakes_are_named(month, command):
    for options, cause in (
        (["--by", "when"], "no column 'when'"),
        (["--every", "month"], "one month"),
        (["--every", "x"], "hour"),
    ):
        done = command("trend", month, *options)
        assert done.returncode == 2 and cause in done.stderr


def write_video(path, photos):
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as video:
        stream = video.add_stream("mpeg4", 4, width=160, height=160, bit_rate=2_000_000)
        for photo in photos:
            for _ in range(4):
                video.mux(stream.encode(av.VideoFrame.from_image(Image.open(photo).resize((160, 160)))))
        video.mux(stream.encode())


def test_videos_are_their_frames_and_a_clip_counts_once(shared, tmp_path):
    photos = {day: scenes(shared, name)[:6] for day, name in zip(DAYS, ("street", "forest"), strict=False)}
    for day, files in photos.items():
        write_video(tmp_path / day / "clip.mp4", files)
    frames = find_images(tmp_path / DAYS[0], "")
    assert [frame.name for frame in frames] == [f"clip.mp4#t={second}" for second in range(6)]
    for frame, photo in zip(frames, photos[DAYS[0]], strict=True):
        assert np.abs(np.asarray(decode(frame), int) - Image.open(photo).resize((160, 160))).mean() < 8
    result = discod.compare(*(tmp_path / day / "clip.mp4" for day in photos))
    assert result.sets[1].distinct[0].label in ("forest", "woods", "trees") and "one scene" in " ".join(result.notes)
    trend = discod.trend(tmp_path)
    assert (trend.image_counts, trend.changes) == ([6, 6], []) and "10 of the images" in trend.notes[0]

    shutil.copy(photos[DAYS[0]][0], tmp_path / DAYS[0])
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {DAYS[0]}/clip.mp4")
    assert len(find_images(tmp_path / DAYS[0], "")) == 2
    with pytest.raises(discod.DiscodError, match="not a video"):
        discod.compare(tmp_path / "list.mp4", tmp_path / DAYS[1])
