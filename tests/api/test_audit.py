import contextlib
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from sklearn.linear_model import LogisticRegression

import discod
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import PretrainedEncoder
from discod.evaluation.examples import draw_shape
from discod.inputs.find import find_images

WATER, FOREST = {"water", "sea", "ocean", "waves"}, {"forest", "woods", "trees", "jungle"}


@pytest.fixture(scope="module")
def birds(shared):
    return discod.audit(shared / "birds", classes=["landbird", "waterbird"])


@pytest.fixture
def bird_table(shared, birds):
    frame = pd.read_csv(shared / "birds/metadata.csv")
    return frame.assign(img_filename=[str(shared / "birds" / name) for name in frame.img_filename])


@pytest.fixture
def audit_of(tmp_path):
    def audit(frame, **options):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return discod.audit(tmp_path / "table.csv", **options)

    return audit


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Stars, circles and squares, half of them red, with a model's answers: it takes red stars for circles."""
    folder, generator, rows = tmp_path_factory.mktemp("drawn"), random.Random(0), []
    for number in range(84):
        shape, is_red = ("star", "star", "circle", "star", "circle", "star", "square")[number % 7], number % 2 == 0
        path = folder / f"={number}.png"
        draw_shape("red" if is_red else generator.choice(["blue", "green"]), shape, generator).save(path)
        scores = {name: 2.0 * (name == shape) + generator.random() for name in ("star", "circle", "square")}
        scores["circle"] += 4 * (is_red and shape != "square")
        row = {"path": str(path), "label": shape, "prediction": max(scores, key=scores.get)}
        rows.append(row | {f"logit_{name}": score for name, score in scores.items()})
    return pd.DataFrame(rows)


def labels(audit):
    return {bias.class_name: bias.label for bias in reversed(audit.biases)}


def test_birds_biases(birds):
    assert labels(birds)["landbird"] in WATER and labels(birds)["waterbird"] in FOREST
    for bias in birds.biases:
        assert bias.with_it.error_rate > bias.without_it.error_rate + 0.4
        assert {(birds.images[n].class_name, birds.images[n].prediction) for n in bias.examples} == {
            (bias.class_name, bias.taken_for)
        }


def test_birds_are_mended(birds):
    scores = birds.methods
    assert {"zero_shot", "group_prompt", "keywords", "discod_prompt", "discod", "probe"} < set(scores)
    assert scores["discod"].worst >= 0.70 and scores["discod"].average >= scores["zero_shot"].average
    assert scores["discod_95"].worst >= scores["probe_95"].worst + 0.15


def test_found_groups_are_the_places(birds, bird_table):
    assert np.mean([image.found_group in WATER for image in birds.images] == bird_table.place) > 0.97


def test_neither_groups_nor_row_order_change_anything(birds, bird_table, audit_of, monkeypatch):
    monkeypatch.delattr(PretrainedEncoder, "embed_images")  # a second run embeds nothing
    monkeypatch.delattr(PretrainedEncoder, "embed_texts")
    blind = audit_of(bird_table.drop(columns="place")[::-1])
    assert (labels(blind), blind.images[::-1], blind.scored_by) == (labels(birds), birds.images, "found_groups")


def test_test_labels_are_only_reported(birds, bird_table, audit_of):
    flipped = audit_of(bird_table.assign(y=bird_table.y ^ (bird_table.split == 2)))
    assert labels(flipped) == labels(birds)
    assert [own.mended_prediction for own in flipped.images] == [own.mended_prediction for own in birds.images]


def test_the_saved_classifier_gives_the_audits_answers(birds, tmp_path):
    birds.save(tmp_path / "audit")
    shutil.move(tmp_path / "audit", tmp_path / "moved")
    answers = discod.classify(tmp_path / "moved", [image.path for image in birds.images])
    assert [(own.label, own.found_group) for own in answers] == [
        (own.mended_prediction, own.found_group) for own in birds.images
    ]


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
    embeddings = embed_set(find_images(frame.path.tolist(), "planted"), siglip).embeddings
    model = LogisticRegression().fit(embeddings[frame.trains], frame.label[frame.trains])
    audit = audit_of(frame.assign(prediction=model.predict(embeddings))[~frame.trains])
    assert (audit.biases[0].label, audit.biases[0].class_name) == ("blurry", "pepper")
    assert "discod" not in audit.methods and "needs the model's scores" in audit.notes[-1]


def test_own_scores_with_three_classes(drawn, audit_of, tmp_path):
    audit = audit_of(drawn)
    assert [(bias.label, bias.class_name, bias.taken_for) for bias in audit.biases] == [("red", "star", "circle")]
    assert audit.methods["model"].worst == 0 and audit.methods["discod"].worst > 0.8
    audit.save(tmp_path / "audit")
    answers = discod.classify(tmp_path / "audit", tmp_path / "table.csv")
    assert [own.label for own in answers] == [own.mended_prediction for own in audit.images]


def test_mending_uses_scores_that_know_more_than_the_images_show(drawn, audit_of, tmp_path):
    frame = drawn[drawn.label != "square"][["path"]]
    truth, is_red = np.random.default_rng(0).integers(2, size=len(frame)), frame.index % 2 == 0
    frame = frame.assign(label=truth, p=1 / (1 + np.exp(1 - 2 * truth - 2.5 * is_red)))
    audit = audit_of(frame, score_columns="p")
    assert (audit.biases[0].label, audit.methods["discod"].worst) == ("red", 1)
    audit.save(tmp_path / "audit")
    answers = discod.classify(tmp_path / "audit", frame.path.tolist(), scores=frame.p)
    assert [int(own.label) for own in answers] == truth.tolist()
    for scores, cause in ((None, "table with p"), ([0.5], "for each of"), (frame.p + 1, "probabilities")):
        with pytest.raises(discod.DiscodError, match=cause):
            discod.classify(tmp_path / "audit", frame.path.tolist(), scores=scores)


def test_a_kind_of_the_class_is_no_bias(drawn, audit_of):
    frame = drawn[["path"]].assign(label=np.where(drawn.index % 3 > 0, "figure", "other"))
    audit = audit_of(frame.assign(prediction=frame.label.where(drawn.label != "circle", "other")))
    assert (audit.verdict, audit.biases) == ("no_pattern", []) and "circle" in " ".join(audit.notes)


@pytest.mark.parametrize(("mistakes", "verdict"), [(0, "no_mistakes"), (2, "too_few_mistakes")])
def test_no_mistakes(drawn, audit_of, tmp_path, mistakes, verdict):
    frame = drawn[["path", "label"]].assign(prediction=drawn.label.where(drawn.index >= mistakes, "square"))
    audit_of(drawn).save(tmp_path / "audit")
    audit = audit_of(frame)
    audit.save(tmp_path / "audit", overwrite=True)
    assert (audit.verdict, audit.biases) == (verdict, [])
    assert not (tmp_path / "audit/classifier.safetensors").exists()


def test_units(drawn, audit_of):
    frame = drawn.assign(video=drawn.index // 4)
    assert (
        frame.assign(side=[own.split for own in audit_of(frame, unit="Video").images])
        .groupby("video")
        .side.nunique()
        .max()
        == 1
    )
    with pytest.raises(discod.DiscodError, match="unit '0' is in both"):
        audit_of(frame.assign(split=["val", "test"] * 42), unit="video")


def test_training_rows_get_groups_and_unreadable_files_are_named(drawn, audit_of, tmp_path):
    (tmp_path / "empty.png").touch()
    frame = drawn.assign(split=["train"] * 4 + ["validation"] * 56 + ["test"] * 24)
    frame.loc[:3, frame.columns[2:6]] = None
    frame.loc[10, "path"] = str(tmp_path / "empty.png")
    audit = audit_of(frame)
    assert [(own.found_group == "red", own.prediction) for own in audit.images[:2]] == [(True, None), (False, None)]
    assert [Path(own.path).name for own in audit.skipped] == ["empty.png"]
    assert [own.class_name for own in audit.images] == frame.label.drop(10).tolist()
    assert len(audit_of(frame, skip_train=True).images) == 79


def test_another_model_classifies(drawn, audit_of, tiny_clip, monkeypatch):
    monkeypatch.setattr("discod.bias.prompts.TEMPLATES", ("a {}",))  # this model spells letter by letter
    audit = audit_of(drawn.assign(group=["warm", "cold"] * 42), classifier=tiny_clip, keywords=["red"])
    assert (audit.classifier.name, audit.model.name) == (str(tiny_clip), "google/siglip-base-patch16-224")
    assert audit.methods["zero_shot"].average < 0.7 and audit.methods["probe"].average > 0.9
    assert (audit.methods["group_prompt"].variant, audit.methods["keywords"].variant) == ("cold, warm", "red")


def test_pez_runs_on_the_mistakes_in_the_papers_templates(drawn, audit_of):
    stages = []
    audit = audit_of(drawn, method="pez", pez=discod.PezSettings(steps=3), progress=lambda *own: stages.append(own))
    assert ("PEZ", 3, 3) in stages and "a photo of {shared} in a {distinct}" in audit.settings["pez"]["templates"]


def test_a_damaged_or_newer_classifier_is_refused(drawn, audit_of, tmp_path):
    audit_of(drawn).save(tmp_path)
    path = tmp_path / "classifier.safetensors"
    tensors = safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "numpy") as file:
        fields = json.loads(file.metadata()["discod"])

    def file_with(changes=(), **own):
        return safetensors.numpy.save(tensors | dict(changes), {"discod": json.dumps(fields | own)})

    for content, cause in (
        (file_with(format=2), "format 2"),
        (file_with(classes=["a"] * 5), "damaged"),
        (file_with({"linear": np.ones((3, 5))}), "damaged"),
        (file_with()[:-9], "damaged"),
        (safetensors.numpy.save(tensors), "not a mended classifier"),
        (file_with(encoder=fields["encoder"] | {"fingerprint": "0"}), "not the model that the audit used"),
    ):
        path.write_bytes(content)
        with pytest.raises(discod.DiscodError, match=cause):
            discod.classify(path, tmp_path / "table.csv")


def test_the_commands(drawn, command, tmp_path):
    drawn.to_csv(table := tmp_path / "table.csv", index=False)
    names = ("--class", "star=<b>star", "--class", "circle==circle", "--class", "square")
    done = command("audit", table, *names, "--json", "-o", tmp_path / "audit")
    fields = json.loads(done.stdout)
    assert fields == json.loads((tmp_path / "audit/audit.json").read_text())
    assert (fields["format"], fields["biases"][0]["label"], fields["biases"][0]["class"]) == (1, "red", "<b>star")
    assert fields["methods"]["discod"]["gap"] == pytest.approx(
        fields["methods"]["discod"]["average"] - fields["methods"]["discod"]["worst"], abs=1e-3
    )
    page = (tmp_path / "audit/report.html").read_text()
    assert "<b>star" not in page and "&lt;b&gt;star" in page and "data:image/jpeg" in page
    groups = pd.read_csv(tmp_path / "audit/groups.csv")
    assert set(groups["class"]) == {"<b>star", "'=circle", "square"}
    assert all((tmp_path / "audit" / path).is_file() for path in groups.path)

    assert command("audit", table, "-o", tmp_path / "audit").returncode == 2
    assert "red" in command("audit", table).stdout
    assert "<b>star" in command("classify", tmp_path / "audit", table).stdout
    assert command("classify", tmp_path / "audit", table, "-o", tmp_path / "answers.csv").returncode == 0
    assert pd.read_csv(tmp_path / "answers.csv").label.tolist() == groups.mended_prediction.tolist()


def test_signs_of_a_misread_table_are_noted(drawn, audit_of):
    frame = drawn[drawn.label != "square"].assign(p=lambda own: (own.label == "circle") * 1.0)[["path", "label", "p"]]
    assert "worse than chance" in " ".join(audit_of(frame, score_columns="p").notes)
    assert "highest score" in " ".join(audit_of(frame.assign(pred=frame.label), score_columns="p").notes)
    assert "'stra'" in " ".join(audit_of(frame.assign(pred="star", label=["stra", *frame.label[1:]])).notes)


@pytest.mark.parametrize("words", [["[colour]", "red"], ["[colour]", "red, blue", "[object]", "bolt"]])
def test_only_the_users_words(drawn, audit_of, words):
    assert audit_of(drawn, words=words, only_words=True).biases[0].label == "red"


@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(0, 83), st.booleans(), st.integers(0, 3)), min_size=2, max_size=60))
def test_any_small_table_is_audited_or_refused(drawn, tmp_path_factory, rows):
    positions, tested, units = zip(*rows, strict=True)
    folder = tmp_path_factory.mktemp("small")
    frame = drawn.iloc[list(positions)].assign(split=np.where(tested, "test", "val"), unit=units)
    for table, unit in ((frame, None), (frame.drop(columns="split"), "unit")):
        table.to_csv(folder / "table.csv", index=False)
        with contextlib.suppress(discod.DiscodError):
            audit = discod.audit(folder / "table.csv", unit=unit)
            audit.save(folder, overwrite=True, thumbnails=False)
            assert "NaN" not in (folder / "audit.json").read_text()
            assert all(score.worst <= score.average for score in audit.methods.values())
