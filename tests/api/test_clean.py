"""`clean`: each format comes out as it went in, and nothing goes without a reason."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

import discod
from discod.app.inspection_view import InspectionView
from discod.cleaning.files import Files

PICTURES = [
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (8, 8, 3), np.uint8)).resize((64, 64))
    for seed in range(60)
]
SPLITS = ("train", "val", "test")
few = settings(max_examples=12, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
# Each is a picture, its split, its class, and its JPEG quality.
rows = st.lists(
    st.tuples(st.integers(0, 5), st.sampled_from(SPLITS), st.sampled_from("ab"), st.sampled_from([90, 95])), max_size=10
)


def put(path, picture, quality=95):
    path.parent.mkdir(parents=True, exist_ok=True)
    PICTURES[picture].save(path, quality=quality)
    return path


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def class_folders(root, rows):
    usual = [(10 + n, SPLITS[n % 3], "ab"[n % 2], 95) for n in range(12)]
    for number, (picture, split, label, quality) in enumerate([*usual, *rows]):
        put(root / split / label / f"{number}.jpg", picture, quality)
    return root


@few
@given(rows, st.sampled_from([None, "50,25,25"]))
def test_the_output_passes_accounts_for_every_file_and_is_final(tmp_path_factory, rows, split):
    root = tmp_path_factory.mktemp("clean")
    before = contents(data := class_folders(root / "data", rows))
    cleaning = discod.clean(data, root / "once", split=split, sample=0)
    assert discod.inspect(root / "once", sample=0).gate(fail_on="leaks,conflicts,duplicates").outcome == "passed"
    dropped = {change.path for change in cleaning.changes if change.change == "dropped"}
    written = {Path(name).name: content for name, content in contents(root / "once").items() if name != "changes.csv"}
    assert written == {Path(name).name: content for name, content in before.items() if name not in dropped}
    assert len(written) == 12 + len({row[0] for row in rows}) and contents(data) == before
    assert not discod.clean(root / "once", root / "twice", split=split, sample=0).changes


@few
@given(rows, st.lists(st.tuples(st.integers(0, 21), st.sampled_from([None, "keep", "drop", "relabel"])), max_size=6))
def test_the_table_and_the_folder_follow_any_decisions(tmp_path_factory, rows, decisions):
    root = tmp_path_factory.mktemp("decide")
    (found := discod.inspect(class_folders(root / "data", rows), sample=0)).save(root / "report")
    view, last = InspectionView(found, root / "report"), {}
    for position, decision in decisions:
        view.choices.record(position := position % len(found.images), decision, "b")
        last[position] = decision
    assert view.choices.review.read() == {position: decision for position, decision in last.items() if decision}
    wanted = {
        (Path(image.path).name, "b" if last.get(n) == "relabel" else image.class_name)
        for n, image in enumerate(found.images)
        if (last[n] != "drop" if last.get(n) else image.is_kept)
    }
    found.save(root / "report", overwrite=True)
    table = pd.read_csv(root / "report/clean.csv")
    assert {(Path(row.path).name, row.label) for row in table.itertuples()} == wanted
    discod.clean(root / "report", root / "out")
    assert {(file.name, file.parent.name) for file in (root / "out").rglob("*.jpg")} == wanted


def test_a_decision_belongs_to_a_row(tmp_path):
    files = [put(tmp_path / name, 0) for name in ("train/a/x.jpg", "test/a/x.jpg", "test/a/y.jpg")]
    view = InspectionView(discod.inspect(tmp_path, sample=0), tmp_path)
    view.choices.record(view.choices.places[str(files[1]), "test"][0], "drop")
    for file in files[1:]:
        file.unlink()
    put(tmp_path / "test/a/z.jpg", 1)
    assert not InspectionView(discod.inspect(tmp_path, sample=0), tmp_path).choices.review.read()

    (tmp_path / "review.csv").unlink()
    view = InspectionView(
        discod.inspect(pd.DataFrame({"path": files[0], "split": ["train", "test"]}), sample=0), tmp_path
    )
    assert view.questions(view.cards[0].galleries[0].groups[0]) == [1, 0]
    view.choices.record(1, "keep")
    assert view.warnings() == "1 leak stays, such as x.jpg."
    for position in (0, 1):
        view.choices.record(position, "drop")
    assert view.warnings() == "No copy is kept of 1 picture, such as x.jpg."
    view.choices.record(0, "keep")
    assert [image.is_kept for image in view.choices.applied().images] == [True, False]


def test_new_splits_keep_units_whole_and_a_table_keeps_its_columns(tmp_path, command):
    table = pd.DataFrame({"id": [f"{n:03}" for n in range(60)], "y": np.arange(60) % 2, "patient": np.arange(60) // 3})
    table["file"] = [put(tmp_path / f"photos/{n // 30}/{n % 30}.jpg", n).relative_to(tmp_path) for n in range(60)]
    table.to_csv(tmp_path / "data.csv", index=False, sep=";")
    options = ["--split", "70,15,15", "--unit", "patient", "--sample", 0]
    done = command("clean", tmp_path / "data.csv", "-o", tmp_path / "out", *options)
    assert done.returncode == 0 and "train: 42 (70%, for 70%)" in done.stdout
    written = pd.read_csv(tmp_path / "out/metadata.csv", dtype={"id": str})
    assert written[["id", "y", "patient"]].equals(table[["id", "y", "patient"]])
    assert written.groupby("patient").split.nunique().max() == 1 and written.groupby("split").y.nunique().min() == 2
    for old, new in zip(table.file, written.file, strict=True):
        assert (tmp_path / old).read_bytes() == (tmp_path / "out" / new).read_bytes()
    assert (
        command("inspect", tmp_path / "out", "--unit", "patient", "--sample", 0, "--fail-on", "leaks").returncode == 0
    )
    for wrong in (["-o", tmp_path / "out"], ["-o", tmp_path / "other", "--split", "70,15"]):
        assert command("clean", tmp_path / "data.csv", *wrong).returncode == 2


def test_hugging_faces_layout(tmp_path):
    for split, pictures in (("train", (0, 1, 2)), ("test", (2, 3))):
        lines = [{"file_name": put(tmp_path / f"data/{split}/{n}.jpg", n).name, "text": f"photo {n}"} for n in pictures]
        (tmp_path / f"data/{split}/metadata.jsonl").write_text("\n".join(map(json.dumps, lines)))
    cleaning = discod.clean(tmp_path / "data", tmp_path / "out", sample=0)
    assert pd.read_csv(tmp_path / "out/test/metadata.csv").to_dict("records") == [
        {"file_name": "3.jpg", "text": "photo 3"}
    ]
    assert cleaning.counts == {"train": 3, "test": 1} and not cleaning.notes


# A photo's name, picture, split and boxes. The copy in val has more boxes than the one in train.
PHOTOS = [("a", 0, "train", 1), ("b", 1, "train", 2), ("empty", 2, "train", 0), ("a", 0, "val", 3), ("c", 3, "val", 1)]


def yolo(root):
    for name, picture, split, count in PHOTOS:
        put(root / f"images/{split}/{name}.jpg", picture)
        (root / f"labels/{split}").mkdir(parents=True, exist_ok=True)
        lines = (f"{n % 2} {n / 8} 0 {n / 8 + 0.25} 0 {n / 8} 0.25\n" for n in range(count))
        (root / f"labels/{split}/{name}.txt").write_text("".join(lines))
    (root / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [cat, dog]\ndownload: x.sh")


def coco(root):
    for part, ids in (("train", (1, 2)), ("val", (2, 1))):
        own = [photo for photo in PHOTOS if photo[2] == part]
        images = [{"id": k, "file_name": put(root / f"{part}/{p[0]}.jpg", p[1]).name} for k, p in enumerate(own)]
        boxes = [(k, n) for k, photo in enumerate(own) for n in range(photo[3])]
        entries = [
            {"id": j, "image_id": k, "category_id": ids[n % 2], "bbox": [8 * n, 0, 16, 16], "pose": n}
            for j, (k, n) in enumerate(boxes)
        ]
        categories = [{"id": ids[0], "name": "cat"}, {"id": ids[1], "name": "dog"}]
        content = {"images": images, "annotations": entries, "categories": categories}
        (root / part / "_annotations.coco.json").write_text(json.dumps(content))


def voc(root):
    (root / "Annotations").mkdir(parents=True)
    (root / "ImageSets/Main").mkdir(parents=True)
    for name, picture, split, count in PHOTOS:
        stem = put(root / f"JPEGImages/{name}-{split}.jpg", picture).stem
        edges = "<xmin>{}</xmin><ymin>1</ymin><xmax>{}</xmax><ymax>16</ymax>"
        box = "<object><name>{}</name><bndbox>" + edges + "</bndbox></object>"
        things = "".join(box.format(("cat", "dog")[n % 2], 8 * n + 1, 8 * n + 16) for n in range(count))
        (root / f"Annotations/{stem}.xml").write_text(
            f"<annotation><filename>{stem}.jpg</filename>{things}</annotation>"
        )
        with (root / f"ImageSets/Main/{split}.txt").open("a") as listing:
            listing.write(stem + "\n")


def boxes_of(folder):
    images = discod.inspect(folder, sample=0).images
    return Counter((Path(i.path).name[0], i.split, i.class_name, i.path.partition("xywh=")[2]) for i in images)


@pytest.mark.parametrize("make", [yolo, coco, voc])
def test_a_detection_set_keeps_its_backgrounds_and_the_copy_with_more_boxes(tmp_path, make):
    make(tmp_path / "data")
    cleaning = discod.clean(tmp_path / "data", tmp_path / "out", sample=0)
    assert sorted((change.split, change.change) for change in cleaning.changes) == [
        ("train", "dropped"),
        ("validation", "moved"),
    ]
    counts = (("a", "train", 3), ("b", "train", 2), ("c", "validation", 1))
    wanted = Counter(
        (name, split, ("cat", "dog")[n % 2], f"{8 * n},0,16,16") for name, split, count in counts for n in range(count)
    )
    assert boxes_of(tmp_path / "out") == wanted + Counter([("e", "train", None, "")])
    if make is yolo:
        assert set(yaml.safe_load((tmp_path / "out/data.yaml").read_text())) == {"train", "val", "names"}
        assert (tmp_path / "out/train/labels/a.txt").read_text() == (tmp_path / "data/labels/val/a.txt").read_text()
    if make is coco:
        assert [entry["pose"] for entry in COCO(tmp_path / "out/annotations/instances_train.json").anns.values()] == [
            0,
            1,
            0,
            1,
            2,
        ]

    (found := discod.inspect(tmp_path / "data", sample=0)).save(tmp_path / "report")
    first, second = (n for n, image in enumerate(found.images) if Path(image.path).name[0] == "b")
    view = InspectionView(found, tmp_path / "report")
    view.choices.record(first, "drop")
    view.choices.record(second, "relabel", "Cat")
    discod.clean(tmp_path / "report", tmp_path / "decided")
    assert [key for key in boxes_of(tmp_path / "decided") if key[0] == "b"] == [("b", "train", "cat", "8,0,16,16")]


def test_images_in_memory_an_archive_and_an_unreadable_file(tmp_path):
    found = discod.inspect({"../a": PICTURES[:3], "b": PICTURES[2:5]}, sample=0)
    assert "is a table" in discod.clean(found, tmp_path / "held").notes[-1]
    assert pd.read_csv(tmp_path / "held/metadata.csv").label.tolist() == ["../a"] * 3 + ["b"] * 2
    (class_folders(tmp_path / "data", []) / "train/a/bad.jpg").write_bytes(b"no image")
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "data")
    (change,) = discod.clean(archive, tmp_path / "out", sample=0).changes
    assert (change.path, change.reason.split(":")[0]) == ("train/a/bad.jpg", "unreadable")
    assert contents(tmp_path / "out").keys() ^ contents(tmp_path / "data").keys() == {"changes.csv", "train/a/bad.jpg"}


def test_an_interrupted_run_leaves_nothing_and_the_original_is_safe(tmp_path, monkeypatch):
    data = class_folders(tmp_path / "data", [])
    with pytest.raises(discod.DiscodError, match="never changed"):
        discod.clean(data, data / "out", sample=0)
    discod.clean(data, tmp_path / "out", sample=0)
    (tmp_path / "out/train/a/0.jpg").write_bytes(b"mended in place")
    assert Image.open(data / "train/a/0.jpg").size == (64, 64)

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Files, "write", stop)
    with pytest.raises(KeyboardInterrupt):
        discod.clean(data, tmp_path / "stopped", sample=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "out"]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "frame", "splits"])
def test_columns_of_lists_and_objects_are_written_as_json(form, tmp_path):
    paths = [
        put(tmp_path / "data" / SPLITS[n // 2 * 2] / f"{n}.jpg", picture) for n, picture in enumerate((0, 0, 1, 2))
    ]
    data = pd.DataFrame({"file_name": list(map(str, paths)), "n": range(4)})
    data["tags"], data["embedding"] = [["é", str(n)] for n in range(4)], [[1.0, float(n)] for n in range(4)]
    if form != "frame":
        data["objects"] = [{"area": [n]} for n in range(4)]
    if form == "splits":
        for folder, part in data.drop(columns="embedding").groupby([path.parent for path in paths]):
            part.to_json(folder / "metadata.jsonl", orient="records", lines=True)
    data.to_json(tmp_path / "table.jsonl", orient="records", lines=True)
    data.to_parquet(tmp_path / "table.parquet")
    given = {"frame": data, "splits": tmp_path / "data"}.get(form, tmp_path / f"table.{form}")

    discod.clean(given, tmp_path / "out", sample=0)
    written = pd.concat(map(pd.read_csv, (tmp_path / "out").rglob("metadata.csv")))
    assert len(written) == 3
    for name in set(data) - {"file_name", "n", "embedding" if form == "splits" else ""}:
        assert list(map(json.loads, written[name])) == data[name][written.n].tolist()
