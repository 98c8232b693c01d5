import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from discod.arrays import unit
from discod.bias.scoring import score_methods
from discod.bias.splits import assign_splits
from discod.curation.related import joined
from discod.curation.wrong_labels import estimate_label_noise
from discod.stats.corrections import holm


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 12), st.integers(0, 2)), max_size=60), st.integers(0, 9))
def test_units_and_copies_stay_on_one_side(rows, seed):
    hashes, units, labels = np.array([*rows, (98, 98, 0), (99, 99, 0)]).T
    together = joined(hashes.astype(str), units.astype(str))
    splits, _ = assign_splits(None, labels, together, np.random.default_rng(seed))
    assert set(splits) == {"validation", "test"}
    for keys in (hashes, units):
        assert not set(keys[splits == "test"]) & set(keys[splits == "validation"])


def test_a_made_split_halves_each_class():
    labels = np.repeat([0, 1, 2], [40, 10, 2])
    splits, _ = assign_splits(None, labels, np.arange(52), np.random.default_rng(0))
    assert np.bincount(labels[splits == "test"]).tolist() == [20, 5, 1]


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("train train test test", "test test validation validation"),
        ("train train validation validation", "test train train validation"),
        ("train train train train", "test test validation validation"),
    ],
)
def test_a_missing_split_is_made_and_noted(named, expected):
    splits, notes = assign_splits(named.split(), np.zeros(4, int), np.arange(4), np.random.default_rng(0))
    assert sorted(splits) == expected.split() and len(notes) == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_scores_and_intervals():
    labels, groups = np.repeat([0, 0, 1, 1], 100), np.repeat(["x", "y", "x", ""], 100)
    right = np.arange(400) % 100 < np.repeat([90, 50, 80, 20], 100)

    def score(units):
        predictions = {"m": np.where(right, labels, 1 - labels)}
        return score_methods(predictions, labels, groups, units, ["a", "b"])["m"]

    alone, in_tens = score(np.arange(400)), score(np.arange(400) // 10)
    assert (alone.worst, alone.average, alone.gap) == (0.5, 0.6, 0.1)
    assert [(group.class_name, group.group, group.size, group.accuracy) for group in alone.groups] == [
        ("a", "x", 100, 0.9),
        ("a", "y", 100, 0.5),
        ("b", "x", 100, 0.8),
    ]
    assert alone.groups[1].interval == pytest.approx([0.404, 0.596], abs=0.001)  # Wilson's
    assert alone.intervals["worst"] == pytest.approx([0.404, 0.616], abs=0.001)  # the least of three
    assert np.ptp(in_tens.intervals["average"]) > 2 * np.ptp(alone.intervals["average"])


@pytest.mark.parametrize(("groups", "size", "accuracy"), [(12, 20, 0.8), (4, 5, 0.9), (2, 100, 0.5)])
def test_the_worst_groups_interval_covers_the_truth(groups, size, accuracy):
    """All groups are equally good, so the worst one is worst by luck alone."""
    generator, labels, covered = np.random.default_rng(0), np.zeros(groups * size, int), 0
    names = np.repeat(np.arange(groups), size).astype(str)
    for _ in range(200):
        predictions = {"m": (generator.random(len(labels)) > accuracy) * 1}
        score = score_methods(predictions, labels, names, np.arange(len(labels)), ["a", "b"])["m"]
        covered += score.intervals["worst"][0] <= accuracy <= score.intervals["worst"][1]
    assert covered >= 182
    assert [group.too_small for group in score.groups] == [size < 10] * groups


def noise_after_twelve_flips(seed, classes):
    generator = np.random.default_rng(seed)
    truth = np.arange(150) % classes
    embeddings = unit(np.eye(classes, 24)[truth] + 0.1 * generator.normal(size=(150, 24))).astype(np.float32)
    labels = np.where(np.arange(150) < 12, (truth + 1) % classes, truth)
    return estimate_label_noise(embeddings, labels, np.arange(150), [np.zeros((150, classes))], generator), truth


KNOWN_MISS = "With two classes and no second opinion, vague images explain the flips too, and some seeds stay unsure."


@pytest.mark.parametrize("classes", [pytest.param(2, marks=pytest.mark.xfail(reason=KNOWN_MISS, strict=True)), 3, 4, 5])
def test_some_flipped_label_is_called_wrong(classes):
    assert all(noise_after_twelve_flips(seed, classes)[0].is_wrong[:12].any() for seed in range(40))


@given(st.integers(0, 99), st.integers(2, 5))
def test_flipped_labels_are_the_first_suspects(seed, classes):
    noise, truth = noise_after_twelve_flips(seed, classes)
    assert noise.probability[:12].min() > noise.probability[12:].max()
    assert not noise.is_wrong[12:].any()
    assert noise.suggested.tolist() == truth.tolist()
