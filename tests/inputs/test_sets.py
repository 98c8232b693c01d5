"""Sets from tables and from embeddings."""

import json

import numpy as np
import pandas as pd
import pytest

import discod
from discod.encoders.embed import embed_set
from discod.inputs.read import table_of
from discod.settings import DEFAULT_MODEL


def firsts(result):
    return [result.shared[0].label, *(found.distinct[0].label for found in result.sets)]


@pytest.fixture
def rows(folder_of):
    folders = {name: folder_of(f"{n}", name.lower(), "star") for n, name in enumerate(("Red", "Green", "Blue"))}
    return [
        (f"{path.parent.name}/{path.name}", name)
        for name, folder in folders.items()
        for path in sorted(folder.iterdir())
    ]


@pytest.fixture(scope="module")
def embeddings(siglip, shapes):
    return [embed_set(table_of(shapes("red", shape, 8), ""), siglip).embeddings for shape in ("star", "triangle")]


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("path,camera\n", "{},{}\n"),
        ("\ufeffExport of May\r\n\r\nFile Name;Camera \r\n", "{};{}\r\n;\r\n"),
        ("image\tCAMERA\n", '"{}"\t {} \n'),
    ],
)
def test_a_column_gives_the_sets(rows, tmp_path, top, line):
    rows[1] = rows[1][0].replace("/", "\\"), "RED"
    (tmp_path / "table.csv").write_bytes((top + "".join(line.format(*row) for row in rows)).encode())
    result = discod.compare(tmp_path / "table.csv", by="camera")
    assert [(found.name, found.image_count) for found in result.sets] == [("Red", 5), ("Green", 5), ("Blue", 5)]
    assert firsts(result) == ["star", "red", "green", "blue"]


@pytest.mark.parametrize(
    ("last", "options", "cause"),
    [
        ("", {}, "--by"),
        ("", {"by": "lens"}, "no column 'lens'"),
        ("", {"by": "camera", "unit": "patient"}, "no column 'patient'"),
        ("0/9.png,Red", {"by": "camera"}, "row 17.*no such image"),
        (",Red", {"by": "camera"}, "row 17.*is empty"),
    ],
)
def test_a_tables_faults_are_named(rows, tmp_path, last, options, cause):
    (tmp_path / "table.csv").write_text("\n".join(["path,camera", *map(",".join, rows), last]))
    with pytest.raises(discod.DiscodError, match=cause):
        discod.compare(tmp_path / "table.csv", **options)


def test_embeddings_in_any_form_give_the_same_words(embeddings, command, tmp_path):
    for name, vectors in zip("ab", embeddings, strict=True):
        np.save(tmp_path / f"{name}.npy", (7 * vectors).astype(np.float16))
        pd.DataFrame({"embedding": list(vectors)}).to_parquet(tmp_path / f"{name}.parquet")
    table = pd.DataFrame({"vector": list(np.concatenate(embeddings)), "site": ["x"] * 8 + ["y"] * 8})
    table.to_parquet(tmp_path / "both.parquet")
    assert firsts(discod.compare(*embeddings, encoder=DEFAULT_MODEL)) == ["red", "star", "triangle"]
    for number, given in enumerate((["a.npy", "b.npy"], ["a.parquet", "b.npy"], ["both.parquet"])):
        options = ["--encoder", DEFAULT_MODEL, "-o", tmp_path / f"run{number}", *(["--by", "site"] * (len(given) == 1))]
        assert command("compare", *(tmp_path / name for name in given), *options).returncode == 0
        assert firsts(discod.load(tmp_path / f"run{number}")) == ["red", "star", "triangle"]


def test_unfit_embeddings_are_refused(embeddings, tmp_path):
    good, holed = embeddings[0], embeddings[1].copy()
    holed[3, 0] = np.nan
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    for bad, cause in (
        (good[:, :512], "512 wide.*768"),
        (holed, "row 3"),
        (good[0], "shape"),
        (tmp_path / "pickled.npy", "not a readable"),
    ):
        with pytest.raises(discod.DiscodError, match=cause):
            discod.compare(good, bad, encoder=DEFAULT_MODEL)
    with pytest.raises(discod.DiscodError, match="Name the model"):
        discod.compare(*embeddings)


def test_a_large_sets_scores_go_in_a_table_that_moves_with_the_run(embeddings, tmp_path, monkeypatch):
    monkeypatch.setattr("discod.api.listing.MAX_LISTED", 20)
    monkeypatch.setattr("discod.api.listing._ON_THE_MAP", 10)
    noise = 0.02 * np.random.default_rng(0).standard_normal((200, 768))
    discod.compare(np.tile(embeddings[0], (25, 1)) + noise, embeddings[1], encoder=DEFAULT_MODEL).save(tmp_path / "run")
    discod.load(tmp_path / "run").save(tmp_path / "copy")
    large, small = json.loads((tmp_path / "copy/concepts.json").read_text())["sets"]
    assert (large["image_count"], small["scores_file"]) == (200, None)
    scores = pd.read_parquet(tmp_path / "copy" / large["scores_file"])
    assert len(large["images"]) < len(scores) == 200
    assert large["images"][large["distinct"][0]["examples"][0][0]]["row"] == scores["row"][scores["a-1"].idxmax()]
