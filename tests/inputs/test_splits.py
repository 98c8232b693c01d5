"""Splits and classes, however they are laid out, and what becomes of every file."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import discod
from discod.settings import DEFAULT_MODEL
from tests.inputs.reading import audited, inspected, rows_of
from tests.inputs.test_exports import coco, photos, voc, write, yolo


def noise(seed):
    """A picture that is a copy of no other."""
    levels = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
    return Image.fromarray(levels).resize((64, 64), Image.Resampling.BICUBIC)


def lay_out(root, pattern, splits=("train", "test")):
    """Two classes in each split. The last split's cat is a copy of the first's."""
    for number, split in enumerate(splits):
        for label, seed in (("cat", number % (len(splits) - 1)), ("dog", 10 + number)):
            write(root, {pattern.format(split=split, label=label) + f"/{label}{number}.png": noise(seed)})
    return root


EXPECTED = ["test cat cat1.png", "test dog dog1.png", "train cat cat0.png", "train dog dog0.png"]


@pytest.mark.parametrize("pattern", ["{split}/{label}", "v2/{split}/{label}", "a/b/{split}/{label}", "{label}/{split}"])
def test_splits_under_a_wrapper_or_inside_the_classes(tmp_path, pattern):
    found = inspected(write(lay_out(tmp_path, pattern), {"README.md": "Pets"}))
    assert (rows_of(found), found.gate(fail_on="leaks").outcome) == (EXPECTED, "failed")
    assert sorted(audited(tmp_path).splits) == ["test", "test", "train", "train"]


@pytest.mark.parametrize("name", ["holdout", "eval", "Held-Out", "TestSet", "pets_test", "test2017"])
def test_other_names_for_the_test_split(tmp_path, name):
    assert rows_of(inspected(lay_out(tmp_path, "{split}/{label}", ("train", name)))) == EXPECTED


def test_a_split_with_a_name_of_its_own_is_never_merged(tmp_path):
    found = inspected(lay_out(tmp_path, "{split}/{label}", ("train", "val", "test", "later")))
    assert [(leak.split, leak.twin_split) for leak in found.leaks] == [("later", "train")]
    table = pd.DataFrame([(i.path, i.class_name, i.split) for i in found.images], columns=["path", "label", "split"])
    assert rows_of(inspected(table)) == rows_of(found)
    for data in (tmp_path, table):
        assert "(2 in all: later)" in audited(data).notes[-1]


@pytest.mark.parametrize("pattern", ["x-{split}-000{number}.tar", "{split}/000{number}.tar"])
def test_the_splits_of_shards(tmp_path, pattern):
    loose = lay_out(tmp_path / "loose", "{split}/{label}")
    for file in loose.glob("*/*/*.png"):
        shard = tmp_path / "data" / pattern.format(split=file.parts[-3], number=int(file.parts[-2] == "dog"))
        shard.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".cls").write_text(file.parent.name)
        with tarfile.open(shard, "w") as archive:
            for member in (file, file.with_suffix(".cls")):
                archive.add(member, member.name)
    assert rows_of(inspected(tmp_path / "data")) == EXPECTED


def test_loose_images_beside_class_folders_are_rows_with_no_class(tmp_path):
    found = inspected(write(lay_out(tmp_path, "{split}/{label}"), {"test/loose.png": noise(10)}))
    assert rows_of(found) == sorted([*EXPECTED, "test loose.png"])
    assert {Path(leak.path).name for leak in found.leaks} == {"cat1.png", "loose.png"}
    assert [(entry.what, entry.count) for entry in audited(tmp_path).left_out] == [("Rows with no label", 1)]


YOLO_FILES = yolo("images", "labels")
VOC_FILES = photos("JPEGImages/{}.png") | voc("Annotations/{}.xml")
LISTS = {"train.txt": "./images/blue.png\n./images/red.png", "val.txt": "./images/red.png"}


@pytest.mark.parametrize(
    ("files", "leaking"),
    [
        (YOLO_FILES | LISTS | {"data.yaml": "train: train.txt\nval: val.txt\nnc: 2"}, ["red.png"]),
        (YOLO_FILES | {"data.yaml": "train: images\nval: images\nnc: 2"}, ["blue.png", "red.png"]),
        (VOC_FILES | {"ImageSets/Main/train.txt": "blue\nred", "ImageSets/Main/val.txt": "red"}, ["red.png"]),
    ],
)
def test_a_photo_in_both_lists_leaks(tmp_path, files, leaking):
    found = inspected(write(tmp_path, files))
    assert sorted(Path(leak.path).name for leak in found.leaks) == leaking
    assert found.gate(fail_on="leaks").outcome == "failed"


@pytest.mark.parametrize("kind", ["yolo", "coco"])
def test_photos_with_no_boxes_are_counted_apart(tmp_path, kind, command):
    if kind == "yolo":
        files = YOLO_FILES | {"data.yaml": "train: images\nnc: 2"}
    else:
        (content := coco())["images"].append({"id": 9, "file_name": "empty.png", "width": 64, "height": 64})
        files = photos("images/{}.png") | {"boxes.json": content}
    write(tmp_path, files | {"images/empty.png": noise(0)})
    assert "Read: 3 photos with 2 boxes." in command("inspect", tmp_path, "--sample", 0).stdout
    assert [(entry.what, entry.count) for entry in audited(tmp_path).left_out] == [("Photos with no boxes", 1)]


def test_cvats_yolo_export(tmp_path):
    files = yolo("images/Train", "labels/Train") | yolo("images/Validation", "labels/Validation")
    for split in ("Train", "Validation"):
        files[f"{split}.txt"] = f"data/images/{split}/blue.png\ndata/images/{split}/red.png\n"
    files["data.yaml"] = "Train: Train.txt\nValidation: Validation.txt\nnames: {0: blue, 1: red}\npath: ."
    found = inspected(write(tmp_path, files))
    assert [(split.name, split.class_counts) for split in found.splits] == [
        (name, {"blue": 1, "red": 1}) for name in ("train", "validation")
    ]


@pytest.mark.slow
@pytest.mark.long
def test_over_a_thousand_classes_keep_their_labels():
    centres = np.random.default_rng(0).standard_normal((1001, 768))
    rows = np.repeat(centres, 2, axis=0) + 0.3 * np.random.default_rng(1).standard_normal((2002, 768))
    table = pd.DataFrame({"embedding": [*rows, rows[0]], "label": [*np.repeat(range(1001), 2), 1]})
    found = discod.inspect(table, encoder=DEFAULT_MODEL)
    assert len(found.classes) == 1001 and [group.labels for group in found.conflicts] == [["0", "1"]]
    assert "shortcuts" not in found.not_judged


def test_a_missing_first_file_does_not_hide_the_pixels(tmp_path):
    files = [tmp_path / "lost.png", *sorted(lay_out(tmp_path, "{split}/{label}").rglob("*.png"))]
    table = pd.DataFrame({"path": files, "embedding": list(np.eye(5, 768))})
    for rows in (table, table[::-1]):
        found = inspected(rows)
        assert len(found.duplicates) == 1 and [Path(fault.path).name for fault in found.faults] == ["lost.png"]


def test_a_torch_data_set_and_a_saved_hugging_face_one(tmp_path):
    import datasets

    class Pets(torch.utils.data.Dataset):
        classes = ("cat", "dog")

        def __len__(self):
            return 4

        def __getitem__(self, index):
            return noise(range(4)[index] % 3), index % 2

    assert [(group.files, group.labels) for group in inspected(Pets()).conflicts] == [
        (["row 0", "row 3"], ["cat", "dog"])
    ]
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=["cat", "dog"])})
    rows = datasets.Dataset.from_dict({"image": [noise(0), noise(1)], "label": [0, 1]}, features)
    datasets.DatasetDict(train=rows, test=rows).save_to_disk(tmp_path)
    found = inspected(tmp_path)
    assert (found.classes, len(found.leaks)) == (["cat", "dog"], 2)
    assert len(inspected(tmp_path / "train").images) == 2


@pytest.mark.parametrize("form", [list, np.asarray])
def test_embeddings_as_pandas_writes_them_in_a_csv(tmp_path, form):
    rows = np.random.default_rng(0).standard_normal((3, 768))[[0, 1, 2, 0]]
    table = pd.DataFrame({"embedding": [form(row.tolist()) for row in rows], "split": ["train"] * 3 + ["test"]})
    table.to_csv(tmp_path / "table.csv")
    assert [(leak.path, leak.twin) for leak in inspected(tmp_path / "table.csv").leaks] == [("row 3", "row 0")]


def test_clean_csv_is_read_back_whole_with_the_users_columns(tmp_path):
    names = ["=a.png", "two\nlines.png", "c.png"]
    write(tmp_path, {name: noise(number) for number, name in enumerate(names)})
    own = {"site": ["007", "-x", "é"], "width": [1.5, 2, 3]}
    table = pd.DataFrame({"path": [tmp_path / name for name in names], "label": ["+ve", "-ve", "+ve"], **own})
    (found := inspected(table)).save(tmp_path / "out")
    again = inspected(tmp_path / "out/clean.csv")
    assert rows_of(again) == rows_of(found) and again.classes == found.classes
    for frame in (found.to_pandas(), again.to_pandas(), discod.load(tmp_path / "out").to_pandas()):
        assert (frame.site.tolist(), frame["your width"].tolist()) == tuple(own.values())
    assert (tmp_path / "out/clean.csv").read_bytes().startswith(b'"path","label","site"')


FILES = st.tuples(
    st.sampled_from(["train", "Val", "holdout", "extra", ""]),
    st.sampled_from(["cat", "dog", "unlabeled", ""]),
    st.sampled_from([*range(6), None]),  # a picture, or an empty file
)


@settings(max_examples=40)
@given(st.lists(FILES, min_size=1, max_size=10), st.sampled_from(["", "v2", "a/b"]), st.randoms())
def test_every_file_is_accounted_for_and_no_name_or_order_changes_a_gate(tmp_path_factory, files, wrapper, generator):
    files, outcomes = [("train", "cat", 0), *files], []
    for names in (range(len(files)), generator.sample(range(100, 200), len(files))):
        root = tmp_path_factory.mktemp("layout")
        contents = {
            str(Path(wrapper, split, label, f"{name}.png")): b"" if seed is None else noise(seed)
            for name, (split, label, seed) in zip(names, files, strict=True)
        }
        found = inspected(write(root, contents))
        listed = [image.path for image in found.images] + [file for entry in found.left_out for file in entry.files]
        assert sorted(listed) == sorted(str(root / name) for name in contents)

        table = found.to_pandas()[["path", "label", "split"]].sample(frac=1, random_state=generator.randrange(99))
        results = (found, inspected(table)) if found.classes else (found,)
        outcomes += [[one.gate(fail_on=name).outcome for name in ("leaks", "conflicts", "any")] for one in results]
    assert all(outcome == outcomes[0] for outcome in outcomes)
