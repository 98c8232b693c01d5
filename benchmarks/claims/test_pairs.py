import json
import random

import discod


def test_the_48_pairs_meet_their_targets(command, shared):
    figures = json.loads(command("bench", "pairs", shared / "pairs/pairs.jsonl", "--null-trials", 30, "--json").stdout)
    scores = figures["methods"]["search"]
    assert scores["top1"] >= 0.89 and scores["top3"] >= 0.93 and scores["called_different"] >= 44
    assert figures["null"]["no_difference_found"] >= 26


def test_the_everyday_pairs_meet_their_targets(command, shared):
    figures = json.loads(
        command("bench", "pairs", shared / "wild/pairs.jsonl", "--every", 2, "--checks", "--json").stdout
    )
    scores, checks = figures["methods"]["search"], figures["checks"]
    assert scores["top1"] >= 0.85 and scores["top3"] >= 0.9
    assert scores["calibration"]["confident"] >= 0.7 and scores["calibration"]["right_when_confident"] >= 0.88
    assert checks["true_hold"] >= 0.8 and checks["absent_hold"] <= 0.05


def test_alike_sets_pass_whatever_their_sizes(shared):
    files = sorted([*shared.glob("pairs/clothing/*/*.jpg"), *shared.glob("pairs/grocery/*/*.jpg")])
    pool = random.Random(0).sample(files, 120)
    shuffles = [random.Random(seed).sample(pool, 120) for seed in range(24)]
    verdicts = [
        discod.compare(photos[:size], photos[size:]).verdict
        for photos, size in zip(shuffles, [60, 32, 8, 100] * 6, strict=True)
    ]
    assert verdicts.count("different") <= 3


def test_it_names_real_photos(shared):
    found = discod.compare(shared / "pairs/clothing/blue_shoes", shared / "pairs/clothing/blue_dress", method="pez")
    assert [found.shared[0].label, *(each.distinct[0].label for each in found.sets)] == ["blue", "shoes", "dress"]
