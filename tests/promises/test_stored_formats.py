"""What a release stored opens whole."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from PIL import Image

import discod
from discod.app.inspection_view import InspectionView
from discod.app.study import Turn, summarise
from discod.app.study_pairs import offered, picture_of
from discod.evaluation.journal import Journal
from discod.naming.calibration import read_calibration
from discod.results.reviews import Review

FORMAT_2 = Path(__file__).parent / "format-2"


def assert_holds(opened, written):
    """Every stored value is in what was opened, which may have gained fields since."""
    if isinstance(written, dict):
        for key in written.keys() - {"format", "kind", "path", "thumbnails"}:
            assert_holds(opened[key], written[key])
    elif isinstance(written, list):
        for pair in zip(opened, written, strict=True):
            assert_holds(*pair)
    else:
        assert opened == written


def test_a_run_opens_with_its_images(stored, caplog):
    run = discod.load("run")
    assert_holds(asdict(run), json.loads((stored / "run/concepts.json").read_text()))
    assert [run.shared[0].label, *(found.distinct[0].label for found in run.sets)] == ["yellow", "star", "triangle"]
    assert (run.verdict, run.p_value, run.checks[0].label) == ("different", 0.0005, "star")
    assert run.sets[0].images[0].path == str(stored / "pictures/stars/0.jpg")
    assert not caplog.records


def test_a_run_with_changes_and_confidences_opens_and_is_saved_again(tmp_path):
    folder = Path(__file__).parent / "run-5ad59fe"
    written = json.loads((folder / "concepts.json").read_text())
    files = [[Path(file).name for file in change.pop("files")] for change in written["changes"]]
    discod.load(folder).save(tmp_path)
    for run in (discod.load(folder), discod.load(tmp_path)):
        assert_holds(asdict(run), written)
        assert [[Path(file).name for file in change.files] for change in run.changes] == files
        assert [(check.label, check.holds) for check in run.checks] == [("star", True), ("pizza", False)]
        assert len(run.to_pandas()) == 18


def test_a_run_is_saved_again_with_its_scores_file(stored):
    discod.load("large-run").save("again")
    run, scores = discod.load("again"), pd.read_parquet("again/scores-a.parquet")
    assert_holds(asdict(run), json.loads((stored / "large-run/concepts.json").read_text()))
    assert (run.sets[0].image_count, len(run.sets[0].images), len(scores)) == (120, 34, 120)
    assert scores["a-1"].mean() == pytest.approx(0.3242, abs=1e-4)
    assert "star" in (stored / "again/report.html").read_text()


def test_an_audits_classifier_gives_the_answers_that_the_audit_recorded(stored):
    recorded = json.loads((stored / "audit/audit.json").read_text())
    answers = [(answer.label, answer.found_group) for answer in discod.classify("audit", "audited.csv")]
    assert answers == [(image["mended_prediction"], image["found_group"]) for image in recorded["images"]]
    assert answers[15] == ("star", "blue")
    assert (recorded["biases"][0]["label"], recorded["images"][15]["prediction"]) == ("blue", "square")


def test_a_diffusion_record_draws_its_picture_again_and_keeps_what_it_held(stored):
    (folder,) = (stored / "run/diffusion").iterdir()
    before = json.loads((folder / "record.json").read_text())
    then = np.asarray(Image.open(folder / before["drawings"][0]["files"][0]), float)
    (file,) = discod.draw("run", "a {shared} heart", count=1, precision="float32")
    after = json.loads((folder / "record.json").read_text())
    assert file.name.startswith("refined-")
    assert np.abs(np.asarray(Image.open(file)) - then).mean() < 2
    for section in ("comparison", "refinement", "attention", "edits"):
        assert_holds(after[section], before[section])
    vectors = safetensors.numpy.load_file(folder / "embeddings/star-a.safetensors")["<star-a>"]
    assert vectors[0, :2] == pytest.approx([-0.0232961, 0.0023703], abs=1e-7)


def test_a_lora_loads_and_is_not_replaced_unasked(stored, shapes_folder):
    from diffusers import StableDiffusionPipeline

    record = json.loads((stored / "lora/lora.json").read_text())
    assert (record["subject"], discod.LoraSettings(**record["settings"]).rank) == ("sks triangle", 1)
    pipeline = StableDiffusionPipeline.from_pretrained(shapes_folder)
    pipeline.load_lora_weights(stored / "lora", weight_name="pytorch_lora_weights.safetensors", adapter_name="subject")
    assert pipeline.unet.peft_config["subject"].r == 1
    with pytest.raises(discod.DiscodError, match="already exists"):
        discod.personalize("pictures/triangles", subject="sks triangle", output="lora", diffusion=shapes_folder)


def test_a_study_response_is_counted(stored):
    (question,) = (stored / "study").iterdir()
    assert [(row.label, row.people, row.alignment, row.agreement) for row in summarise(question)] == [
        ("yellow", 1, 1.0, 1.0),
        ("star", 1, 1.0, 0.75),
        ("triangle", 1, 0.0, 0.25),
    ]


def test_a_reference_is_compared_with(stored):
    result = discod.compare(Path(__file__).parent / "reference-1.parquet", "pictures/triangles")
    assert [(found.distinct[0].label, found.image_count) for found in result.sets] == [("star", 12), ("triangle", 6)]
    assert (result.model.precision, Path(result.sets[0].images[0].path).name) == ("float32", "0.jpg")


@pytest.mark.parametrize("version", [1, 2])
def test_a_calibration_opens(version):
    path = Path(__file__).parent / f"calibration-{version}.json"
    assert_holds(asdict(read_calibration(path)), json.loads(path.read_text()))


def test_a_cropped_classifier_gives_the_answers_that_the_audit_recorded():
    assert "subject" in safetensors.numpy.load_file(FORMAT_2 / "audit/classifier.safetensors")
    recorded, table = discod.load(FORMAT_2 / "audit").images[-8:], pd.read_csv(FORMAT_2 / "audited.csv")[-8:]
    answers = discod.classify(FORMAT_2 / "audit", [FORMAT_2 / name for name in table.path], scores=table.score_star)
    assert [answer.label for answer in answers] == [image.mended_prediction for image in recorded] == [*table.label]
    assert {image.prediction for image in recorded if image.found_group == "dark"} == {"heart"}


def test_a_review_opens():
    audit = discod.load(FORMAT_2 / "audit")
    assert Review.of_suspects(audit, FORMAT_2 / "audit").read() == {0: "accept"}
    assert (Path(audit.suspects[0].path).name, audit.suspects[0].suggested) == ("2.jpg", "star")


def test_a_study_goes_on_with_its_pair_and_a_half_finished_turn():
    ((name, pair),) = offered(FORMAT_2 / "study").items()
    assert [concept.label for concept in pair.concepts] == ["yellow", "star", "triangle"]
    assert picture_of(FORMAT_2 / "study" / name, "set-b", 5).is_file()
    assert Turn(FORMAT_2 / "study" / name, pair, "first").written == {
        "shared": "yellow",
        "a": "stars",
        "b": "triangles",
    }


def test_an_inspection_and_a_trend_open_and_are_saved_again(tmp_path, caplog):
    found, trend = (discod.load(Path(__file__).parent / name) for name in ("inspection-1", "trend-1"))
    assert (len(found.leaks), found.contents[0].label, trend.changes[0].since) == (1, "geometric shape", "2026-01-02")
    for number, result in enumerate((found, trend)):
        result.save(tmp_path / str(number))
        assert discod.load(tmp_path / str(number)) == result
    assert not caplog.text


def test_a_benchmarks_finished_piece_is_not_run_again():
    journal = Journal(Path(__file__).parent / "journal-1").within("model", 0)
    assert journal.once(pytest.fail, "pair") == ["yellow", "star", "triangle"]


@pytest.mark.parametrize(("name", "count"), [("run", 18), ("large-run", 18), ("inspection", 8), ("audit", 64)])
def test_what_f542834_saved_opens_and_is_saved_again_and_over(name, count, tmp_path, caplog):
    folder = shutil.copytree(Path(__file__).parent, tmp_path / "promises") / "f542834" / name
    (record,) = folder.glob("*.json")
    written, result = json.loads(record.read_text()), discod.load(folder)
    result.save(folder.with_name("again"))
    assert_holds(json.loads((folder.with_name("again") / record.name).read_text()), written)
    assert len(result.to_pandas()) == count and "data:image/jpeg" in result._repr_html_()
    result.save(folder, overwrite=True)
    assert discod.load(folder) == result and not caplog.text


def test_the_review_and_the_reference_of_f542834_open(stored):
    folder = Path(__file__).parent / "f542834"
    assert list(
        InspectionView(discod.load(folder / "inspection"), folder / "inspection").choices.review.read().values()
    ) == ["keep"]
    result = discod.compare(folder / "reference.parquet", "pictures/triangles")
    assert [found.distinct[0].label for found in result.sets] == ["star", "triangle"]


def test_a_training_folders_record_says_what_may_be_replaced(stored, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "training-folder-1", tmp_path / "training")
    for name in ("0001-photoold.png", "metadata.jsonl", "0002-photomine.png"):
        (folder / name).touch()
    discod.personalize("pictures/triangles", subject="sks", trainer="diffusers", output=folder, overwrite=True)
    assert ((folder / "0001-photoold.png").exists(), (folder / "0002-photomine.png").exists()) == (False, True)


def test_a_search_and_a_reference_with_regions_open(tmp_path, caplog):
    matches = discod.load(Path(__file__).parent / "matches-1")
    matches.save(tmp_path)
    assert discod.load(tmp_path) == matches and (len(matches.files), len(matches.images[0].heat)) == (32, 49)
    again = discod.find(Path(__file__).parent / "reference-2.parquet", "triangle")
    assert (len(again.files), len(again.images[0].heat), again.notes) == (6, 49, []) and not caplog.text
