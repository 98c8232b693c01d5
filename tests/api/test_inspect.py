"""`inspect` on real photos with known faults."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from scipy.sparse.csgraph import connected_components

import discod
from discod.arrays import components, unit
from discod.curation import neighbours
from discod.settings import DEFAULT_MODEL

WAYS = {
    "saved": lambda picture: picture,
    "resized": lambda picture: ImageOps.scale(picture, 0.6),
    "cropped": lambda picture: picture.crop((11, 4, 143, 138)),
    "mirrored": ImageOps.mirror,
    "brightened": lambda picture: ImageEnhance.Brightness(picture).enhance(1.3),
}


def names(paths):
    return sorted(Path(path).stem for path in paths)


def scenes(shared, name, count, start=0):
    return sorted((shared / "scenes" / name).iterdir())[start : start + count]


@pytest.fixture(scope="module")
def messy(shared, tmp_path_factory):
    root = tmp_path_factory.mktemp("inspect") / "data"
    for label in ("forest", "street"):
        for number, photo in enumerate(scenes(shared, label, 20)):
            (folder := root / ("test" if number < 4 else "train") / label).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, folder / f"{label}{number}.jpg")
    for number, (way, change) in enumerate(WAYS.items(), 5):
        change(Image.open(root / f"train/street/street{number}.jpg")).save(root / f"test/street/{way}.jpg", quality=50)
    shutil.copy(root / "train/forest/forest10.jpg", root / "train/street/=twice.jpg")
    shutil.copy(root / "train/forest/forest10.jpg", root / "train/forest/again.jpg")
    shutil.copy(shared / "pairs/dreambooth/backpack/00.jpg", root / "train/forest/stray.jpg")
    shutil.copy(scenes(shared, "forest", 1, 20)[0], root / "train/street/mislabelled.jpg")
    first, second, third = map(Image.open, scenes(shared, "street", 3, 20))
    first.filter(ImageFilter.GaussianBlur(4)).save(root / "train/street/blurry.jpg")
    ImageEnhance.Brightness(second).enhance(0.12).save(root / "train/street/dark.jpg")
    third.resize((32, 32)).save(root / "train/street/tiny.jpg")
    Image.new("RGB", (150, 150)).save(root / "train/street/blank.jpg")
    (root / "train/street/<b>unreadable.jpg").write_bytes(b"no image")
    return root


@pytest.fixture(scope="module")
def found(messy):
    return discod.inspect(messy)


def test_leaks_and_copies(found):
    twins = {Path(leak.path).stem: Path(leak.twin).stem for leak in found.leaks}
    assert twins == {way: f"street{number}" for number, way in enumerate(WAYS, 5)}
    assert [names(group.files) for group in found.conflicts] == [["=twice", "again", "forest10"]]
    assert len(found.duplicates) == 6


def test_faults_outliers_labels_and_contents(found):
    faults = {Path(fault.path).stem.removeprefix("<b>"): fault.kind for fault in found.faults}
    assert faults.pop("forest16") == "dark"  # as it was taken, with a mean level of 31
    assert faults == {kind: kind for kind in ("unreadable", "blank", "tiny", "dark", "blurry")}
    assert (Path(found.outliers[0].path).stem, found.outliers[0].label) == ("stray", "backpack")
    assert names(suspect.path for suspect in found.suspects) == ["=twice", "mislabelled"]
    assert {content.label for content in found.contents[:2]} == {"forest", "street"}
    assert [(split.name, split.class_counts) for split in found.splits] == [
        ("train", {"forest": 18, "street": 23}),
        ("test", {"forest": 4, "street": 9}),
    ]


def test_the_saved_folder(found, messy, tmp_path):
    before = sorted(messy.rglob("*"))
    found.save(tmp_path / "report")
    assert discod.load(tmp_path / "report") == found and sorted(messy.rglob("*")) == before
    page = (tmp_path / "report/report.html").read_text()
    assert "5 of 13 test images are also in train." in page and "<b>unreadable.jpg" not in page and "data:image" in page
    issues = pd.read_csv(tmp_path / "report/issues.csv")
    assert names(issues.path[issues.issue == "leak"]) == sorted(WAYS)
    assert found.to_pandas().is_leak.sum() == 5 and "data:image" in found._repr_html_()

    clean = discod.inspect(tmp_path / "report/clean.csv", sample=0)
    dropped = set(names(image.path for image in found.images)) - set(names(image.path for image in clean.images))
    assert dropped - {"again", "forest10"} == {*WAYS, "=twice", "<b>unreadable"} and len(dropped) == 8
    assert not clean.duplicates


def test_the_gate(messy, command):
    failed = command("inspect", messy, "--sample", 0, "--fail-on", "shortcuts,Leaks", "--json")
    assert (failed.returncode, failed.stderr.splitlines()[-1]) == (1, "Failed: found leaks (5).")
    assert json.loads(failed.stdout)["model"] is None
    passed = command("inspect", messy, "--sample", 12, "--fail-on", "shortcuts")
    assert passed.returncode == 0 and "From the pixels: 5 of 13" in passed.stderr and "saw 12 of" in passed.stdout
    for options in (["--fail-on", "leeks"], ["--fail-on", "outliers", "--sample", 0], ["--sample", -1]):
        assert command("inspect", messy, *options).returncode == 2


def test_a_clean_set_gets_a_short_page(shared, command, tmp_path):
    photos = {label: scenes(shared, label, 16, 4) for label in ("forest", "street")}
    found = discod.inspect(photos)
    assert not (found.duplicates or found.shortcuts or found.suspects or found.faults)
    assert "Nothing wrong was found" in found._repr_html_()


def test_other_photos_of_one_thing_are_no_copies(shared):
    products = [*shared.glob("pairs/grocery/*/*.jpg"), *sorted(shared.glob("birds/images/*.jpg"))[:150]]
    assert not discod.inspect(products, sample=0).duplicates
    washers = discod.inspect(f"{shared}/awkward/washers_*/*", sample=0)
    assert "fixed camera" in washers.notes[0] and not washers.duplicates


def tagged(picture):
    ImageDraw.Draw(picture).rectangle((112, 128, 146, 146), "black")
    ImageDraw.Draw(picture).rectangle((118, 133, 140, 141), "white")
    return picture


@pytest.mark.parametrize(
    ("plant", "label"),
    [
        (lambda picture: ImageOps.scale(picture, 0.5), "low resolution"),
        (lambda picture: picture.filter(ImageFilter.GaussianBlur(2.5)), "blurry"),
        (ImageOps.grayscale, "greyscale"),
        (tagged, "a stamp or watermark at the bottom right"),
    ],
)
def test_shortcuts_in_the_pixels(shared, plant, label):
    pictures = {name: list(map(Image.open, scenes(shared, name, 50))) for name in ("mountain", "street")}
    for name, count in (("mountain", 35), ("street", 2)):
        pictures[name][:count] = map(plant, pictures[name][:count])
    first = discod.inspect(pictures, sample=0).shortcuts[0]
    assert (first.label, first.class_name) == (label, "mountain")
    assert (first.share, first.other_share) == pytest.approx((0.7, 0.04), abs=0.1)
    assert len({f"row {row}" for row in range(35)}.symmetric_difference(first.files)) <= 5


def test_labels_dealt_at_random_have_no_shortcut_in_the_pixels(shared):
    table = pd.DataFrame({"path": sorted(shared.glob("scenes/*/[01]?.jpg"))})
    labels = (random.Random(seed).choices("abc", k=len(table)) for seed in range(10))
    assert not any(discod.inspect(table.assign(label=dealt), sample=0).shortcuts for dealt in labels)


def test_images_in_memory_embeddings_and_missing_files(shared, tmp_path):
    files = scenes(shared, "forest", 12, 4)
    held = discod.inspect([Image.open(file) for file in (*files, files[0])], sample=0)
    assert held.duplicates[0].files == ["row 0", "row 12"]
    held.save(tmp_path / "held")
    assert all(Path(file).is_file() for file in discod.load(tmp_path / "held").duplicates[0].files)

    discod.save_reference(files, tmp_path / "reference.parquet")
    assert discod.inspect(tmp_path / "reference.parquet").contents[0].label == "forest"
    rows = np.stack(pd.read_parquet(tmp_path / "reference.parquet").embedding)
    table = pd.DataFrame({"embedding": list(rows[[*range(12), 3]]), "split": ["train"] * 12 + ["test"]})
    assert discod.inspect(table, encoder=DEFAULT_MODEL).leaks[0].twin == "row 3"
    with pytest.raises(discod.DiscodError, match="Name the model"):
        discod.inspect(rows)

    table = pd.DataFrame(
        {"path": [files[0], files[0], tmp_path / "lost.jpg"], "label": ["a", "NA", "b"], "split": "Test"}
    )
    listed = discod.inspect(table.assign(split=["Train", "Test", ""]), sample=0)
    assert (len(listed.leaks), listed.conflicts, listed.faults[0].kind) == (1, [], "unreadable")


def test_the_photos_of_a_detection_set_leak_and_not_their_boxes(shared, tmp_path):
    for split, photos in (("train", scenes(shared, "street", 2)), ("valid", scenes(shared, "street", 2, 1))):
        (tmp_path / split).mkdir()
        for photo in photos:
            shutil.copy(photo, tmp_path / split)
            (tmp_path / split / f"{photo.stem}.txt").write_text("0 0.3 0.3 0.4 0.4\n1 0.6 0.6 0.5 0.5\n")
    (tmp_path / "data.yaml").write_text("train: train\nval: valid\nnames: [car, sign]")
    found = discod.inspect(tmp_path)
    assert [(Path(leak.path).name, Path(leak.twin).name) for leak in found.leaks] == [("01.jpg", "01.jpg")]
    assert "1 of 2 validation images is also" in found._repr_html_()
    assert found.to_pandas().is_kept.tolist() == [True] * 4 + [False] * 2 + [True] * 2


def test_compare_notices_copies_that_were_saved_again(shared, tmp_path):
    for photo in (photos := scenes(shared, "forest", 6, 4)):
        Image.open(photo).save(tmp_path / photo.name, quality=60)
    assert "Near copies of one picture are in both sets (6 in all" in discod.compare(photos, tmp_path).notes[0]


def test_a_large_set_is_searched_through_an_index(shared, monkeypatch):
    pictures = list(map(Image.open, sorted(shared.glob("scenes/*/[01]?.jpg"))))
    pictures += [change(picture) for change, picture in zip(WAYS.values(), pictures[::20], strict=False)]
    monkeypatch.setattr(neighbours, "_MAX_EXACT", 100)
    groups = [group.files for group in discod.inspect(pictures, sample=0).duplicates]
    assert groups == [[f"row {20 * n}", f"row {120 + n}"] for n in range(5)]
    rows = unit(np.random.default_rng(0).standard_normal((600, 32)))
    rows = np.vstack([rows, rows[:9] + 0.001]).astype(np.float32)
    assert [group.files[0] for group in discod.inspect(rows, sample=0).duplicates] == [f"row {n}" for n in range(9)]


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=15))
def test_components_are_scipys(links):
    links, graph = np.array(links, np.intp).reshape(-1, 2), np.zeros((12, 12))
    graph[*links.T] = 1
    numbers = connected_components(graph, directed=False)[1]
    assert components(links, 12).tolist() == [np.argmax(numbers == number) for number in numbers]
