import numpy as np
import pytest

from discod.bias.harm import FixOnValidation

CELLS = np.repeat([0, 1, 2, 3], [400, 100, 100, 400])


def right_in(*shares):
    return np.concatenate(
        [np.arange(size) % 20 < 20 * share for size, share in zip(np.bincount(CELLS), shares, strict=True)]
    )


def objection(before, after, shown=None, units=None):
    shown = np.zeros((1000, 0), bool) if shown is None else shown[:, None]
    units = np.arange(1000) if units is None else units
    return FixOnValidation(before, CELLS // 2, CELLS, units, np.ones(1000), shown).objection(after * 1.0)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ((0.9, 0.85, 0.85, 0.9), None),
        ((0.95, 0.6, 0.9, 0.95), "no_gain"),
        ((0.95, 0.9, 0.55, 0.95), "no_gain"),
        ((0.8, 0.8, 0.8, 0.8), "costs_too_much"),
    ],
)
def test_a_fix_must_lift_the_worst_group_at_little_cost(after, expected):
    assert objection(right_in(0.95, 0.6, 0.9, 0.95), right_in(*after)) == expected


def test_a_fix_must_not_sink_a_natural_group():
    before, after = right_in(1, 0.6, 1, 1), right_in(1, 1, 1, 1)
    after[:30] = False
    assert objection(before, after, shown=np.arange(1000) % 2 == 0) is None
    assert objection(before, after, shown=np.arange(1000) < 40) == "harms_a_group"


def test_a_gain_on_one_unit_is_no_gain():
    before, after = right_in(1, 0.6, 1, 1), right_in(1, 1, 1, 1)
    assert objection(before, after) is None
    assert objection(before, after, units=np.where(before, np.arange(1000), -1)) == "no_gain"
