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
from discod.curation.box_faults import calibrated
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
    assert names(suspect.path for suspect in found.counted("suspects")) == ["=twice", "mislabelled"]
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
    for sample in (0, 2):
        washers = discod.inspect(f"{shared}/awkward/washers_*/*", sample=sample)
        assert "fixed camera" in washers.notes[0] and not washers.duplicates and not washers.near_copies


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


def test_each_kind_of_copy_leaks_under_its_own_name(shared):
    train = [Image.open(file) for file in (*scenes(shared, "street", 20), *scenes(shared, "forest", 20))]
    wide = Image.open(scenes(shared, "mountain", 1)[0]).resize((600, 600))
    frames = [wide.crop((2 * n, n, 2 * n + 480, n + 480)) for n in range(40)]
    turned = [train[1 + way].transpose(way) for way in Image.Transpose]
    ImageDraw.Draw(pasted := train[10].copy()).ellipse((45, 80, 105, 125), "skyblue")
    test = [train[0], *turned, pasted, frames[20], *map(Image.open, scenes(shared, "street", 5, 30))]
    splits = {"train": train + frames[:20] + frames[21:], "test": test}
    found = discod.inspect({name: pd.DataFrame({"image": images}) for name, images in splits.items()}, sample=2)
    assert [leak.kind for leak in found.leaks] == ["exact", *["edited"] * 7, "near", "frame"]
    assert [len(group.files) for group in found.near_copies] == [40, 2]


def test_a_sample_and_a_second_look_find_what_the_whole_set_holds(messy, found):
    sampled = discod.inspect(messy, sample=30)
    assert Path(sampled.outliers[0].path).stem == "stray" and "a sample of 18" in sampled.notes[-1]
    assert "mislabelled" in names(suspect.path for suspect in sampled.counted("suspects"))
    for content in (one for one in sampled.contents if one.label in ("forest", "street")):
        (whole,) = (one for one in found.contents if one.label == content.label)
        assert content.interval[0] < whole.share < content.interval[1] and whole.interval is None


def test_embeddings_of_any_model_give_outliers_and_wrong_labels():
    generator = np.random.default_rng(0)
    labels = np.arange(300) % 3
    rows = 3 * np.eye(40)[labels] + 0.2 * generator.standard_normal((300, 40))
    rows[7], labels[[20, 21]] = 3 * np.eye(40)[9], (0, 1)
    found = discod.inspect(pd.DataFrame({"embedding": list(rows), "label": np.array(list("abc"))[labels]}))
    assert [one.path for one in found.counted("outliers")] == ["row 7"] and not found.contents
    assert {(one.path, one.suggested) for one in found.counted("suspects")} == {("row 20", "c"), ("row 21", "a")}
    assert found.expected_wrong_labels == 2


def test_faulty_missing_and_mislabelled_boxes(shared, tmp_path):
    box, photos = "0 0.3 0.3 0.4 0.4\n", scenes(shared, "street", 6)
    labels = {"fine": box, "outside": "0 0.9 0.5 0.4 0.4", "empty": box + "1 0.5 0.5 0 0.2", "doubled": box * 2}
    labels |= {"missing": box, "mislabelled": box, "disagreeing": ""}
    (tmp_path / "train").mkdir()
    for photo, (name, text) in zip([*photos, photos[0]], labels.items(), strict=True):
        shutil.copy(photo, tmp_path / f"train/{name}.jpg")
        (tmp_path / f"train/{name}.txt").write_text(text)
    (tmp_path / "data.yaml").write_text("train: train\nnames: [car, sign]")
    seen = [
        ("fine", 0, 15, 0.9),
        ("fine", 1, 90, 0.3),
        ("missing", 0, 15, 0.9),
        ("missing", 1, 90, 0.8),
        ("mislabelled", 1, 15, 0.7),
    ]
    results = [
        {"image_id": of, "category_id": kind, "bbox": [at, at, 60, 60], "score": score} for of, kind, at, score in seen
    ]
    (tmp_path / "results.json").write_text(json.dumps(results))
    found = discod.inspect(tmp_path / "data.yaml", sample=0, detections=tmp_path / "results.json")
    assert sorted((Path(one.path).stem, one.kind) for one in found.boxes) == sorted(
        (k, k) for k in labels if k != "fine"
    )
    (missing,) = (one for one in found.boxes if one.kind == "missing")
    assert missing.path.endswith("#xywh=90,90,60,60") and "1 box may be missing" in found._repr_html_()
    assert "found boxes (6)" in str(found.gate(fail_on="box"))
    kept = {Path(image.path).stem for image in found.images if image.is_kept}
    assert "fine" in kept and "disagreeing" not in kept


def test_a_thumbnails_detail_is_no_noise(shared):
    small = {
        name: [Image.open(file).resize((32, 32)) for file in scenes(shared, name, 50)] for name in ("forest", "sea")
    }
    assert "noisy" not in [shortcut.label for shortcut in discod.inspect(small, sample=0).shortcuts]


def test_a_small_thing_that_the_labellers_always_skip_ranks_below_a_large_one():
    sides = np.tile([0.03, 0.4], 40)
    is_boxed = (sides > 0.1) & (np.arange(80) != 1)
    probabilities = calibrated(np.where(sides > 0.1, 0.9, 0.99), sides, np.array(["person"] * 80, object), is_boxed)
    assert probabilities[1] > 0.8 and probabilities[0] < 0.2


def test_backgrounds_that_differ_from_the_photos_with_boxes(shared, tmp_path):
    (tmp_path / "train").mkdir()
    for scene, boxes in (("street", "0 0.5 0.5 0.6 0.6"), ("sea", "")):
        for photo in sorted((shared / "scenes" / scene).iterdir())[:12]:
            (tmp_path / f"train/{scene}{photo.name}").write_bytes(photo.read_bytes())
            (tmp_path / f"train/{scene}{photo.stem}.txt").write_text(boxes)
    (tmp_path / "data.yaml").write_text("train: train\nnames: [car]")
    found = discod.inspect(tmp_path / "data.yaml", sample=2)
    assert found.backgrounds.image_count == 12 and found.backgrounds.p_value < 0.01
    assert "The 12 photos with no boxes differ from the others" in found._repr_html_()
