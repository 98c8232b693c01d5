"""What a colleague needs in order to check a report."""

import shutil
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import discod
from discod.results.cards import Chart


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
