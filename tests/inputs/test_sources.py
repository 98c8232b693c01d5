"""Data where it lives: every form gives the answer of folders."""

import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from PIL import Image

import discod
from discod.inputs.images.decode import decode
from discod.settings import DEFAULT_MODEL
from tests.inputs.reading import audited

SHAPES = ("star", "triangle")


@pytest.fixture(scope="module")
def root(tmp_path_factory, shapes):
    root = tmp_path_factory.mktemp("sources") / "photos"
    for shape in SHAPES:
        (root / shape).mkdir(parents=True)
        for number, picture in enumerate(shapes("red", shape)):
            picture.save(root / shape / f"{number}.png")
    return root


@pytest.fixture
def table(root):
    files = sorted(root.glob("*/*.png"))
    return pd.DataFrame({"path": list(map(str, files)), "label": [file.parent.name for file in files]})


def answer(result):
    scores = [[image.scores["a-1"] for image in found.images] for found in result.sets]
    labels = [result.shared[0].label, *(found.distinct[0].label for found in result.sets)]
    return result.verdict, labels, np.round(scores, 2).tolist()


@pytest.fixture(scope="module")
def expected(root):
    found = answer(discod.compare(*(root / shape for shape in SHAPES)))
    assert found[:2] == ("different", ["red", *SHAPES])
    return found


def as_batch(files):
    return np.stack([Image.open(file) for file in files])


@pytest.mark.parametrize(
    "form",
    [
        as_batch,
        lambda files: list(as_batch(files)),
        lambda files: torch.from_numpy(as_batch(files)).permute(0, 3, 1, 2) / 255,
        lambda files: torch.utils.data.DataLoader(torch.from_numpy(as_batch(files)).permute(0, 3, 1, 2), 2),
        lambda files: [file.read_bytes() for file in files],
        lambda files: pd.Series(files),
        lambda files: pd.DataFrame({"file_name": files}),
    ],
)
def test_images_in_memory(root, expected, form, tmp_path):
    result = discod.compare({shape.title(): form(sorted((root / shape).iterdir())) for shape in SHAPES})
    assert ([found.name for found in result.sets], answer(result)) == (["Star", "Triangle"], expected)
    assert "data:image/jpeg" in result._repr_html_()
    result.save(tmp_path)
    assert np.array_equal(decode(Path(discod.load(tmp_path).sets[0].images[0].path)), Image.open(root / "star/0.png"))


def test_normalised_tensors_are_refused():
    with pytest.raises(discod.DiscodError, match="undo any normalisation"):
        discod.compare(*torch.linspace(-2, 2, 2 * 5 * 3 * 64).reshape(2, 5, 3, 8, 8))


def hugging_face(table):
    import datasets

    rows = {"image": [{"bytes": Path(path).read_bytes(), "path": Path(path).name} for path in table.path]}
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=list(SHAPES))})
    return datasets.Dataset.from_dict(rows | {"label": list(map(SHAPES.index, table.label))}, features)


def with_bytes(table):
    return table.assign(image=[Path(path).read_bytes() for path in table.path]).drop(columns="path")


def workbook(table, folder):
    with pd.ExcelWriter(folder / "table.xlsx") as writer:
        pd.DataFrame({"About": ["An export"]}).to_excel(writer, sheet_name="Cover", index=False)
        table.to_excel(writer, sheet_name="Rows", startrow=2, index=False)
    return folder / "table.xlsx"


def parquet_shards(table, folder):
    for index in range(2):
        hugging_face(table).shard(2, index).to_parquet(folder / f"data/train-{index}.parquet")
    return folder / "data"


def webdataset(table, folder):
    for index, rows in enumerate((table[:3], table[3:])):
        with tarfile.open(folder / f"shard-00{index}.tar", "w") as shard:
            for row in rows.itertuples():
                shard.add(row.path, f"{row.Index}.png")
                (folder / "label").write_text(row.label)
                shard.add(folder / "label", f"{row.Index}.cls")
    return f"{folder}/shard-{{000..001}}.tar"


def zipped_table(table, folder):
    with zipfile.ZipFile(folder / "data.zip", "w") as archive:
        archive.writestr("metadata.csv", table.assign(path=[f"{n}.png" for n in table.index]).to_csv(index=False))
        for row in table.itertuples():
            archive.write(row.path, f"{row.Index}.png")
    return folder / "data.zip"


def collages(table, folder):
    """Each picture within a larger one, at x = 40 and y = 20."""
    folder.mkdir(parents=True)
    for row in table.itertuples():
        collage = Image.new("RGB", (400, 320), "green")
        collage.paste(Image.open(row.path), (40, 20))
        collage.save(folder / f"{row.Index}.png")
    return enumerate(table.label)


def coco(table, folder):
    rows = list(collages(table, folder / "val2017"))
    content = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n, _ in rows],
        "categories": [{"id": 7 + n, "name": name} for n, name in enumerate(SHAPES)],
        "annotations": [
            {"image_id": n, "category_id": 7 + SHAPES.index(name), "bbox": [40, 20, 256, 256]} for n, name in rows
        ],
    }
    (folder / "annotations").mkdir()
    (folder / "annotations/instances_val2017.json").write_text(json.dumps(content))
    return folder / "annotations/instances_val2017.json"


def yolo(table, folder):
    (folder / "labels/val").mkdir(parents=True)
    for n, name in collages(table, folder / "images/val"):
        (folder / f"labels/val/{n}.txt").write_text(f"{SHAPES.index(name)} {168 / 400} {148 / 320} 0.64 0.8\n")
    (folder / "data.yaml").write_text(yaml.safe_dump({"val": "images/val", "names": list(SHAPES)}))
    return folder / "data.yaml"


def voc(table, folder):
    (folder / "Annotations").mkdir()
    box = "<bndbox><xmin>41</xmin><ymin>21</ymin><xmax>296</xmax><ymax>276</ymax></bndbox>"
    for n, name in collages(table, folder / "JPEGImages"):
        thing = f"<object><name>{name}</name>{box}</object>"
        (folder / f"Annotations/{n}.xml").write_text(f"<annotation><filename>{n}.png</filename>{thing}</annotation>")
    return folder


TABLES = {
    "frame": lambda table, _: table,
    "frame of bytes": lambda table, _: with_bytes(table),
    "frame of pictures": lambda table, _: table.assign(path=list(map(Image.open, table.path))),
    "data set": lambda table, _: hugging_face(table),
    "parquet": lambda table, folder: with_bytes(table).to_parquet(folder / "t.parquet") or folder / "t.parquet",
    **{make.__name__: make for make in (workbook, parquet_shards, webdataset, zipped_table, coco, yolo, voc)},
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_for_compare_and_audit(table, expected, form, tmp_path, caplog):
    data = TABLES[form](table, tmp_path)
    result = discod.compare(data, by="label")
    assert ([found.name for found in result.sets], answer(result)) == (list(SHAPES), expected)
    result.save(tmp_path / "run")
    discod.load(tmp_path / "run")
    report = (tmp_path / "run/report.html").read_text()
    assert "missing or changed" not in (caplog.text + report).lower() and "data:image/jpeg" in report

    dataset = audited(data)
    assert (dataset.classes, dataset.labels.tolist()) == (list(SHAPES), [0] * 5 + [1] * 5)
    assert all(map(np.array_equal, map(decode, dataset.images), map(Image.open, table.path)))


def test_an_audit_of_images_in_memory(root, table, tmp_path, tiny_clip):
    def audit(data):
        return discod.audit(data, encoder=tiny_clip)

    scored = table.assign(prediction=["star"] * 7 + ["triangle"] * 3)
    from_files, held = audit(scored), audit(with_bytes(scored))
    assert (held.methods, held.images[3].path) == (from_files.methods, "row 3")
    held.save(tmp_path)
    assert "row 3" in (tmp_path / "groups.csv").read_text() and "data:image/jpeg" in held._repr_html_()
    by_class = audited({shape: as_batch((root / shape).iterdir()) for shape in SHAPES})
    by_split = audited({"validation": hugging_face(table), "test": table})
    assert by_class.classes == by_split.classes and by_split.splits.tolist() == ["validation"] * 10 + ["test"] * 10


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_archives_are_read_in_place(root, expected, kind, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "photos", kind, root.parent, "photos"))
    assert answer(discod.compare(*(archive / "photos" / shape for shape in SHAPES))) == expected
    halves = [shutil.make_archive(tmp_path / shape, kind, root / shape) for shape in SHAPES]
    result = discod.compare(*halves)
    assert ([found.name for found in result.sets], answer(result)) == (list(SHAPES), expected)
    assert audited(archive).classes == list(SHAPES)
    assert len(list(tmp_path.iterdir())) == 3

    archive.write_bytes(archive.read_bytes()[:3000])
    with pytest.raises(discod.DiscodError, match="not a readable archive"):
        discod.compare(archive, root)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_that_unpacks_to_too_much_is_refused(root, kind, tmp_path, monkeypatch):
    monkeypatch.setattr("discod.inputs.images.archives.ALWAYS_ALLOWED_BYTES", 10**6)
    (tmp_path / "zeros").mkdir()
    (tmp_path / "zeros/0.png").write_bytes(bytes(10**7))
    with pytest.raises(discod.DiscodError, match="100 times its size"):
        discod.compare(shutil.make_archive(tmp_path / "zeros", kind, tmp_path / "zeros"), root)


def test_shards_of_embeddings(tmp_path):
    rows = np.random.default_rng(0).standard_normal((2, 12, 768)).astype(np.float32)
    for name in "ab":
        (tmp_path / name).mkdir()
    for number in range(12):
        np.save(tmp_path / f"a/{number}.npy", rows[0, [number]])
        pd.DataFrame({"embedding": [rows[1, number]]}).to_parquet(tmp_path / f"b/{number}.parquet")
    given = [
        (tmp_path / "a", f"{tmp_path}/b/*.parquet"),
        (torch.tensor(rows[0]), pd.DataFrame({"vector": list(rows[1])})),
    ]
    whole = discod.compare(*rows, encoder=DEFAULT_MODEL).to_pandas().drop(columns="set")
    for sets in given:
        assert discod.compare(*sets, encoder=DEFAULT_MODEL).to_pandas().drop(columns="set").equals(whole)


def test_where_chooses_rows(table, command, tmp_path, expected):
    pd.concat([table, table.assign(label="other")]).to_csv(file := tmp_path / "table.csv")
    assert answer(discod.compare(file, by="label", where={"label": list(SHAPES)})) == expected
    assert "No row of" in command("compare", file, "--by", "label", "--where", "label=cat").stderr


def test_values_as_spreadsheets_leave_them(table, tmp_path):
    extra = table[:4].assign(label=["NaN", "n/a", "", "11"], unit="x")
    typed = table.assign(label=["1", "1.0"] * 2 + ["1"] + ["2"] * 5, unit=["7", "7.0", "n/a", "n/a", *"abcdef"])
    pd.concat([typed, extra]).assign(notes="x" * 200_000).to_csv(tmp_path / "table.csv", index=False)
    result = discod.compare(tmp_path / "table.csv", by="label", unit="unit")
    assert [(found.name, found.image_count) for found in result.sets] == [("1", 5), ("2", 5)]
    assert result.p_value == pytest.approx(1 / 126 / 0.9)  # 4 units against 5
    notes = " ".join(result.notes)
    assert all(text in notes for text in ("no label were left out (3 in all", "row 15)", "no unit count"))


@pytest.mark.parametrize("later", ["ok", '"ok"', '5"'])
def test_an_open_quotation_mark_is_named(table, tmp_path, later):
    notes = ["ok"] * 5 + ['"dim', "ok", later, "ok", "ok"]
    lines = [f"{row.path},{row.label},{note}" for row, note in zip(table.itertuples(), notes, strict=True)]
    (tmp_path / "table.csv").write_text("\n".join(["path,label,note", *lines]))
    with pytest.raises(discod.DiscodError, match="line 7: a quotation mark"):
        discod.compare(tmp_path / "table.csv", by="label")
