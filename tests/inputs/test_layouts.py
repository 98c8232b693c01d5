import csv
import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from discod import DiscodError
from discod.results.tables import spreadsheet
from tests.inputs.reading import audited, inspected, rows_of

CLEAN = """path,label,split,group,prediction,score_cat,score_dog
a/0.png,cat,validation,sofa,cat,0.75,0.25
a/1.png,dog,validation,lawn,cat,0.5,0.5
a/2.png,cat,test,lawn,dog,0.125,0.875
a/3.png,dog,test,sofa,dog,0.0,1.0
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "a").mkdir()
    for number in range(4):
        (tmp_path / f"a/{number}.png").touch()

    def read(content, name="table.csv", classes=(), **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return audited(tmp_path / name, classes, **options)

    return read


def meaning(dataset):
    return (
        [name.lower() for name in dataset.classes],
        [path.name for path in dataset.images],
        dataset.labels.tolist(),
        dataset.splits.tolist(),
        [group.lower() for group in dataset.groups],
        dataset.predictions.tolist(),
        dataset.scores.tolist(),
    )


EXPECTED = (
    ["cat", "dog"],
    ["0.png", "1.png", "2.png", "3.png"],
    [0, 1, 0, 1],
    ["validation", "validation", "test", "test"],
    ["sofa", "lawn", "lawn", "sofa"],
    [0, 0, 1, 1],
    [[0.75, 0.25], [0.5, 0.5], [0.125, 0.875], [0.0, 1.0]],
)
SAVED_AS = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "european": re.sub(r"(\d)\.(\d)", r"\1,\2", CLEAN.replace(",", ";")),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Pets, by class,,,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "letter case": CLEAN.replace("path,label", "Path,LABEL")
    .replace("score_c", "Score C")
    .replace("png,cat,t", "png,Cat,T"),
    "typed loosely": CLEAN.replace("3.png,dog", "3.png,dog.").replace("0.png,cat", "0.png,\uff43\uff41\uff54"),
    "backslashes": CLEAN.replace("/", "\\"),
    "percentages": CLEAN.replace("0.75,0.25", "75%,25%"),
    "joined": CLEAN.replace("a/2", CLEAN.splitlines()[0] + "\na/2"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_spreadsheets_save_it(read, form):
    assert meaning(read(SAVED_AS[form])) == EXPECTED


def test_parquet_with_categories_and_columns_of_no_use(read):
    frame = pd.read_csv(io.StringIO(CLEAN)).astype({"label": "category"}).assign(boxes=[[1]] * 4, raw=[b"\xff"] * 4)
    assert meaning(read(frame.to_parquet(), "table.parquet")) == EXPECTED


@pytest.mark.parametrize(("cat", "dog"), [("0", "1"), ("0.0", "1.0"), ("FALSE", "TRUE"), ("-1", "1")])
def test_numbers_stand_for_the_classes_in_order(read, cat, dog):
    numbered = CLEAN.replace(",cat,", f",{cat},").replace(",dog,", f",{dog},")
    assert meaning(read(numbered, classes=["cat", "dog"])) == EXPECTED


def test_values_can_be_named(read):
    coded = CLEAN.replace(",cat,", ",2,").replace(",dog,", ",1,")
    assert meaning(read(coded, classes=["2=cat", "1=dog"])) == EXPECTED


def test_score_columns_follow_their_names_and_not_their_order(read):
    assert meaning(read(CLEAN, scores=["score_dog", "score_cat"])) == EXPECTED


def test_training_rows_need_no_answers(read):
    dataset = read(CLEAN + "a/0.png,cat,train,,,,\na/1.png,dog,train,,,,\n")
    assert dataset.predictions[-1] == -1 and np.isnan(dataset.scores[-1]).all()


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (CLEAN.replace("a/2", "a/9"), {}, "row 4, column 'path': no such image"),
        ("Title\n\n" + CLEAN.replace("a/2", "a/9"), {}, "row 6, column 'path'"),
        (CLEAN.replace("3.png,dog", "3.png,fox"), {"classes": ["cat", "dog"]}, "row 5, column 'label'.*'fox'"),
        (CLEAN.replace("lawn,dog", "lawn,0.93"), {"classes": ["cat", "dog"]}, "row 4, column 'prediction'.*score"),
        ("path,label,pred\na/0.png,cat,tabby\na/1.png,dog,pug", {}, "None of the model's answers.*'tabby'"),
        ('path,label\na/0.png,cat\na/1.png,dog\na/2.png,"cat, dog"', {}, "several labels.*'cat, dog'"),
        ("path,label\na/0.png,cat|dog\na/1.png,dog\na/2.png,cat", {}, "several labels"),
        ("path,label\na/0.png,\"['cat', 'fox']\"\na/1.png,['dog']", {}, "several labels"),
        (CLEAN, {"classes": ["cat", "dog", "fox"]}, "No row.*'fox'"),
        (CLEAN, {"classes": ["cat", "Cat"]}, "twice"),
        (CLEAN, {"classes": ["cat"]}, "2 to"),
        (CLEAN, {"unit": "patient"}, "no column 'patient'"),
        (CLEAN, {"scores": ["score_cat"]}, "second class"),
        (CLEAN.replace("label", "animal"), {}, "no column 'label'.*--label-column"),
        (CLEAN.replace("group", "class"), {}, "'label' and 'class'"),
        (CLEAN.replace("score_dog", "other"), {}, "no column 'score_dog'"),
        (CLEAN.replace("0.5,0.5", "0.5,#VALUE!"), {}, "row 3, column 'score_dog'"),
        (CLEAN.replace("0.5,0.5", "0,5,0,5"), {}, "row 3 has more cells"),
        (CLEAN.replace("test", "later").replace("validation", "now"), {}, "the splits later, now; expected"),
        (CLEAN.encode("utf-16"), {}, "UTF-8"),
        (CLEAN.splitlines()[0], {}, "no rows"),
        ("", {}, "no rows"),
        (CLEAN, {"name": "table.parquet"}, "Parquet"),
        (CLEAN, {"name": "table.pkl"}, "save it as .csv"),
    ],
)
def test_errors_name_the_row_or_column(read, content, options, cause):
    with pytest.raises(DiscodError, match=cause):
        read(content, **options)


def test_the_row_limit(read, monkeypatch):
    monkeypatch.setattr("discod.inputs.table.MAX_IMAGES", 3)
    with pytest.raises(DiscodError, match="more than 3 rows"):
        read(CLEAN)


@pytest.mark.parametrize("classes", [(), ("landbird", "waterbird"), ("Waterbird", "land bird")])
def test_waterbirds(read, classes):
    rows = "".join(f"{n},a/{n}.png,{n % 2},{n // 2 * 2},{n // 2},/o/ocean/1.jpg\n" for n in range(4))
    read("img_id,img_filename,y,split,place,place_filename\n" + rows, "metadata.csv")
    dataset = read(None, ".", classes)
    assert [dataset.classes[label] for label in dataset.labels] == ["landbird", "waterbird"] * 2
    assert dataset.groups.tolist() == ["land", "land", "water", "water"]
    assert (dataset.splits.tolist(), dataset.published) == (["train", "train", "test", "test"], "waterbirds")


@pytest.mark.parametrize(
    ("kaggle", "attributes", "partition", "images"),
    [
        (False, "", "", "img_align_celeba"),
        (True, "", "", "img_align_celeba/img_align_celeba"),
        (False, "Anno", "Eval", "Img/img_align_celeba"),
        (False, "Anno", "Eval", "Img/img_align_celeba.zip"),
        (True, "data", "data", "data/img_align_celeba"),
    ],
)
def test_celeba(tmp_path, kaggle, attributes, partition, images):
    is_zipped, images = images.endswith(".zip"), tmp_path / images.removesuffix(".zip")
    for folder in (images, tmp_path / attributes, tmp_path / partition):
        folder.mkdir(parents=True, exist_ok=True)
    values = {"000001.jpg": (1, -1, 1), "000002.jpg": (1, 1, -1), "000003.jpg": (-1, -1, -1)}
    for name in values:
        (images / name).touch()
    if is_zipped:
        shutil.make_archive(images, "zip", images.parent, images.name)
        shutil.rmtree(images)
    mark, suffix = (",", "csv") if kaggle else ("  ", "txt")
    head = "image_id,Bald,Blond_Hair,Male\n" if kaggle else "3\nBald Blond_Hair Male \n"
    rows = "".join(mark.join(map(str, (name, *cells))) + "\n" for name, cells in values.items())
    (tmp_path / attributes / f"list_attr_celeba.{suffix}").write_text(head + rows)
    parts = "".join(f"{name}{mark}{split}\n" for split, name in enumerate(reversed(values)))
    (tmp_path / partition / f"list_eval_partition.{suffix}").write_text("image_id,partition\n" * kaggle + parts)

    dataset = audited(tmp_path)
    assert (dataset.labels.tolist(), dataset.groups.tolist()) == ([0, 1, 0], ["male", "female", "female"])
    assert (dataset.splits.tolist(), dataset.published) == (["test", "validation", "train"], "celeba")
    swapped = audited(tmp_path / attributes / f"list_attr_celeba.{suffix}", ["blond", "not blond"])
    assert swapped.classes[swapped.labels[1]] == "blond"


def test_class_folders(tmp_path):
    for name in ("val/Cat/1.png", "val/dog/deep/2.png", "test/cat/3.png", "test/fox/4.png", "test/.hidden/5.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    found = inspected(tmp_path, classes=["dog=hound", "cat"])
    assert rows_of(found) == ["test cat 3.png", "validation cat 1.png", "validation hound 2.png"]
    assert "fox" in found.notes[0]
    assert audited(tmp_path / "val").splits is None
    with pytest.raises(DiscodError, match="no folder for the class 'cow'"):
        audited(tmp_path, ["cat", "cow"])


@pytest.mark.parametrize(
    ("folders", "expected", "left_out"),
    [
        ("cat dog unlabeled", "cat dog", "unlabeled"),
        ("cat dog Unlabelled_images train test", "cat dog", "test"),
        ("car train", "car train", None),
        ("train/cat train/dog test/cat test/dog unlabeled", "test:cat test:dog train:cat train:dog", "unlabeled"),
        ("train/cat train/dog train/unlabeled test", "train:cat train:dog", "train/unlabeled"),
        ("cat dog extras test/cat test/dog", "test:cat test:dog train:cat train:dog", "extras"),
        ("seg_train/seg_train/cat seg_test/seg_test/dog seg_pred/seg_pred", "test:dog train:cat", "seg_pred"),
    ],
)
def test_folders_that_are_no_classes(tmp_path, folders, expected, left_out):
    for folder in folders.split():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "1.png").touch()
    dataset = audited(tmp_path)
    splits = [f"{split}:" for split in dataset.splits] if dataset.splits is not None else [""] * len(dataset.labels)
    rows = [split + dataset.classes[label] for split, label in zip(splits, dataset.labels, strict=True)]
    assert sorted(rows) == expected.split()
    assert left_out in dataset.notes[0] if left_out else not dataset.notes


@pytest.mark.parametrize(("dog", "cat"), [("0", "1"), ("0.0", "1.0"), ("False", "True")])
def test_numbered_predictions_beside_named_labels(read, dog, cat):
    table = f"path,label,prediction\na/0.png,cat,{cat}\na/1.png,dog,{cat}\na/2.png,dog,{dog}\n"
    with pytest.raises(DiscodError, match=r"in the order of your model's 0, 1.*--class cat --class dog"):
        read(table)
    for classes in (["dog", "cat"], ["1=cat", "0=dog"]):
        dataset = read(table, classes=classes)
        assert [dataset.classes[answer] for answer in dataset.predictions] == ["cat", "cat", "dog"]


@pytest.mark.parametrize("gap", ["NA", "n/a", "NaN", "#N/A", "null", ""])
def test_missing_groups_and_answers(read, gap):
    table = CLEAN.replace("test", "validation")
    dataset = read(table.replace("sofa,cat", f"{gap},cat").replace("lawn,dog", f"lawn,{gap}"))
    assert (dataset.groups.tolist(), dataset.predictions.tolist()) == (["", "lawn", "sofa"], [0, 0, 1])
    assert "no answer" in dataset.notes[0] and "row 4" in dataset.notes[0]
    assert len(read(table.replace("0.125", gap)).labels) == 3


@pytest.mark.parametrize("gap", ["NA", "n/a", "NaN", "", "-1", "-1.0"])
@pytest.mark.parametrize(("cat", "dog", "classes"), [("cat", "dog", ()), ("0", "1", ()), ("0", "1", ["cat", "dog"])])
def test_rows_with_no_label_are_left_out(read, gap, cat, dog, classes):
    dataset = read(f"path,label\na/0.png,{cat}\na/1.png,{gap}\na/2.png,{dog}", classes=classes)
    assert (len(dataset.classes), dataset.labels.tolist()) == (2, [0, 1])
    assert "no label" in dataset.notes[0] and "row 3" in dataset.notes[0]


def test_answers_that_are_no_class(read):
    dataset = read('path,label,pred\na/0.png,cat,Plate\na/1.png,dog,dog\na/2.png,dog,"pug, pug-dog"\na/3.png,dog,plate')
    assert [dataset.answers[answer] for answer in dataset.predictions] == ["Plate", "dog", "pug, pug-dog", "Plate"]
    assert dataset.classes == ["cat", "dog"] and "3 in all" in dataset.notes[0]


def test_names_with_commas_are_one_label(read):
    table = 'path,label\na/0.png,maillot\na/1.png,"maillot, tank suit"\na/2.png,"tench, Tinca tinca"'
    assert len(read(table).classes) == 3


@pytest.mark.parametrize("as_parquet", [False, True])
def test_a_class_label_keeps_its_order_and_unlabelled_splits_go(read, tmp_path, as_parquet):
    import datasets

    def split(labels, predictions):
        paths = [str(tmp_path / f"a/{n}.png") for n in range(len(labels))]
        rows = datasets.Dataset.from_dict({"path": paths, "label": labels, "prediction": predictions})
        rows = rows.cast_column("label", datasets.ClassLabel(names=["zebra", "unused", "ant"]))
        if as_parquet:
            rows.to_parquet(file := tmp_path / f"{labels}.parquet".replace("[", "").replace("]", ""))
        return file if as_parquet else rows

    splits = {"train": split([0, 2, 2], [0, 1, 2]), "validation": split([2], [0]), "test": split([-1, -1], [0, 0])}
    dataset = audited(splits)
    assert (dataset.classes, dataset.splits.tolist()) == (["zebra", "ant"], ["train"] * 3)
    assert [dataset.answers[answer] for answer in dataset.predictions] == ["zebra", "unused", "ant"]
    parts = "no label", "only one class were left out (1 in all: validation", "unused"
    assert all(part in " ".join(dataset.notes) for part in parts)
    with pytest.raises(DiscodError, match="lists of labels"):
        audited(pd.DataFrame({"path": ["x.png"], "labels": [["cat", "dog"]]}))


def test_an_empty_class_folder_is_left_out(tmp_path):
    for name in ("cat/1.png", "dog/1.png", "fox/.DS_Store"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    dataset = audited(tmp_path)
    assert dataset.classes == ["cat", "dog"] and "fox" in dataset.notes[0]


def test_na_is_a_value_where_it_is_named(read):
    dataset = read(CLEAN.replace("cat", "NA").replace("sofa", "NA"), group_names=["NA=North America"])
    assert (dataset.predictions.tolist(), dataset.groups[0]) == ([1, 1, 0, 0], "North America")


@given(st.text(st.sampled_from('=+-@ \t\r\n",;a'), min_size=1))
def test_no_text_becomes_a_formula_or_a_second_cell(text):
    written = spreadsheet([{"name": text}], ["name"]).decode("utf-8-sig")
    _, (cell,) = csv.reader(io.StringIO(written, newline=""))
    assert cell in (text, f"'{text}") and not cell.lstrip().startswith(tuple("=+-@"))
