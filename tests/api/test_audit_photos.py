"""An audit of real birds on the wrong backgrounds. benchmarks/claims has its accuracy on all 500."""

import shutil

import pandas as pd
import pytest

import discod
from discod.encoders.pretrained import PretrainedEncoder

pytestmark = pytest.mark.slow

WATER, FOREST = {"water", "sea", "ocean", "waves"}, {"forest", "woods", "trees", "jungle"}


@pytest.fixture(scope="module")
def bird_table(shared):
    """From each class on each background, 16 to validate and 2 to test."""
    frame = pd.read_csv(shared / "birds/metadata.csv")
    frame = frame[frame.groupby(["split", "y", "place"]).cumcount() < frame.split.map({1: 16, 2: 2})]
    return frame.assign(img_filename=[str(shared / "birds" / name) for name in frame.img_filename])


@pytest.fixture(scope="module")
def birds(bird_table):
    return discod.audit(bird_table)


def labels(audit):
    return {bias.class_name: bias.label for bias in reversed(audit.biases)}


def test_birds_biases(birds):
    assert birds.biases
    assert list(birds.methods)[:2] == ["zero_shot", "discod"] and len(birds.methods) == 3
    for bias in birds.biases:
        assert bias.label in {"landbird": WATER, "waterbird": FOREST}[bias.class_name]
        assert {(birds.images[n].class_name, birds.images[n].prediction) for n in bias.examples} == {
            (bias.class_name, bias.taken_for)
        }


def test_the_second_pass_can_be_turned_off(birds, bird_table, audit_of):
    stages = []
    audit = audit_of(bird_table, crop=False, progress=lambda stage, *_: stages.append(stage))
    assert "crops" in birds.methods["discod"].variant and "crops" not in audit.methods["discod"].variant
    assert stages and not any(stage.startswith("Cropping") for stage in stages)


def test_neither_groups_nor_row_order_change_anything(birds, bird_table, audit_of, monkeypatch):
    monkeypatch.delattr(PretrainedEncoder, "embed_images")  # a second run embeds nothing
    monkeypatch.delattr(PretrainedEncoder, "embed_with_patches")
    monkeypatch.delattr(PretrainedEncoder, "embed_texts")
    blind = audit_of(bird_table.drop(columns="place")[::-1])
    assert (labels(blind), blind.scored_by) == (labels(birds), "found_groups")
    assert blind.to_pandas()[::-1].reset_index(drop=True).equals(birds.to_pandas().drop(columns="place"))


def test_test_labels_are_only_reported(birds, bird_table, audit_of):
    flipped = audit_of(bird_table.assign(y=bird_table.y ^ (bird_table.split == 2)))
    assert labels(flipped) == labels(birds)
    assert [image.mended_prediction for image in flipped.images] == [image.mended_prediction for image in birds.images]


def test_the_saved_classifier_gives_the_audits_answers(birds, tmp_path):
    birds.save(tmp_path / "audit")
    shutil.move(tmp_path / "audit", tmp_path / "moved")
    answers = discod.classify(tmp_path / "moved", [image.path for image in birds.images])
    assert [(answer.label, answer.found_group) for answer in answers] == [
        (image.mended_prediction, image.found_group) for image in birds.images
    ]
