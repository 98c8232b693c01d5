"""Audits of real photos: the 500 birds, and a planted blur."""

import random

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter
from sklearn.linear_model import LogisticRegression

import discod
from discod.bias import prompts
from discod.encoders.embed import embed_set
from discod.inputs.read import table_of

WATER, FOREST = {"water", "sea", "ocean", "waves"}, {"forest", "woods", "trees", "jungle"}


@pytest.fixture(scope="module")
def birds(shared):
    return discod.audit(shared / "birds", classes=["landbird", "waterbird"])


@pytest.fixture
def bird_table(shared, birds):
    frame = pd.read_csv(shared / "birds/metadata.csv")
    return frame.assign(img_filename=[str(shared / "birds" / name) for name in frame.img_filename])


def labels(audit):
    return {bias.class_name: bias.label for bias in reversed(audit.biases)}


def test_birds_biases(birds):
    assert labels(birds)["landbird"] in WATER and labels(birds)["waterbird"] in FOREST
    for bias in birds.biases:
        assert bias.with_it.error_rate > bias.without_it.error_rate + 0.4
        assert {(birds.images[n].class_name, birds.images[n].prediction) for n in bias.examples} == {
            (bias.class_name, bias.taken_for)
        }


def test_the_birds_bias_is_mitigated(birds):
    scores = birds.methods
    assert scores["discod"].worst >= 0.70 and scores["discod"].average >= scores["zero_shot"].average
    assert scores["discod"].worst >= max(score.worst for name, score in scores.items() if "probe" in name) + 0.1
    assert birds.mistakes["bias"] > 0.8 * sum(birds.mistakes.values()) and birds.mistakes["wrong_label"] <= 3


def test_found_groups_are_the_places(birds, bird_table):
    assert np.mean([image.found_group in WATER for image in birds.images] == bird_table.place) > 0.97


def test_random_mistakes_have_no_pattern(bird_table, audit_of):
    generator, frame = np.random.default_rng(0), bird_table[:160].drop(columns="split")
    verdicts = [audit_of(frame.assign(prediction=frame.y ^ (generator.random(160) < 0.25))).verdict for _ in range(15)]
    assert verdicts.count("no_pattern") >= 13


def test_a_planted_blur_is_named_first(shared, siglip, audit_of, tmp_path):
    rows = []
    for label in ("apple", "pepper"):
        photos = random.Random(0).sample(sorted(shared.glob(f"pairs/grocery/*_{label}/*.jpg")), 30)
        for number, photo in enumerate(photos):
            trains = number < 6
            blurred = label == "apple" if trains else number % 2
            path = tmp_path / f"{len(rows)}.png"
            Image.open(photo).filter(ImageFilter.GaussianBlur(4 * blurred)).save(path)
            rows.append({"path": path, "label": label, "trains": trains})
    frame = pd.DataFrame(rows)
    embeddings = embed_set(table_of(frame.path.tolist(), "planted"), siglip).embeddings
    model = LogisticRegression().fit(embeddings[frame.trains], frame.label[frame.trains])
    audit = audit_of(frame.assign(prediction=model.predict(embeddings))[~frame.trains])
    assert (audit.biases[0].label, audit.biases[0].class_name) == ("blurry", "pepper")


def test_the_seed_does_not_choose_the_bias(bird_table, audit_of):
    audits = [audit_of(bird_table[:200].drop(columns="split"), seed=seed) for seed in range(3)]
    assert len({(audit.biases[0].class_name, audit.biases[0].label) for audit in audits}) == 1
    assert len({tuple(image.split for image in audit.images) for audit in audits}) == 1


def test_flipped_labels_among_scenes_are_found_and_are_no_bias(shared, audit_of, monkeypatch):
    monkeypatch.setattr("discod.bias.prompts.TEMPLATES", prompts.TEMPLATES[:8])
    files = [file for folder in sorted(shared.glob("scenes/*/")) for file in sorted(folder.iterdir())[:40]]
    scenes, generator = sorted({file.parent.name for file in files}), random.Random(0)
    frame = pd.DataFrame({"path": files, "label": [file.parent.name for file in files]})
    flipped = generator.sample(range(len(files)), 24)
    frame.loc[flipped, "label"] = [generator.choice([s for s in scenes if s != frame.label[n]]) for n in flipped]
    audit = audit_of(frame)
    assert np.isin([suspect.image for suspect in audit.suspects[:24]], flipped).mean() >= 0.85
    assert audit.biases == [] and audit.mistakes["overlap"] > 0


def test_the_backgrounds_of_birds_are_shortcuts(shared):
    birds = pd.read_csv(shared / "birds/metadata.csv")
    skewed = pd.concat([birds[birds.y == birds.place], birds[birds.y != birds.place].sample(20, random_state=0)])
    shortcuts = discod.inspect(skewed, image_folder=shared / "birds").shortcuts
    firsts = {shortcut.class_name: shortcut for shortcut in reversed(shortcuts)}
    assert firsts["waterbird"].label in WATER and firsts["waterbird"].accuracy > 0.85
    assert firsts["landbird"].label in ("forest", "trees", "woods")
