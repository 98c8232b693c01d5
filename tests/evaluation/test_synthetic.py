import random

import pytest
import torch

from discod.evaluation.synthetic import lead, without_synonyms
from discod.evaluation.wordless import wordless_pairs, wordless_world
from discod.evaluation.worlds import (
    COLOUR,
    DrawnPair,
    choose_pairs,
    is_composed,
    is_discovered,
    paper_world,
    shapes_world,
)

WORLD = shapes_world()
PAIR = DrawnPair(COLOUR, {"shared": "red", "a": "star", "b": "heart"})
SHAPES = ["circle", "square", "triangle", "star", "heart", "cross", "circle", "square"]
COLOURS = ["red", "yellow", "green", "blue", "purple", "red", "yellow", "green"]


@pytest.mark.parametrize(
    ("name", "colours", "shapes", "expected"),
    [
        ("shared", ["red"] * 8, SHAPES, True),
        ("shared", ["red"] * 5 + ["blue"] * 3, SHAPES, False),
        ("shared", ["red"] * 8, ["circle"] * 8, False),
        ("shared", ["red"] * 8, ["star", "heart"] * 3 + ["circle", "cross"], False),
        ("shared", ["red"] * 8, [None] * 8, False),
        ("a", COLOURS, ["star"] * 8, True),
        ("a", COLOURS, ["heart"] * 8, False),
        ("a", ["red"] * 5 + ["blue", "green", "yellow"], ["star"] * 8, False),
    ],
)
def test_a_leak_fails(name, colours, shapes, expected):
    assert is_discovered(list(zip(colours, shapes, strict=True)), PAIR, name, WORLD) is expected


def test_a_composition_needs_both_parts_in_one_picture():
    assert is_composed([("red", "star")] * 6 + [(None, None)] * 2, PAIR, "a")
    assert not is_composed([("red", "star")] * 4 + [("red", "heart")] * 2 + [("blue", "star")] * 2, PAIR, "a")


def test_pairs_differ_and_half_share_a_colour():
    pairs = choose_pairs(WORLD, 30, seed=0)
    assert len({tuple(pair.words.values()) for pair in pairs}) == 30
    assert sum(pair.shares == COLOUR for pair in pairs) == 15
    assert choose_pairs(WORLD, 4, seed=0) == pairs[:4]


@pytest.mark.parametrize("pair", wordless_pairs(20, seed=0), ids=lambda pair: "-".join(pair.words.values()))
def test_a_wordless_set_reads_as_what_it_was_made_from(pair):
    world, generator = wordless_world(), random.Random(0)
    for name in "ab":
        assert set(world.read([world.make(*pair.both(name), generator) for _ in range(3)])) == {pair.both(name)}


def test_near_misses_mean_nothing_in_the_benchmark(shapes_model):
    def are_alike(*words):
        return torch.equal(*map(shapes_model.text.word_vectors, words))

    star = shapes_model.text.word_vectors("star")
    with without_synonyms(shapes_model):
        assert not are_alike("star", "starfish") and torch.equal(star, shapes_model.text.word_vectors("star"))
    assert are_alike("star", "starfish")


def test_a_lead_is_paired():
    ours = [{"x": [value]} for value in (0.2, 0.6, 1.0)]
    theirs = [{"x": [value]} for value in (0.1, 0.48)]
    assert lead(ours, theirs, "x") == pytest.approx({"lead": 0.11, "low": -0.017, "high": 0.237}, abs=1e-3)
    assert lead(ours[:1], theirs, "x") == pytest.approx({"lead": 0.1, "low": -0.9725, "high": 0.9775})


def test_the_papers_world_reads_a_colour(siglip, shapes, monkeypatch):
    monkeypatch.setattr("discod.evaluation.worlds.PAPER_CATEGORIES", ["shirt"])  # five texts to embed, not 75
    assert paper_world(siglip).read(shapes("blue", "square", 1))[0][0] == "blue"
