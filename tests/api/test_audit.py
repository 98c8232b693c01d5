import contextlib
import html
import json
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import discod
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.evaluation.examples import draw_shape
from discod.inputs.read import table_of

pytestmark = pytest.mark.slow

SHAPES = ["circle", "square", "star"]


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


@pytest.fixture(scope="module")
def drawn_table(drawn, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    drawn.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def drawn_audit(drawn_table):
    return discod.audit(drawn_table)


def assert_figures_are_those_of_the_images(audit):
    """Counts the worst group and the average again, from the answers that the audit lists."""
    tested = pd.DataFrame(audit.images).query("split == 'test'")
    for method, column in (("model", "prediction"), ("discod", "mended_prediction")):
        if score := audit.methods.get(method):
            right = tested[column] == tested.class_name
            worst = right.groupby([tested.class_name, tested.found_group]).mean().min()
            expected = worst, right.mean(), right.mean() - worst
            assert (score.worst, score.average, score.gap) == pytest.approx(expected, abs=1e-4)


def test_a_models_scores_with_three_classes(drawn, drawn_table, drawn_audit, tmp_path):
    audit = drawn_audit
    assert [(bias.label, bias.class_name, bias.taken_for) for bias in audit.biases] == [("red", "star", "circle")]
    assert [image.prediction for image in audit.images] == drawn.prediction.tolist()
    assert_figures_are_those_of_the_images(audit)
    assert audit.methods["discod"].worst > 0.8
    audit.save(tmp_path / "audit")
    answers = discod.classify(tmp_path / "audit", drawn_table)
    assert [answer.label for answer in answers] == [image.mended_prediction for image in audit.images]


def test_the_weights_balance_the_groups_and_the_headline_counts_them(drawn_audit):
    table, bias = drawn_audit.to_pandas(), drawn_audit.biases[0]
    totals = table.groupby(["class", "found_group"]).weight.sum()
    assert totals.to_numpy() == pytest.approx(len(table) / len(totals), abs=0.01)
    tested = table.query("split == 'test' and `class` == 'star' and found_group == 'red'")
    assert (bias.with_it.images, bias.with_it.errors) == (len(tested), (tested.prediction != "star").sum())
    assert list(drawn_audit.methods)[:2] == ["model", "discod"] and len(drawn_audit.methods) == 3


def test_a_bias_that_took_the_test_half_to_find_is_not_confirmed_by_it(drawn, audit_of):
    stars = drawn.index[(drawn.label == "star") & (drawn.index % 2 == 0)]
    (bias,) = audit_of(drawn.drop(stars[6:]).query("index < 16 or label != 'star' or index % 2 == 0")).biases
    assert (bias.label, bias.is_borne_out, bias.is_confirmed) == ("red", True, False)


def test_a_column_is_a_cause_and_a_fix_that_harms_the_test_split_is_not_saved(drawn, audit_of, tmp_path):
    frame = drawn[["path", "label", "prediction"]].assign(split=["validation"] * 56 + ["test"] * 28)
    frame["camera"] = np.where((frame.index % 2 == 1) & (frame.index > 3), "new", "old")
    frame.loc[56:, "label"] = frame.loc[56:, "prediction"] = frame.label[56:].replace({"star": "square"})
    audit = audit_of(frame)
    audit.save(tmp_path / "audit")
    assert (audit.biases[0].label, audit.fix.method, audit.fix.objection) == ("camera = old", None, "harms_on_test")
    assert not (tmp_path / "audit/classifier.safetensors").exists()
    assert discod.load(tmp_path / "audit").fix == audit.fix


def test_mitigation_uses_scores_that_know_more_than_the_images_show(drawn, audit_of, tmp_path):
    frame = drawn[drawn.label != "square"][["path"]]
    truth, is_red = np.random.default_rng(0).integers(2, size=len(frame)), frame.index % 2 == 0
    frame = frame.assign(label=truth, p=1 / (1 + np.exp(1 - 2 * truth - 2.5 * is_red)))
    audit = audit_of(frame, score_columns="p")
    assert (audit.biases[0].label, audit.methods["discod"].worst) == ("red", 1)
    audit.save(tmp_path / "audit")
    answers = discod.classify(tmp_path / "audit", frame.path.tolist(), scores=frame.p)
    assert [int(answer.label) for answer in answers] == truth.tolist()
    for scores, cause in ((None, "table with p"), ([0.5], "for each of"), (frame.p + 1, "probabilities")):
        with pytest.raises(discod.DiscodError, match=cause):
            discod.classify(tmp_path / "audit", frame.path.tolist(), scores=scores)


def test_a_shortcut_is_named_though_the_model_does_not_follow_it(drawn, audit_of):
    """Most of these stars are red, and few of the other shapes are."""
    is_usual = (drawn.index % 2 == 0) == (drawn.label == "star")
    frame = drawn[is_usual | (drawn.index < 12)][["path", "label"]].replace({"square": "circle"})
    frame = frame.assign(prediction=frame.label, split="validation")
    audit = audit_of(pd.concat([frame, frame[:8].assign(split="test")]))
    red = (frame.index % 2 == 0, frame.label == "star")
    (shortcut,) = (found for found in audit.shortcuts if found.class_name == "star")
    assert (audit.biases, shortcut.label) == ([], "red")
    assert (shortcut.share, shortcut.other_share) == pytest.approx(
        (red[0][red[1]].mean(), red[0][~red[1]].mean()), abs=1e-4
    )


def test_answers_outside_the_classes_are_mistakes(drawn, audit_of, tmp_path):
    frame = drawn[["path", "label"]].assign(
        prediction=drawn.prediction.where(drawn.prediction == drawn.label, "starfish")
    )
    audit = audit_of(frame)
    assert (audit.classes, audit.biases[0].label, audit.biases[0].taken_for) == (SHAPES, "red", "starfish")
    audit.save(tmp_path / "audit")
    matrix = re.search(r'<table class="matrix">.*?</table>', (tmp_path / "audit/report.html").read_text(), re.DOTALL)[0]
    counts = [int(count or 0) for count in re.findall(r"<td[^>]*>(\d*)</td>", matrix)]
    tested = pd.DataFrame(audit.images).query("split == 'test'")
    assert counts == pd.crosstab(tested.class_name, tested.prediction)[[*SHAPES, "starfish"]].values.ravel().tolist()


def test_a_model_at_chance_is_called_so_and_little_else(drawn, audit_of, tmp_path):
    audit = audit_of(drawn[["path", "label"]].assign(prediction=np.random.default_rng(0).choice(SHAPES, len(drawn))))
    assert (list(audit.cannot_tell), audit.biases, audit.suspects) == (["classifier"], [], [])
    assert audit.mistakes["unexplained"] == sum(audit.mistakes.values())
    audit.save(tmp_path / "audit")
    assert (
        "hardly tells the classes apart" in re.findall(r"<p>(.*?)</p>", (tmp_path / "audit/report.html").read_text())[0]
    )


@pytest.mark.parametrize("names", [("n09284015", "n09332890"), ("class_0", "Class 1")])
def test_codes_are_no_names(drawn, audit_of, names):
    with pytest.raises(discod.DiscodError, match="needs names for the classes"):
        audit_of(drawn[["path"]].assign(label=list(names) * 42))


def test_near_copies_stay_on_one_side(shared, audit_of, tmp_path):
    rows = []
    for label in ("forest", "street"):
        for photo in sorted((shared / "scenes" / label).iterdir())[:10]:
            Image.open(photo).resize((140, 140)).save(copy := tmp_path / f"{len(rows)}.jpg", quality=80)
            rows += [{"path": path, "label": label, "prediction": label} for path in (photo, copy)]
    splits = [image.split for image in audit_of(pd.DataFrame(rows)).images]
    assert splits[::2] == splits[1::2]


def test_a_kind_of_the_class_is_no_bias(drawn, audit_of):
    frame = drawn[["path"]].assign(label=np.where(drawn.index % 3 > 0, "figure", "other"))
    audit = audit_of(frame.assign(prediction=frame.label.where(drawn.label != "circle", "other")))
    assert (audit.verdict, audit.biases) == ("no_pattern", []) and "circle" in " ".join(audit.notes)


@pytest.mark.parametrize(("mistakes", "verdict"), [(0, "no_mistakes"), (2, "too_few_mistakes")])
def test_no_mistakes(drawn, drawn_audit, audit_of, tmp_path, mistakes, verdict):
    frame = drawn[["path", "label"]].assign(prediction=drawn.label.where(drawn.index >= mistakes, "square"))
    drawn_audit.save(tmp_path / "audit")
    audit = audit_of(frame)
    audit.save(tmp_path / "audit", overwrite=True)
    assert (audit.verdict, audit.biases) == (verdict, [])
    assert not (tmp_path / "audit/classifier.safetensors").exists()


def test_wrong_labels_are_suspects_and_no_bias(drawn, audit_of, tmp_path):
    """Four circles are labelled as stars, and the model is right about every image."""
    frame = drawn[["path", "label"]].assign(prediction=drawn.label)
    flipped = frame.index[frame.label == "circle"][:4]
    frame.loc[flipped, "label"] = "star"
    audit = audit_of(frame)
    assert {(suspect.path, suspect.label, suspect.suggested) for suspect in audit.suspects} == {
        (path, "star", "circle") for path in frame.path[flipped]
    }
    assert (audit.biases, audit.mistakes) == ([], {"wrong_label": 4, "overlap": 0, "bias": 0, "unexplained": 0})
    audit.save(tmp_path / "audit")
    listed = pd.read_csv(tmp_path / "audit/suspects.csv")
    assert [(tmp_path / "audit" / path).resolve() for path in listed.path] == [Path(s.path) for s in audit.suspects]
    assert (tmp_path / "audit/report.html").read_text().count("Labelled star, looks like circle") == 4


def test_a_few_mistakes_make_no_bias(drawn, audit_of):
    frame = drawn[["path", "label"]].assign(prediction=drawn.label)
    frame.loc[frame.index[(frame.label == "star") & (frame.index % 2 == 0)][:4], "prediction"] = "circle"
    assert audit_of(frame).verdict == "no_pattern"


def test_when_nothing_helps_the_audit_says_so(drawn, command, tmp_path):
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=len(drawn))
    frame = drawn[["path"]].assign(label=labels, prediction=labels ^ (generator.random(len(drawn)) < 0.12))
    frame.to_csv(tmp_path / "table.csv", index=False)
    assert "Nothing that was tried does better" in command("audit", tmp_path / "table.csv", "-o", tmp_path / "a").stdout
    audit = json.loads((tmp_path / "a/audit.json").read_text())
    assert (audit["fix"]["method"], list(audit["cannot_tell"]), audit["suspects"]) == (None, ["encoder"], [])
    assert not (tmp_path / "a/classifier.safetensors").exists()


def test_predictions_alone_get_a_fix(drawn, audit_of, tmp_path):
    audit = audit_of(drawn[["path", "label", "prediction"]])
    assert audit.methods["discod"].worst > 0.8 and audit.fix.cross_validated["original"] < 0.2
    audit.save(tmp_path / "audit")
    answers = discod.classify(tmp_path / "audit", drawn.path.tolist())
    assert [answer.label for answer in answers] == [image.mended_prediction for image in audit.images]


def test_the_report_opens_with_the_bias_the_fix_and_the_next_steps(drawn_audit, tmp_path):
    drawn_audit.save(tmp_path / "my audit")
    page = html.unescape((tmp_path / "my audit/report.html").read_text())
    first, second, third = re.findall(r"<p>(.*?)</p>", page)[:3]
    stars = [image.found_group for image in drawn_audit.images if (image.class_name, image.split) == ("star", "test")]
    red = stars.count("red")
    assert f"called circle in {red} of {red} cases, against 0 of {len(stars) - red} elsewhere in the test" in first
    assert "from 0% right to 100%" in second
    assert "collect more photos of star" in third and f"discod classify '{tmp_path}/my audit'" in third
    assert "discod_95" not in page.partition("Appendix")[0]


def test_the_papers_preset(drawn, audit_of, monkeypatch):
    monkeypatch.setattr("discod.bias.prompts.TEMPLATES", ("a photo of a {}.",))
    frame, stages = drawn[["path"]].assign(label=np.where(drawn.index % 4 < 2, "star", "circle")), []
    settings = discod.PezSettings(steps=2)
    audit = audit_of(frame, preset="paper", pez=settings, progress=lambda *step: stages.append(step))
    assert ("PEZ", 2, 2) in stages and audit.methods["paper"].variant
    assert (audit.settings["crop"], len(audit.settings["pez"]["templates"])) == (False, 3)
    with pytest.raises(discod.DiscodError, match="two classes, not 3"):
        audit_of(drawn, preset="paper")


def test_units(drawn, audit_of):
    frame = drawn.assign(video=drawn.index // 4)
    splits = pd.Series([image.split for image in audit_of(frame, unit="Video").images])
    assert splits.groupby(frame.video).nunique().max() == 1
    with pytest.raises(discod.DiscodError, match="unit '0' is in both"):
        audit_of(frame.assign(split=["val", "test"] * 42), unit="video")


def test_training_rows_get_groups_and_unreadable_files_are_named(drawn, audit_of, tmp_path):
    (tmp_path / "empty.png").touch()
    frame = drawn.assign(split=["train"] * 4 + ["validation"] * 56 + ["test"] * 24)
    frame.loc[:3, frame.columns[2:6]] = None
    frame.loc[10, "path"] = str(tmp_path / "empty.png")
    audit = audit_of(frame)
    assert [(image.found_group == "red", image.prediction) for image in audit.images[:2]] == [
        (True, None),
        (False, None),
    ]
    assert [Path(image.path).name for image in audit.skipped] == ["empty.png"]
    assert [image.class_name for image in audit.images] == frame.label.drop(10).tolist()
    assert len(audit_of(frame, skip_train=True).images) == 79


def test_another_model_classifies(drawn, audit_of, tiny_clip, monkeypatch):
    monkeypatch.setattr("discod.bias.prompts.TEMPLATES", ("a {}",))  # this model spells letter by letter
    frame = drawn.assign(group=["warm", "cold"] * 42)
    audit = audit_of(frame, classifier=tiny_clip, keywords=["red"], group_names=["cold", "warm"])
    assert (audit.classifier.name, audit.model.name) == (str(tiny_clip), "google/siglip-base-patch16-224")
    clip = open_encoder(tiny_clip)
    images = embed_set(table_of(drawn.path.tolist(), "drawn"), clip).embeddings
    nearest = (images @ clip.embed_texts([f"a {name}" for name in audit.classes]).T).argmax(1)
    assert [image.prediction for image in audit.images] == [audit.classes[label] for label in nearest]
    assert audit.methods["probe"].average > 0.9  # it learns from the encoder's embeddings, not the classifier's
    assert (audit.methods["group_prompt"].variant, audit.methods["keywords"].variant) == ("cold, warm", "red")


@pytest.mark.long
def test_pez_runs_on_the_mistakes_in_the_papers_templates(drawn, audit_of):
    stages = []
    audit = audit_of(drawn, method="pez", pez=discod.PezSettings(steps=3), progress=lambda *step: stages.append(step))
    assert ("PEZ", 3, 3) in stages and "a photo of {shared} in a {distinct}" in audit.settings["pez"]["templates"]


def test_a_damaged_or_newer_classifier_is_refused(drawn_table, drawn_audit, tmp_path):
    drawn_audit.save(tmp_path)
    path = tmp_path / "classifier.safetensors"
    tensors = safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "numpy") as file:
        fields = json.loads(file.metadata()["discod"])

    def file_with(changes=(), **changed_fields):
        return safetensors.numpy.save(tensors | dict(changes), {"discod": json.dumps(fields | changed_fields)})

    for content, cause in (
        (file_with(format=3), "format 3"),
        (file_with(classes=["a"] * 5), "damaged"),
        (file_with({"linear": np.ones((3, 5))}), "damaged"),
        (file_with()[:-9], "damaged"),
        (safetensors.numpy.save(tensors), "not a mitigated classifier"),
        (file_with(encoder=fields["encoder"] | {"fingerprint": "0"}), "not the model that the audit used"),
    ):
        path.write_bytes(content)
        with pytest.raises(discod.DiscodError, match=cause):
            discod.classify(path, drawn_table)


def test_the_commands(drawn, command, tmp_path):
    drawn.to_csv(table := tmp_path / "table.csv", index=False)
    names = ("--class", "star=<b>star", "--class", "circle==circle", "--class", "square")
    done = command("audit", table, *names, "--json", "-o", tmp_path / "audit")
    fields = json.loads(done.stdout)
    assert fields == json.loads((tmp_path / "audit/audit.json").read_text())
    assert (fields["format"], fields["biases"][0]["label"], fields["biases"][0]["class"]) == (1, "red", "<b>star")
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


@pytest.mark.parametrize("splits", [[""], ["val", "test"]])
def test_the_command_audits_a_folder_for_each_class(command, shapes, tmp_path, monkeypatch, splits):
    monkeypatch.setattr("discod.bias.prompts.TEMPLATES", ("a photo of a {}.",))
    for name in ("star", "circle"):
        for number, picture in enumerate(shapes("red", name, 4)):
            folder = tmp_path / splits[number % len(splits)] / name
            folder.mkdir(parents=True, exist_ok=True)
            picture.save(folder / f"{number}.png")
    done = command("audit", tmp_path, "--json")
    assert done.returncode == 0, done.stderr
    images = json.loads(done.stdout)["images"]
    assert [image["prediction"] for image in images] == [Path(image["path"]).parent.name for image in images]
    assert sorted(image["split"] for image in images) == ["test"] * 4 + ["validation"] * 4
    refused = command("audit", tmp_path, "--score-column", "p")
    assert (refused.returncode, "belong to a table" in refused.stderr) == (2, True)


def test_signs_of_a_misread_table_are_noted(drawn, audit_of):
    frame = drawn[drawn.label != "square"].assign(p=lambda rows: (rows.label == "circle") * 1.0)[["path", "label", "p"]]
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
            assert_figures_are_those_of_the_images(audit)
