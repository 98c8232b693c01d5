import json

import pytest

from discod import DiscodError
from discod.evaluation.pairs import is_right, read_pairs

ACCEPTED = [frozenset({"pepper"}), frozenset({"red", "t-shirt", "box", "hot"}), frozenset({"yellow", "hot"})]


@pytest.mark.parametrize("label", ["red", "Bright RED", "t-shirts", "boxes", "hot", "dark crimson red"])
def test_right_labels(label):
    assert is_right(label, ACCEPTED, 1)


@pytest.mark.parametrize(
    "label", ["red pepper", "red yellow", "red green", "red or blue", "red-ish", "a very dark red", ""]
)
def test_wrong_labels(label):
    assert not is_right(label, ACCEPTED, 1)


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


def test_the_48_pairs_meet_their_targets(command, shared):
    figures = json.loads(command("bench", "pairs", shared / "pairs/pairs.jsonl", "--null-trials", 100, "--json").stdout)
    scores = figures["methods"]["search"]
    assert scores["top1"] >= 0.80 and scores["top3"] >= 0.92 and scores["called_different"] >= 44
    assert figures["null"]["no_difference_found"] >= 90
