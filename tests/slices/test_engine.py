"""The one test and the one loop, on slices whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from discod.arrays import as_objects, unit
from discod.inputs.numbers import numbers_in
from discod.slices.clusters import find_clusters
from discod.slices.history import runs_of
from discod.slices.measured import by_columns
from discod.slices.select import select
from discod.slices.significance import SliceTest
from discod.slices.slice import Slice, Source, Variable
from discod.stats.contingency import g_statistic, g_tail


def slices(masks, source=Source.PHRASE):
    return [Slice(source, str(number), "object", mask) for number, mask in enumerate(masks)]


def mistakes(wrong, units=None):
    return Variable.of_mask(wrong, np.ones(len(wrong), bool), np.arange(len(wrong)) if units is None else units)


@given(st.integers(1, 59), st.integers(1, 59), st.floats(4, 30))
def test_the_tail_bounds_the_hypergeometric_one_closely(members, size, statistic):
    hits = np.arange(max(0, members + size - 60), min(members, size) + 1.0)
    exact = hypergeom.pmf(hits, 60, members, size)[g_statistic(hits, members, size, 60) >= statistic].sum()
    bound = g_tail(statistic, np.array([members], float), np.array([size], float), 60)[0]
    assert exact * (1 - 1e-9) <= bound <= 1.1 * exact


def test_random_splits_of_clustered_data_seldom_list_a_change():
    p_values = []
    for generator in map(np.random.default_rng, range(60)):
        rows = generator.standard_normal((8, 16))[generator.integers(8, size=100)]
        rows = unit(rows + 0.4 * generator.standard_normal(rows.shape)).astype(np.float32)
        sets = Variable.of_sets(np.repeat([0, 1], [30, 70]), np.arange(100))
        p_values.append(SliceTest(slices(find_clusters(rows, np.eye(16, dtype=np.float32))), sets).min_p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.12 and np.mean(np.array(p_values) <= 0.5) > 0.2


def test_mistakes_that_come_by_the_unit_pass_for_a_pattern_only_without_units():
    generator = np.random.default_rng(0)
    units, claims = np.repeat(np.arange(20), 6), np.zeros(2)
    for _ in range(30):
        features = generator.normal(size=(20, 40))[units] + 0.2 * generator.normal(size=(120, 40))
        wrong, both_ways = (generator.permutation(20) < 6)[units], slices([*(features.T > 0), *(features.T <= 0)])
        claims += [SliceTest(both_ways, mistakes(wrong, by)).min_p_value <= 0.05 for by in (units, None)]
    assert claims[0] <= 4 and claims[1] == 30


def test_a_pattern_is_found_with_units_too():
    features = np.random.default_rng(0).normal(size=(200, 40))
    test = SliceTest(slices(features.T < 0), mistakes(features[:, 3] < -0.5, np.arange(200) // 4))
    (found,) = select(test, 0.05, 3)
    assert found.slice.word == "3" and found.p_value < 0.01


@pytest.mark.parametrize("correlation", [0.02, 0.1])
def test_shares_that_wander_from_day_to_day_are_no_change_and_a_step_is(correlation):
    generator, days = np.random.default_rng(0), np.arange(30).repeat(40)
    variable, size = Variable(days, runs_of(30), np.arange(1200), is_time=True), 1 / correlation - 1

    def changes(shares):
        masks = generator.random((20, 1200)) < generator.beta(shares * size, (1 - shares) * size)[:, days]
        return [one.slice.word for one in select(SliceTest(slices(masks), variable), 0.05, 3)]

    shares = np.full((20, 30), 0.2)
    assert sum(bool(changes(shares)) for _ in range(50)) <= 5
    shares[7] = np.where(np.arange(30) < 20, 0.01, 0.25)
    assert sum("7" in changes(shares) for _ in range(20)) >= 17


def test_a_measurement_wins_over_a_word_for_the_same_images():
    rows = np.arange(200)
    wrong, word = rows < 40, Slice(Source.PHRASE, "night", "scene", rows < 42)
    column = Slice(Source.COLUMN, "camera = B", "column", rows < 48)
    assert [one.slice.word for one in select(SliceTest([word, column], mistakes(wrong)), 0.05, 3)] == ["camera = B"]
    weak = Slice(Source.COLUMN, "camera = B", "column", rows % 100 < 30)
    assert [one.slice.word for one in select(SliceTest([word, weak], mistakes(wrong)), 0.05, 3)] == ["night"]


def test_a_word_about_people_must_add_to_a_measurement_that_is_not_proven_itself():
    rows = np.arange(100)
    wrong = (rows < 13) | (rows >= 91)
    many = slices(np.random.default_rng(0).random((30, 100)) < 0.5, Source.COLUMN)
    for is_of_people, expected in ((False, ["dark-haired"]), (True, [])):
        word = Slice(Source.PHRASE, "dark-haired", "appearance", rows < 16, is_of_people=is_of_people)
        small = Slice(Source.EXACT_PIXELS, "low resolution", "pixels", rows < 34)
        found = select(SliceTest([word, small, *many], mistakes(wrong)), 0.05, 3)
        assert [one.slice.word for one in found] == expected


@given(st.integers(0, 999), st.floats(0.001, 0.2))
def test_no_finding_is_above_alpha_and_the_order_of_rows_changes_none(seed, alpha):
    generator = np.random.default_rng(seed)
    masks = generator.random((12, 90)) < 0.25
    wrong, order = masks[:2].any(0) ^ (generator.random(90) < 0.2), generator.permutation(90)
    tests = (SliceTest(slices(masks[:, rows]), mistakes(wrong[rows])) for rows in (np.arange(90), order))
    found, again = (select(test, alpha, 5) for test in tests)
    assert [(one.slice.word, one.p_value) for one in found] == [(one.slice.word, one.p_value) for one in again]
    assert all(one.p_value <= alpha and one.share == one.slice.members[wrong].mean() for one in found)


def test_columns_that_give_the_variable_away_or_come_from_the_model_are_no_slices():
    levels = np.repeat([0, 1], 10)
    columns = {
        "id": range(20),
        "day": ["Monday"] * 10 + ["Tuesday"] * 10,
        "Val Loss": [0.1, 0.9] * 10,
        "Camera": ["a", "A "] * 6 + ["b"] * 8,
    }
    found = by_columns({name: as_objects(map(str, values)) for name, values in columns.items()}, levels)
    assert {one.label: one.members.sum() for one in found} == {"Camera = A ": 12, "Camera = b": 8}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("$1,250,000|$950|n/a", [1250000, 950, np.nan]),
        ("1.250.000 €|950 €", [1250000, 950]),
        ("1 250,5|0,125|\N{MINUS SIGN}3", [1250.5, 0.125, -3]),
        ("1.250,50|2,00", [1250.5, 2]),
        ("1.250|1E-3|12%", [1.25, 0.001, 0.12]),
        ("1.2.3|4", None),
        ("12|many", None),
    ],
)
def test_numbers_as_people_write_them(texts, expected):
    found = numbers_in(as_objects(texts.split("|")))
    assert found is None if expected is None else found.tolist() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("with_water", "label"), [(38, "water"), (12, "no forest")])
def test_what_the_images_show_goes_before_what_they_lack_if_it_does_as_well(with_water, label):
    rows = np.arange(100)
    water, forest = (
        Slice(Source.PHRASE, "water", "object", rows < with_water),
        Slice(Source.PHRASE, "forest", "object", rows >= 40),
    )
    (found,) = select(SliceTest([water, forest.negated()], mistakes(rows < 40)), 0.05, 1)
    assert found.slice.label == label
