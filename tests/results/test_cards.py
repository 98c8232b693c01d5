"""What a colleague needs in order to check a report."""

import re
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import discod
from discod.results.cards import Chart
from discod.results.comparison.record import Change
from discod.results.comparison.view import changes_to_show
from discod.results.finding import Shortcut, Suspect
from discod.results.inspection import view
from discod.results.trend.view import cards


@given(st.sets(st.integers(1, 400), min_size=1, max_size=40))
def test_a_charts_labels_never_overprint(days):
    places = np.array([0, *sorted(days)], float)
    names, count = [f"2026-01-{day:02.0f}" for day in places], len(places)
    chart = Chart.of("", places, names, [0.5] * count, [(0.4, 0.6)] * count, [10] * count)
    assert all(right - left >= 11 * len(name) for (left, name), (right, _) in pairwise(chart.ticks))


def test_a_gap_is_not_drawn_as_a_rise():
    places = np.array([0, 1, 2, 5, 6, 66, 67], float)
    chart = Chart.of("", places, list("abcdefg"), [0] * 5 + [1] * 2, [(0, 1)] * 7, [10] * 7)
    assert [len(line.split()) for _, line in chart.stretches] == [5, 2]


def test_an_inspections_report_stands_alone(shared, tmp_path):
    for scene in ("sea", "street"):
        for photo in sorted((shared / "scenes" / scene).iterdir())[:7]:
            for split in ("train", "test"):
                (folder := tmp_path / "data" / split / scene).mkdir(parents=True, exist_ok=True)
                shutil.copy(photo, folder)
    discod.inspect(tmp_path / "data", sample=0).save(tmp_path / "out")
    report = (tmp_path / "out/report.html").read_text()
    assert "6 of 14 are shown" in report and "test/sea/00.jpg" in report and ".csv" not in report


def test_every_suspect_has_its_caption_and_a_shortcut_its_other_side(folder_of, tmp_path):
    stars, circles = (sorted(folder_of(f"data/{shape}", "red", shape, 20).iterdir()) for shape in ("star", "circle"))
    found = discod.inspect(tmp_path / "data", sample=0)
    rows = {Path(image.path): row for row, image in enumerate(found.images)}
    suspects = [Suspect(str(path), "star", "circle", 0.9, rows[path]) for path in stars]
    shortcut = Shortcut(
        label="dark",
        kind="pixels",
        accuracy=1,
        class_name="star",
        share=1,
        other_share=0,
        p_value=0.01,
        files=list(map(str, stars)),
    )
    by_id = {
        card.id: card for card in view.cards(replace(found, suspects=suspects, shortcuts=[shortcut]), in_full=True)
    }

    (gallery,) = by_id["suspects"].galleries
    assert ["circle" in shot.caption for (shot,) in gallery.groups] == [True] * 20
    _, others = by_id["shortcuts-0"].galleries
    assert {Path(shot.path) for (shot,) in others.groups} <= set(circles) and others.groups


def test_a_trends_pictures_have_their_dates():
    trend = discod.load(Path(__file__).parents[1] / "promises/trend-1")
    shots = [shot for gallery in cards(trend)[0].galleries for (shot,) in gallery.groups]
    assert shots and all(re.fullmatch(r"\d{4}-\d\d-\d\d", shot.caption) for shot in shots)
    (shot,) = cards(replace(trend, every="week"))[0].galleries[0].groups[0]
    assert shot.caption.startswith("Week of 2026")


@pytest.mark.parametrize(("confidence", "is_shown"), [(0.02, True), (0.3, True), (0.9, False)])
def test_a_measured_change_never_hides_behind_a_guess(shapes, confidence, is_shown):
    result = discod.compare(shapes("red", "star"), shapes("red", "circle"))
    first, second = result.sets
    concept = replace(second.distinct[0], label="blurry", confidence=confidence, is_counted=True)
    facts = {"share": 0.6, "other_share": 0, "p_value": 0.001, "trend": "new", "rows": [0, 1, 2], "examples": [0]}
    change = Change(id="change-1", label="blurry", kind="pixels", set=second.name, concept=concept.id, **facts)
    result = replace(result, sets=[first, replace(second, distinct=[concept])], changes=[change])
    assert changes_to_show(result) == ([change] if is_shown else [])
