import json

import numpy as np
import pytest

from discod import DiscodError
from discod.evaluation.answers import Pair, read_pairs
from discod.evaluation.pairs import score_confidence

STRICT = Pair("", (), (("pepper",), ("red", "t-shirt", "box", "hot"), ("yellow", "hot")), "", "strict")
EVERYDAY = Pair("", (), (("hockey",), ("ice", "rink"), ("field",)), "", "everyday")


@pytest.mark.parametrize("label", ["red", "Bright RED", "t-shirts", "boxes", "hot", "dark crimson red"])
def test_right_labels(label):
    assert STRICT.is_right(label, 1)


@pytest.mark.parametrize(
    "label", ["red pepper", "red yellow", "red green", "red or blue", "red-ish", "a very dark red", ""]
)
def test_wrong_labels(label):
    assert not STRICT.is_right(label, 1)


@pytest.mark.parametrize(
    ("label", "role", "is_right"),
    [
        ("field hockey", 2, True),
        ("a big green hockey field", 2, True),
        ("hockey", 2, False),
        ("field of ice", 2, False),
        ("field hockey", 0, False),
        ("big green flat hockey field", 2, False),
    ],
)
def test_the_everyday_rule(label, role, is_right):
    assert EVERYDAY.is_right(label, role) == is_right


@pytest.mark.parametrize(
    ("label", "credit"),
    [("balance beam", 1), ("gymnast on a beam", 1), ("using a beam", 1), ("laser beam", 0.3), ("using", 0)],
)
def test_the_whole_rule_wants_every_word(label, credit):
    pair = Pair("", (), (("gymnast",), ("balance", "beam"), ("pommel",)), "", "whole", neutral=("using",))
    assert (pair.is_right(label, 1), pair.credit(label, 1)) == (credit == 1, credit)


def test_lists_of_files_are_scored_against_the_truth(command, folder_of, tmp_path):
    a, b = ([str(file) for file in folder_of(name, "red", name, 10).iterdir()] for name in ("star", "circle"))
    lines = [{"a": a, "b": b, "shared": [], "only_a": [word], "only_b": []} for word in ("star", "circle")]
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, lines)))
    figures = json.loads(command("bench", "pairs", tmp_path / "pairs.jsonl", "--counts", "--json").stdout)
    assert figures["counts"]["phrases"] == {"star": 1, "circle": 0}


def test_confidence_is_scored_against_what_was_right():
    figures = score_confidence(np.array([0.1, 0.1, 0.8, 0.8]), np.array([False, False, True, False]))
    assert (figures["confident"], figures["right_when_confident"]) == (0.5, 0.5)
    assert figures["error"] == pytest.approx((0.1 + 0.3) / 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("{", "JSON"), ('{"a": "nowhere"}', "nowhere"), ('{"a": ".", "b": ".", "shared": "red"}', "'shared'")],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "pairs.jsonl").write_text(f"\n{line}\n")
    with pytest.raises(DiscodError, match=f"line 2.*{cause}"):
        read_pairs(tmp_path / "pairs.jsonl")


def test_a_wrong_answer_is_counted(command, folder_of, tmp_path):
    folder_of("a", "red", "star"), folder_of("b", "red", "circle")
    pair = {"a": "a", "b": "b", "shared": ["red"], "only_a": ["star"], "only_b": ["zebra"]}
    (tmp_path / "pairs.jsonl").write_text(json.dumps(pair))
    scores = json.loads(command("bench", "pairs", tmp_path / "pairs.jsonl", "--json").stdout)["methods"]["search"]
    assert (scores["top1"], scores["all_three"], scores["called_different"]) == (2 / 3, 0, 1)


def test_an_empty_list_is_not_scored(command, folder_of, tmp_path):
    folder_of("a", "red", "star"), folder_of("b", "red", "circle")
    pair = {"a": "a", "b": "b", "shared": [], "only_a": ["star"], "only_b": ["zebra"]}
    (tmp_path / "pairs.jsonl").write_text(json.dumps(pair))
    figures = json.loads(command("bench", "pairs", tmp_path / "pairs.jsonl", "--checks", "--json").stdout)
    scores = figures["methods"]["search"]
    assert (scores["top1"], scores["shared_top1"], scores["answers"][0]["right"]) == (0.5, None, [None, True, False])
    assert (figures["checks"]["true_hold"], figures["checks"]["absent_hold"]) == (0.5, 0)
    assert "are no guess" in command("bench", "pairs", tmp_path / "pairs.jsonl").stdout
