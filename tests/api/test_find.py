"""`find` on real photos, and what counting on regions changes for the other calls."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import discod
from discod.settings import DEFAULT_MODEL


def names(paths):
    return sorted(Path(path).stem for path in paths)


@pytest.fixture(scope="module")
def photos(shared, tmp_path_factory):
    """Eight streets. Three have a teapot on a ninth of the photo, each in another corner."""
    folder, teapot = tmp_path_factory.mktemp("find"), Image.open(shared / "pairs/dreambooth/teapot/00.jpg")
    for number, file in enumerate(sorted((shared / "scenes/street").iterdir())[:8]):
        photo = Image.open(file).resize((300, 300))
        if number < 3:
            photo.paste(teapot.resize((100, 100)), (200 * (number % 2), 200 * (number // 2)))
        photo.save(folder / f"{number}.jpg")
    return folder


def test_a_small_thing_is_found_where_it_is(photos, command, tmp_path):
    done = command("find", photos, "teapot", "-o", tmp_path, "--json")
    matches = discod.load(tmp_path)
    assert json.loads(done.stdout) == json.loads((tmp_path / "matches.json").read_text())
    assert names(matches.files) == ["0", "1", "2"] and matches == discod.find(photos, "teapot")
    for match in matches.images[:3]:
        number, (row, column) = int(Path(match.path).stem), divmod(int(np.argmax(match.heat)), 7)
        assert (column > 3, row > 3) == (number % 2, number // 2)
        assert max(match.heat) == pytest.approx(match.score, abs=0.01)
    table = matches.to_pandas()
    assert table.score.is_monotonic_decreasing and table.path[table.shows].tolist() == matches.files
    assert pd.read_csv(tmp_path / "matches.csv").shows.tolist() == table.shows.tolist()
    assert (tmp_path / "report.html").read_text().count("<img") == 3 * 2 + 5


def test_a_heat_map_has_the_photos_probability_and_is_cold_without_the_thing(photos):
    scores = {Path(match.path).stem: match.score for match in discod.find(photos, "teapot").images}
    for name in "07":
        assert discod.locate(photos / f"{name}.jpg", "teapot").max() == pytest.approx(scores[name], abs=0.1)
    assert scores["7"] < 0.1


def test_a_negation_is_answered_or_refused(photos, command):
    assert names(discod.find(photos, "no teapot").files) == list("34567")
    files = sorted(photos.iterdir())
    (check,) = discod.compare(files[:3], files[3:], check="Without a teapot").checks
    assert (check.strongest_in, names(check.files)) == (1, list("34567"))
    for arguments in (("find", photos, "a street with no teapot"), ("locate", files[0], "no teapot")):
        assert command(*arguments).returncode == 2


def test_a_count_is_printed_only_if_it_is_sure(photos, command):
    assert "“elephant” was not seen in the 8 images." in command("find", photos, "elephant").stdout
    unsure = command("find", photos, "window").stdout
    assert "Cannot tell how many" in unsure and " of 8" not in unsure


def test_examples_find_a_defect_that_has_no_word(shared, command):
    scratches, pits = (sorted((shared / "wild/steel" / name).iterdir())[:8] for name in ("scratches", "pitted_surface"))
    matches = discod.find(scratches[3:] + pits, like=scratches[:3])
    assert {match.path for match in matches.images[:5]} == set(map(str, scratches[3:])) and not matches.is_counted
    assert matches.files and set(matches.files) <= set(map(str, scratches))
    done = command("find", f"{shared}/wild/steel/*/0[3-7].*", "--like", pits[0], "--like", pits[1], "--json")
    assert "pitted_surface" in json.loads(done.stdout)["images"][0]["path"]


def test_examples_correct_a_phrase(shapes):
    red, blue, circles = shapes("red", "star"), shapes("blue", "star"), shapes("red", "circle")
    images = red[2:] + blue[2:] + circles[2:]
    assert sorted(discod.find(images, "star").files) == [f"row {row}" for row in range(6)]
    corrected = discod.find(images, "star", like=red[:2], unlike=blue[:2])
    assert {match.path for match in corrected.images[:3]} == {"row 0", "row 1", "row 2"}
    marked = discod.find(images, "star", unlike=images[0])
    assert (marked.images[-1].path, marked.images[-1].shows) == ("row 0", False)


def test_any_data_with_its_columns_and_its_unreadable_files(photos, tmp_path):
    table = pd.DataFrame({"path": [*sorted(photos.iterdir()), tmp_path / "lost.jpg"], "camera": list("abcdefghi")})
    matches = discod.find(table, "teapot")
    assert (sorted(matches.to_pandas().query("shows").camera), names(file.path for file in matches.skipped)) == (
        list("abc"),
        ["lost"],
    )
    (tmp_path / "images").symlink_to(photos)
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/0.txt").write_text("0 0.7 0.7 0.2 0.2\n0 0.8 0.5 0.2 0.2")
    (tmp_path / "data.yaml").write_text("train: images\nnames: [car]")
    of_boxes = discod.find(tmp_path / "data.yaml", "teapot")
    assert (len(of_boxes.images), names(of_boxes.files)) == (8, ["0", "1", "2"])


def test_images_in_memory_are_saved_with_the_search(photos, tmp_path):
    discod.find(list(map(Image.open, sorted(photos.iterdir())[:4])), "teapot").save(tmp_path)
    assert [Path(file).parent for file in discod.load(tmp_path).files] == [tmp_path / "images"] * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Say what to look for"),
        ({"unlike": "0.jpg"}, "Say what to look for"),
        ({"like": "absent.jpg"}, "absent.jpg"),
        ({"like": "0.jpg", "unlike": ["0.jpg"]}, "both as --like and as --unlike"),
    ],
)
def test_mistakes_are_named(photos, monkeypatch, options, cause):
    monkeypatch.chdir(photos)
    with pytest.raises(discod.DiscodError, match=cause):
        discod.find(photos, **options)


@settings(max_examples=5)
@given(st.lists(st.integers(0, 7), min_size=1, unique=True))
def test_an_images_score_owes_nothing_to_the_others(photos, numbers):
    scores = {match.path: match.score for match in discod.find(photos, "teapot").images}
    for match in discod.find([photos / f"{number}.jpg" for number in numbers], "teapot").images:
        assert match.score == pytest.approx(scores[match.path], abs=2e-4)


def test_a_reference_carries_regions_and_embeddings_put_both_sides_on_the_whole_vector(photos, tmp_path):
    files = sorted(photos.iterdir())
    discod.save_reference(files, reference := tmp_path / "reference.parquet")
    assert discod.find(reference, "teapot").files == discod.find(files, "teapot").files
    with_regions = discod.compare(reference, files, check="teapot").checks[0]
    embeddings = np.stack(pd.read_parquet(reference).embedding)
    by_whole = discod.compare(embeddings, embeddings, check="teapot", encoder=DEFAULT_MODEL).checks[0]
    mixed = discod.compare(embeddings, files, check="teapot", encoder=DEFAULT_MODEL).checks[0]
    assert with_regions.coverage == [3 / 8] * 2 and mixed.seen == by_whole.seen != with_regions.seen
    assert mixed.coverage == by_whole.coverage and mixed.p_value == by_whole.p_value


def test_regions_change_no_embedding_and_the_cache_stays_small(photos, siglip, empty_cache):
    pictures = [Image.open(photos / f"{number}.jpg") for number in range(2)]
    assert np.array_equal(siglip.embed_with_patches(pictures)[0], siglip.embed_images(pictures))
    key = discod.find(photos / "0.jpg", "teapot").images[0].sha256
    with sqlite3.connect(next(empty_cache.glob("*.sqlite"))) as database:
        ((size,),) = database.execute("SELECT sum(length(value)) FROM entries WHERE key = ?", [key])
    assert 49 * 256 < size < 20_000


def test_a_waterbird_lends_its_forest_no_water(shared):
    birds = pd.read_csv(shared / "birds/metadata.csv").query("y == 1 and split == 1").groupby("place").head(8)
    table = discod.find(birds, "water", image_folder=shared / "birds").to_pandas()
    assert table.groupby("place").shows.sum().tolist() == [pytest.approx(0, abs=1), 8]
