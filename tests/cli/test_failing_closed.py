"""A gate passes only what it has checked: 0 is passed, 1 failed, and 2 could not check."""

import shutil
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import discod
from discod.arrays import unit
from discod.settings import DEFAULT_MODEL

DAYS = [str(date(2026, 1, 10) + timedelta(days)) for days in range(12)]


def ending(done):
    return done.returncode, done.stderr.splitlines()[-1]


@pytest.fixture(scope="module")
def photos(shared):
    streets, mountains = (sorted((shared / "scenes" / name).iterdir()) for name in ("street", "mountain"))
    return [photo for pair in zip(streets, mountains, strict=True) for photo in pair]


@pytest.fixture
def data(photos, tmp_path):
    for number, photo in enumerate(photos[:16]):
        (folder := tmp_path / "data" / ("train", "valid")[number % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder / f"{number}.jpg")
    return tmp_path / "data"


@pytest.fixture
def leaks(command):
    return lambda *given: ending(command("inspect", *given, "--sample", 0, "--fail-on", "leaks"))


def test_clean_splits_pass_and_one_split_is_not_checked(data, leaks):
    assert leaks(data) == (0, "Passed: found no leaks.")
    assert leaks(data / "train") == (2, "Could not check: no split was recognised.")
    shutil.rmtree(data / "valid")
    assert leaks(data) == (2, "Could not check: only the split train was recognised.")


def test_an_unreadable_split_is_not_checked(data, leaks):
    for file in (data / "valid").iterdir():
        file.write_bytes(b"")
    assert leaks(data) == (2, "Could not check: 8 of the 8 files of the validation split could not be read.")


def test_a_unit_in_two_splits_leaks(data, leaks, tmp_path):
    files = sorted(data.glob("*/*"))
    table = pd.DataFrame({"path": files, "split": [file.parent.name for file in files], "patient": [*range(15), 0]})
    table.to_csv(tmp_path / "table.csv")
    assert leaks(tmp_path / "table.csv", "--unit", "patient") == (1, "Failed: found leaks (1).")


@pytest.mark.parametrize("count", [5, 32, 40, 120])
@pytest.mark.parametrize("drift", [0, 0.1], ids=["saved again", "frames"])
def test_many_copies_across_splits_never_pass(data, photos, leaks, count, drift):
    status = 1 if count == 5 or count * drift > 10 else 2  # a picture that hardly moves may be a fixed camera's
    picture = Image.open(photos[20])
    for number in range(count):
        shift = round(number * drift)
        copy = picture.crop((shift, 0, 135 + shift, 150))
        copy.save(
            data / ("train", "valid")[number % 2] / f"copy{number}.jpg", quality=50 + number % 41, comment=str(number)
        )
    returned, line = leaks(data)
    assert returned == status and ("found leaks" if status == 1 else f"{count} images, such as") in line


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("frozen", "40 of the 40 images of today are one picture"), ("empty", "30 of the 40 files of today could not")],
)
def test_a_broken_camera_does_not_pass(photos, command, tmp_path, fault, reason):
    for name in ("before", "today"):
        (tmp_path / name).mkdir()
    for number in range(40):
        shutil.copy(photos[number], tmp_path / f"before/{number}.jpg")
        content = photos[40 if fault == "frozen" else 40 + number].read_bytes()
        (tmp_path / f"today/{number}.jpg").write_bytes(b"" if fault == "empty" and number >= 10 else content)
    for flags in (["--fail-above", "10%"], ["--fail-if-different"]):
        status, line = ending(command("compare", tmp_path / "before", tmp_path / "today", *flags))
        assert status == 2 and reason in line


def test_a_last_day_of_empty_files_is_not_judged_by_the_day_before(photos, command, tmp_path):
    for number in range(40):
        (folder := tmp_path / DAYS[number // 10]).mkdir(exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(photos[number].read_bytes() if number < 30 else b"")
    status, line = ending(command("trend", tmp_path, "--fail-above", "10%"))
    assert (status, line) == (2, f"Could not check: 10 of the 10 files of {DAYS[3]} could not be read.")


@pytest.fixture(scope="module")
def made_of(vocabulary):
    """Embeddings around words."""
    generator = np.random.default_rng(0)

    def embeddings(words):
        centres = unit(vocabulary.directions[[vocabulary.worded_like(word)[-1] for word in words]])
        return centres + unit(generator.standard_normal(centres.shape))

    return embeddings


@pytest.fixture(scope="module")
def gate_of(made_of):
    def gate(days):
        """`days` has each date's counts of usual and of odd images."""
        rows = [(day, word) for day, (usual, odd) in days.items() for word in ["car"] * usual + ["cake"] * odd]
        table = pd.DataFrame({"date": [day for day, _ in rows], "embedding": list(made_of([word for _, word in rows]))})
        return discod.trend(table, encoder=DEFAULT_MODEL).gate(fail_above="10%")

    return gate


USUAL, BAD = (20, 0), (8, 12)
QUIET = dict.fromkeys(DAYS, USUAL)


@pytest.mark.parametrize(
    ("days", "outcome"),
    [
        pytest.param({}, "passed", id="quiet"),
        pytest.param(dict.fromkeys(DAYS[1:4], BAD), "passed", id="a fault that is over"),
        pytest.param(dict.fromkeys([*DAYS[1:4], DAYS[-1]], BAD), "failed", id="a fault that returns"),
        pytest.param({DAYS[-1]: BAD, "1970-01-01": (1, 0)}, "failed", id="1970"),
        pytest.param({DAYS[-1]: BAD, "2062-01-01": (1, 0)}, "failed", id="2062"),
        pytest.param(dict.fromkeys(DAYS[-4:-1], BAD) | {DAYS[-1]: (1, 0)}, "failed", id="one photo this morning"),
    ],
)
def test_a_trends_latest_images_are_judged(gate_of, days, outcome):
    assert gate_of(QUIET | days).outcome == outcome


@pytest.mark.parametrize("earlier", [{}, dict.fromkeys(DAYS[1:4], BAD)])
def test_one_odd_photo_in_a_period_of_one_does_not_fail(gate_of, earlier):
    assert gate_of(QUIET | earlier | {DAYS[-1]: (0, 1)}).outcome != "failed"


@pytest.mark.parametrize("count", [400, pytest.param(1600, marks=[pytest.mark.slow, pytest.mark.long])])
def test_dogs_and_cars_from_four_cameras_each_differ(made_of, count):
    words = ["dog"] * count + ["car"] * count
    cameras = [f"{word}{number % 4}" for number, word in enumerate(words)]
    table = pd.DataFrame({"embedding": list(made_of(words)), "set": words, "camera": cameras})
    result = discod.compare(table, by="set", unit="camera", encoder=DEFAULT_MODEL)
    assert (result.verdict, result.gate(fail_above="10%").outcome) == ("different", "failed")


def test_too_few_images_for_a_test_are_not_checked(folder_of, command):
    done = command("compare", folder_of("a", "red", "star", 2), folder_of("b", "red", "star", 2), "--fail-if-different")
    assert ending(done) == (2, "Could not check: there are too few unrelated images for a test.")
