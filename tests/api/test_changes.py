"""The list of changes, related images, setting images aside, and saved references."""

import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

import discod
from discod.arrays import unit
from discod.evaluation.changes import Mixtures, Planted, Planter, score_trial
from discod.evaluation.effects import HELD_OUT_EFFECTS, TUNING_EFFECTS
from discod.settings import DEFAULT_MODEL

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def drift(shared, tmp_path_factory):
    """Streets and mountains. Today there are also forests, blurred photos, and frames from a dead camera."""
    root = tmp_path_factory.mktemp("drift")
    photos = {name: sorted((shared / "scenes" / name).iterdir()) for name in ("street", "mountain", "forest")}
    usual = [photo for pair in zip(photos["street"], photos["mountain"], strict=False) for photo in pair]
    for folder, files in (
        ("before", usual[:44]),
        ("today/usual", usual[44:64]),
        ("today/forest", photos["forest"][:12]),
    ):
        (root / folder).mkdir(parents=True)
        for file in files:
            shutil.copy(file, root / folder / f"{file.parent.name}-{file.name}")
    for name in ("blurry", "blank"):
        (root / "today" / name).mkdir()
    for number, photo in enumerate(usual[64:76]):
        Image.open(photo).filter(ImageFilter.GaussianBlur(3)).save(root / f"today/blurry/{number}.jpg")
        Image.new("RGB", (150, 150)).save(root / f"today/blank/{number}.jpg")
    return root


def folders_by_label(result):
    return {
        change.label.replace("woods", "forest"): sorted({Path(file).parent.name for file in change.files})
        for change in result.changes
    }


def test_each_change_is_listed_once_with_its_files(drift, command, tmp_path):
    done = command("compare", drift / "before", drift / "today", "-o", tmp_path, "--fail-above", "15%")
    result = discod.load(tmp_path)
    assert folders_by_label(result) == {"forest": ["forest"], "blurry": ["blurry"], "blank": ["blank"]}
    for change in result.changes:
        assert (change.set, change.trend, change.share) == ("today", "new", round(len(change.files) / 56, 4))
        assert len(change.files) == 12 if change.confidence is None else len(change.files) >= 10
        assert change.p_value <= 0.03 and all(map(Path.is_file, map(Path, change.files)))
    counts = re.findall(r"\d+% of today, against 0% of before|\d+ of 56 +0 of \d+", done.stdout)
    assert (done.returncode, len(counts)) == (1, 3)
    assert "What changed" in (tmp_path / "report.html").read_text()
    sheet = pd.read_csv(tmp_path / "changes.csv")
    assert list(sheet.file) == [file for change in result.changes for file in change.files]
    table = result.to_pandas()
    assert (
        len(table) == 100 and table.changes.explode().value_counts().to_dict() == sheet.label.value_counts().to_dict()
    )

    assert command("compare", drift / "before", drift / "today", "--fail-above", "0.3").returncode == 0
    assert "share under 1" in command("compare", drift / "before", drift / "today", "--fail-above", "30").stderr
    assert {change.trend for change in discod.compare(drift / "today", drift / "before").changes} == {"gone"}


def test_ignoring_a_change_removes_it_and_the_verdict_follows(drift):
    def compare(**options):
        return discod.compare(drift / "before", drift / "today", **options)

    assert set(folders_by_label(compare(ignore="blur"))) == {"forest", "blank"}
    assert set(folders_by_label(compare(about="quality"))) == {"blurry", "blank"}
    nothing = compare(ignore=["blurry", "forest", "blank"])
    assert (nothing.verdict, nothing.changes) == ("no_difference_found", [])


def test_a_difference_of_whole_sets_is_set_aside_too(shapes):
    red, blue = shapes("red", "star", 8), shapes("blue", "star", 8)
    assert discod.compare(red, blue, ignore="colour").verdict == "no_difference_found"
    assert discod.compare(red, blue, ignore="pizza").verdict == "different"
    assert discod.compare(red, shapes("blue", "triangle", 8), ignore="colour").verdict == "different"
    assert discod.compare(red, shapes("red", "triangle", 8), about="colour").verdict == "no_difference_found"


def test_a_reference_stands_in_for_its_images(drift, command, tmp_path):
    before = shutil.copytree(drift / "before", tmp_path / "before")
    direct, file = discod.compare(before, drift / "today"), tmp_path / "before.parquet"
    assert command("reference", before, "-o", file).returncode == 0
    assert "already exists" in command("reference", before, "-o", file).stderr
    shutil.rmtree(before)
    saved = discod.compare(file, drift / "today")
    assert (saved.changes, saved.p_value, saved.sets[0].images) == (
        direct.changes,
        direct.p_value,
        direct.sets[0].images,
    )
    saved.save(tmp_path / "run")
    with pytest.raises(discod.DiscodError, match="another model or precision"):
        discod.compare(file, drift / "today", precision="float16")


def test_two_new_classes_are_two_changes_and_a_shift_is_a_third(vocabulary):
    generator = np.random.default_rng(0)
    words = {word.label: vector for word, vector in zip(vocabulary.words, vocabulary.directions, strict=True)}

    def images(**counts):
        centres = unit(np.repeat([words[label] for label in counts], list(counts.values()), axis=0))
        return centres + unit(generator.standard_normal(centres.shape))

    before, after = images(car=57, chair=54, cake=9), images(car=30, chair=27, cake=33, dog=15, guitar=15)
    changes = discod.compare(before, after, encoder=DEFAULT_MODEL).changes
    assert {change.label: (change.trend, change.rows) for change in changes} == {
        "cake": ("more common", list(range(57, 90))),
        "dog": ("new", list(range(90, 105))),
        "guitar": ("new", list(range(105, 120))),
    }


@pytest.mark.parametrize("effect", [name for name in TUNING_EFFECTS | HELD_OUT_EFFECTS if name != "watermark"])
def test_the_pixels_name_a_fault(shared, tiny_clip, effect):
    """With a model that sees nothing, so that only the pixel measures can have found it."""
    alter, words = (TUNING_EFFECTS | HELD_OUT_EFFECTS)[effect]
    photos = [Image.open(path).convert("RGB") for path in sorted((shared / "scenes/buildings").iterdir())[:24]]
    altered = [alter(photo, 0.8).convert("RGB") for photo in photos[12:]]
    (change,) = discod.compare(photos[:12], altered, encoder=tiny_clip, related="off").changes
    assert set(change.label.lower().removesuffix("s").split()) & set(words.split())
    assert (change.set, change.confidence) == ("B", None) and change.share >= 0.75


def test_look_alike_sets_are_still_compared(shared):
    awkward = shared / "awkward"
    assert discod.compare(awkward / "washers_whole", awkward / "washers_cracked").verdict == "different"
    camera = discod.compare(awkward / "camera_sharp", awkward / "camera_blurred")
    assert (camera.verdict, [(change.label, change.share) for change in camera.changes]) == (
        "different",
        [("blurry", 1)],
    )
    assert any("Each set is one scene" in note for note in camera.notes)
    dead = discod.compare(awkward / "camera_sharp", [Image.new("RGB", (64, 64))] * 10)
    assert dead.verdict == "different" and ("blank", 10) in [
        (change.label, len(change.rows)) for change in dead.changes
    ]


@pytest.mark.long
def test_clips_stay_together(shared, tmp_path):
    photos = random.Random(0).sample(sorted(shared.glob("scenes/*/*.jpg")), 24)
    first, second = Planter({"any": photos}, {}, [], tmp_path).split_clips(random.Random(0))
    verdicts = [discod.compare(first, second, related=related).verdict for related in ("auto", "off")]
    assert verdicts == ["no_difference_found", "different"]


def test_subfolders_can_be_the_groups(shapes, tmp_path, command):
    """Three cameras a set are too few, however many frames they took."""
    for name, shape in (("a", "star"), ("b", "triangle")):
        for number, picture in enumerate(shapes("red", shape, 6)):
            (tmp_path / name / str(number % 3)).mkdir(parents=True, exist_ok=True)
            picture.save(tmp_path / name / str(number % 3) / f"{number}.png")
    runs = [
        command("compare", tmp_path / "a", tmp_path / "b", "--json", *more) for more in ([], ["--related", "folders"])
    ]
    assert [json.loads(run.stdout)["verdict"] for run in runs] == ["different", "too_few_images"]
    assert "several subfolders" in command("compare", tmp_path / "a/0", tmp_path / "b", "--related", "folders").stderr


def test_the_benchmark_needs_the_name_and_the_files(drift):
    result = discod.compare(drift / "before", drift / "today")

    def planted(word, folder, count=12):
        return Planted(
            "new", word, frozenset(word.split()), frozenset(map(str, sorted((drift / folder).iterdir())[:count]))
        )

    trial = Mixtures([], [], [planted("forest wood", "today/forest"), planted("sea", "today/blurry")])
    outcomes, unplanted = score_trial(trial, result.changes)
    assert ([outcome["found"] for outcome in outcomes], unplanted) == ([True, False], ["blank"])
    assert not score_trial(Mixtures([], [], [planted("forest wood", "today/forest", 5)]), result.changes)[0][0]["found"]
