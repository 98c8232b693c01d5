"""One judgement of each image, and the same photos wherever they are counted or listed."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

import discod
from discod.app.run_view import RunView
from discod.results.comparison.record import ideas_of
from discod.results.comparison.view import headlines
from discod.settings import DEFAULT_MODEL

pytestmark = pytest.mark.slow


def photos(folder, count=None):
    return sorted(folder.iterdir())[:count]


def lit(view, idea):
    dots = view.dots(view.choices[idea.id])
    return sorted(view.images[dot.set].paths[dot.position] for dot in dots if dot.is_lit)


def test_guitars_and_violins_are_counted_once_and_alike_everywhere(command, shared, tmp_path):
    folders = [shared / f"wild/actions/playing_{name}" for name in ("guitar", "violin")]
    shown = command("compare", *folders, "--check", "Guitars", "--check", "man", "-o", tmp_path).stdout
    result, report = discod.load(tmp_path), (tmp_path / "report.html").read_text()
    sheet, view = pd.read_csv(tmp_path / "concepts.csv"), RunView(result, tmp_path)
    for folder, found, label in zip(folders, result.sets, ("guitar", "violin"), strict=True):
        concept = found.distinct[0]
        own = [file for file in concept.files if Path(file).parent == folder]
        # One violinist has a guitar at the edge of his photo, and one guitarist stands beside a violinist.
        assert concept.label == label and len(own) >= 18 and len(concept.files) - len(own) <= 1 + 2
        assert re.search(rf"{folder.name} .* {len(own)} of 20 ", shown) and f"in {len(own)} of 20 photos" in report
        assert sorted(concept.files) == sorted(sheet.file[sheet.id == concept.id]) == lit(view, concept)
        assert [change.files for change in result.changes if change.concept == concept.id] == [own]
    assert not re.search(r"\b(gone|new|Change)\b", shown) and "What changed" not in report
    assert result.checks[0].files == result.sets[0].distinct[0].files
    assert result.checks[1].coverage[0] >= 0.7


def test_a_thing_in_every_photo_is_shared_and_sets_nothing_apart(shared):
    result = discod.compare(*(shared / f"wild/sports/horse_{name}" for name in ("racing", "jumping")), check="horse")
    assert (result.shared[0].label, result.shared_is_notable, result.checks[0].holds) == ("horse", True, False)
    assert min(result.shared[0].coverage) >= 0.9


def test_a_style_is_seen_however_it_is_spelt(shared):
    pictures = [Image.open(path) for path in photos(shared / "wild/actions/playing_guitar", 12)]
    result = discod.compare(pictures[:6], list(map(ImageOps.grayscale, pictures[6:])), check="Black and white")
    assert (result.checks[0].holds, result.checks[0].coverage[1]) == (True, 1)


@pytest.fixture(scope="module")
def scenes(shared):
    return photos(shared / "scenes/forest", 52), photos(shared / "scenes/street", 8)


def test_only_the_photos_that_show_it_are_lit(scenes, tmp_path):
    forests, streets = scenes
    result = discod.compare(forests[:30], forests[30:] + streets, check=["street", "pizza"])
    view, (street, pizza) = RunView(result, tmp_path), result.checks
    assert lit(view, street) == lit(view, result.sets[1].distinct[0]) == sorted(street.files)
    assert set(map(str, streets)) <= set(street.files)
    assert (lit(view, pizza), street.holds, pizza.holds) == ([], True, False)


@pytest.mark.xfail(strict=True, reason="Regions take the paths and the one road of five forests for streets.")
def test_no_forest_is_counted_as_a_street(scenes):
    forests, streets = scenes
    assert sorted(discod.find(forests + streets, "street").files) == list(map(str, streets))


def test_a_few_images_outside_the_sample_are_counted(scenes, siglip, monkeypatch):
    monkeypatch.setattr("discod.slices.samples.SAMPLE_SIZE", 20)
    monkeypatch.setattr("discod.api.listing.MAX_LISTED", 100)
    forests, streets = (siglip.embed_images([Image.open(path) for path in paths[:4]]) for paths in scenes)
    first, second = np.vstack([np.tile(streets, (150, 1)), forests[:3]]), np.tile(forests, (150, 1))
    result = discod.compare(first, second, encoder=DEFAULT_MODEL, related="off", check="forest")
    assert "in 600 of 600 photos of B and 3 of 603 of A" in result._repr_html_()
    assert result.to_pandas().query("set == 'A' and `shows check-1: forest`").row.tolist() == [600, 601, 602]


def test_near_twins_are_told_apart_and_not_counted(shared):
    result = discod.compare(shared / "wild/sports/bobsled", shared / "wild/sports/luge")
    assert result.verdict == "different"
    for line in headlines(result)[1:]:
        assert "cannot be counted surely" in line.evidence and not re.search(r"\d", line.evidence)


@settings(max_examples=6)
@given(data=st.data())
def test_every_count_is_the_length_of_its_list(scenes, tmp_path_factory, data):
    pool, folder = [*scenes[0][:8], *scenes[1]], tmp_path_factory.mktemp("run")
    order, cuts = data.draw(st.permutations(pool)), data.draw(st.sets(st.integers(1, 15), min_size=1, max_size=2))
    sets = [list(part) for part in np.split(np.array(order), sorted(cuts))]
    discod.compare(*sets, check=["street", "a leafy wood"]).save(folder, thumbnails=False)
    result, sheet = discod.load(folder), pd.read_csv(folder / "concepts.csv")
    view, table, report = RunView(result, folder), result.to_pandas(), (folder / "report.html").read_text()
    stored = json.loads((folder / "concepts.json").read_text())["checks"]
    assert [len(entry["files"]) for entry in stored] == [len(check.files) for check in result.checks]
    for idea in ideas_of(result):
        counts = [len(set(idea.files) & set(map(str, files))) for files in sets]
        assert idea.coverage == [count / len(files) for count, files in zip(counts, sets, strict=True)]
        assert idea.files == table.path[table[f"shows {idea.id}: {idea.label}"]].tolist()
        printed = idea.files if idea.is_counted else []
        assert sheet.file[sheet.id == idea.id].tolist() == printed
        if focus := view.choices.get(idea.id):
            assert lit(view, idea) == sorted(printed if idea.is_counted else map(str, pool))  # no count dims no dot
            if said := re.search(r"in (\d+) of (?:all )?\d+ photos", view.card(focus).sentence):
                assert int(said[1]) == (
                    counts[focus.home or 0] if focus.home is not None or not sets[2:] else sum(counts)
                )
                assert said[0] in report
    # An image is judged by itself, whatever set it is in.
    assert set(result.checks[0].files) == set(map(str, scenes[1]))


def test_images_in_memory_get_their_files_when_they_are_saved(shapes, tmp_path):
    result = discod.compare(shapes("red", "star"), shapes("red", "circle"))
    result.save(tmp_path)
    saved = discod.load(tmp_path)
    assert result.sets[0].distinct[0].files == []
    assert saved.sets[0].distinct[0].files == [image.path for image in saved.sets[0].images]


def test_a_label_has_one_list_of_files_and_is_not_both_shared_and_distinct(shared):
    result = discod.compare(*(shared / "wild/sports" / name for name in ("swimming", "water_polo")))
    distinct = {concept.label: concept for found in result.sets for concept in found.distinct}
    assert "swimming" in distinct and distinct.keys().isdisjoint(concept.label for concept in result.shared)
    assert result.changes
    for change in result.changes:
        assert change.files == [file for file in distinct[change.label].files if Path(file).parent.name == change.set]


def test_a_thing_that_both_sets_have_is_more_in_one_and_not_only_in_it(folder_of, command):
    stars, mixed = folder_of("stars", "red", "star", 8), folder_of("mixed", "red", "circle", 8)
    folder_of("mixed/more", "blue", "star", 1)
    shown = command("compare", stars, mixed).stdout
    assert re.search(r"More in stars .* 8 of 8 +1 of 9", shown) and "Only in mixed" in shown
