import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from discod.slices.verdict import verdict_of
from discod.stats.auc import separation
from discod.stats.contingency import g_statistic
from discod.stats.folds import folds
from discod.stats.logit import Choice, Outcome, fit_choices, fit_outcomes
from discod.stats.permutation import permutation_p_value

scores = st.lists(st.integers(0, 5), min_size=1, max_size=12).map(np.array)


@given(scores, scores)
def test_separation_is_the_mann_whitney_share(inside, others):
    expected = stats.mannwhitneyu(inside, others).statistic / (len(inside) * len(others))
    assert separation(inside, others) == pytest.approx(expected)


@given(st.integers(0, 1000), st.integers(4, 6), st.integers(4, 6))
def test_one_column_gives_scipys_exact_test(seed, first, second):
    generator = np.random.default_rng(seed)
    a, b = generator.normal(size=first), generator.normal(1, size=second)
    expected = stats.permutation_test((a, b), lambda x, y: abs(x.mean() - y.mean()), alternative="greater").pvalue
    assert permutation_p_value([a[:, None], b[:, None]], generator) == pytest.approx(expected)


def test_many_words_buy_no_false_alarms_and_one_real_word_is_found():
    generator = np.random.default_rng(0)

    def p_value(shift):
        a, b = generator.normal(size=(2, 10, 300))
        a[:, 0] += shift
        return permutation_p_value([a, b], generator)

    assert sum(p_value(0) <= 0.05 for _ in range(100)) <= 10
    assert sum(p_value(4) <= 0.05 for _ in range(20)) == 20


@pytest.mark.parametrize(
    ("sizes", "verdict"),
    [
        ((1, 1), "too_few_images"),
        ((1, 50), "too_few_images"),
        ((3, 3), "too_few_images"),
        ((3, 4), "different"),
        ((4, 4), "different"),
    ],
)
def test_too_few_images_means_that_no_outcome_could_reach_the_level(sizes, verdict):
    sets = [np.full((size, 1), float(position)) for position, size in enumerate(sizes)]
    assert verdict_of(permutation_p_value(sets, np.random.default_rng(0))) == verdict


@given(st.integers(2, 12), st.integers(2, 12))
def test_folds_test_each_image_once_and_never_on_itself(first, second):
    sets = [np.arange(first), np.arange(second)]
    rounds = list(folds(sets, np.random.default_rng(0)))
    for position, rows in enumerate(sets):
        assert sorted(np.concatenate([unseen[position] for _, unseen in rounds])) == list(rows)
        assert all(sorted([*seen[position], *unseen[position]]) == list(rows) for seen, unseen in rounds)


@given(st.integers(1, 300), st.integers(1, 300), st.floats(0, 1), st.floats(0, 1))
def test_enrichment_is_the_g_test(size, other_size, share, other_share):
    hits, other_hits = round(share * size), round(other_share * other_size)
    table = [[hits, size - hits], [other_hits, other_size - other_hits]]
    is_more = hits * other_size > other_hits * size
    expected = stats.chi2_contingency(table, False, "log-likelihood").statistic if is_more else 0
    assert g_statistic(hits, hits + other_hits, size, size + other_size) == pytest.approx(expected, abs=1e-6)


def test_the_logits_recover_the_weights_that_made_the_data():
    generator = np.random.default_rng(0)
    choices, outcomes = [], []
    for x, y in generator.normal(size=(1500, 2, 4)):
        picked = np.argmax(2 * x - y + generator.gumbel(size=4))
        choices.append(Choice({"x": x, "y": y}, np.arange(4) == picked))
        outcomes.append(Outcome({"x": x[0], "y": y[0]}, 2 * x[0] - y[0] + generator.logistic() > 0))
    assert fit_choices(choices, 0.01, {}) == pytest.approx({"x": 2, "y": -1}, abs=0.2)
    assert fit_outcomes(outcomes, 0.01, {}) == pytest.approx({"x": 2, "y": -1}, abs=0.25)
    assert fit_outcomes(outcomes, 1e6, {"x": 7}) == pytest.approx({"x": 7, "y": 0}, abs=0.01)
