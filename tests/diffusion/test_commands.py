import json
import shutil
from dataclasses import replace
from pathlib import Path

import filelock
import pytest
from hypothesis import given
from hypothesis import strategies as st

import discod
from discod import DiscodError
from discod.diffusion.embedding_files import file_stem
from discod.diffusion.prompts import fill

pytestmark = pytest.mark.slow


def contents(refinement):
    return [Path(embedding.file).read_bytes() for embedding in refinement.embeddings]


def stop_at(stage, units):
    def progress(now, done, _total):
        if (now, done) == (stage, units):
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("stop", [("Drawing {a}", 0), ("Refining", 2)])
def test_a_stopped_refinement_resumes_to_the_same_bytes(tiny, run, quick, stop, tmp_path):
    quick = replace(quick, candidates=2, anchor=1, shared_anchor=1)
    straight = discod.refine(shutil.copytree(run, tmp_path / "other"), diffusion=tiny["sd1"], settings=quick)
    with pytest.raises(KeyboardInterrupt):
        discod.refine(run, diffusion=tiny["sd1"], settings=quick, progress=stop_at(*stop))
    with pytest.raises(DiscodError, match="unfinished work with other settings"):
        discod.refine(run, diffusion=tiny["sd1"], settings=quick, seed=1)
    calls = []
    resumed = discod.refine(run, diffusion=tiny["sd1"], settings=quick, progress=lambda *call: calls.append(call[:2]))
    assert contents(resumed) == contents(straight)
    assert calls[1] == (("Refining", 3) if stop[0] == "Refining" else ("Drawing {a}", 2))
    assert not list(run.glob("diffusion/*/checkpoint*"))


def test_a_refinement_is_replaced_only_when_asked(tiny, run, quick):
    first = discod.refine(run, diffusion=tiny["sd1"], settings=quick)
    kept, (picture,) = contents(first), discod.draw(run, "{a}", count=1)
    assert discod.refine(run, settings=quick, progress=stop_at("Refining", 1)) == first
    with pytest.raises(DiscodError, match="--overwrite"):
        discod.refine(run, settings=quick, seed=1)
    assert contents(first) == kept
    assert contents(discod.refine(run, settings=quick, seed=1, overwrite=True)) != kept
    assert picture.exists()
    assert picture.name not in (run / "report.html").read_text()


def test_embeddings_serve_only_the_family_that_they_were_refined_for(tiny, run, quick, tmp_path, caplog):
    discod.refine(run, diffusion=tiny["sd1"], settings=quick)
    for family in ("sd2", "sdxl"):
        with pytest.raises(DiscodError, match=f"another family, sd1 .* this model is {family}"):
            discod.draw(run, diffusion=tiny[family])
    assert discod.draw(run, "{a}", diffusion=tiny["sdxl"], before=True, count=1)[0].name.startswith("words")
    cousin = shutil.copytree(tiny["sd1"], tmp_path / "cousin")
    (cousin / "sampling.json").write_text('{"steps": 2}')
    assert discod.draw(run, "{a}", diffusion=cousin, count=1)[0].name.startswith("refined")
    assert "Using the embeddings" in caplog.text


def test_a_run_moves_with_its_model(tiny, run, quick, tmp_path):
    project = tmp_path / "project"
    discod.refine(
        shutil.copytree(run, project / "run"), diffusion=shutil.copytree(tiny["sd2"], project / "m"), settings=quick
    )
    moved = project.rename(tmp_path / "moved")
    assert discod.draw(moved / "run", "{b}", count=1)[0].name.startswith("refined-triangle")


def test_a_new_comparison_does_not_inherit_the_old_embeddings(tiny, run, quick, shapes):
    old = discod.refine(run, diffusion=tiny["sd1"], settings=quick)
    discod.compare(shapes("yellow", "triangle"), shapes("yellow", "star")).save(run, overwrite=True)
    assert discod.draw(run, "{a}", diffusion=tiny["sd1"], count=1)[0].name.startswith("words-triangle")
    assert "yellow-shared" not in (run / "report.html").read_text()
    assert all(contents(old))


def test_three_sets_give_four_concepts(tiny, quick, shapes, tmp_path):
    discod.compare(*(shapes("yellow", shape, 2) for shape in ("star", "triangle", "square"))).save(tmp_path)
    refinement = discod.refine(tmp_path, diffusion=tiny["sd1"], settings=quick)
    assert [embedding.placeholder for embedding in refinement.embeddings] == ["shared", "a", "b", "c"]
    assert len(discod.draw(tmp_path, count=1)) == 4 + 3


def test_the_commands_fill_the_report(tiny, run, command):
    options = ("--steps", 2, "--synthetic-images", 1, "--preset", "paper", "--json")
    refined = json.loads(command("refine", run, "--diffusion", tiny["sdxl"], *options).stdout)
    assert refined["settings"] == {
        "steps": 2,
        "learning_rate": 5e-4,
        "shared_anchor": 1,
        "candidates": 1,
        "batch": 1,
        "synthetic_images": 1,
        "anchor": 1,
        "decay": False,
        "adaptive": False,
    }
    drawn = command("draw", run, "<script>a {Shared} cat", "{ b }", "-n", 2).stdout.splitlines()
    maps = json.loads(command("attend", run, "-n", 1, "--json").stdout)["files"]
    page = (run / "report.html").read_text()
    assert (len(drawn), len(maps)) == (4, 4)
    assert all(Path(file).is_file() and f'{Path(file).name}">' in page for file in drawn + maps)
    assert "&lt;script&gt;a {Shared} cat" in page
    assert "<script>" not in page


def test_a_report_without_thumbnails_gains_no_photos(tiny, run):
    discod.load(run).save(run, overwrite=True, thumbnails=False)
    discod.attend(run, diffusion=tiny["sd1"], count=1)
    assert "data:image" not in (run / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["draw", "a {c} cat"], "Unknown placeholder {c}: use {shared}, {a}, {b}"),
        (["draw", "a {shared cat"], "stray brace"),
        (["draw", "{a}", "x " * 70 + "{shared}"], "76 tokens; the model reads at most 75"),
        (["draw", "-n", 0], "from 1 to 1,000"),
        (["draw", "--guidance", "nan"], "Guidance must be"),
        (["draw", "--precision", "int8"], "float32, bfloat16 or float16"),
        (["refine", "--learning-rate", 0], "above 0"),
        (["refine", "--preset", "best"], "default or paper"),
        (["attend", "--steps", 0], "denoising steps"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(tiny, run, command, arguments, message):
    outcome = command(arguments[0], run, *arguments[1:], "--diffusion", tiny["sd1"])
    assert (outcome.returncode, outcome.stdout) == (2, "")
    assert message in outcome.stderr
    assert not (run / "diffusion").exists()


def test_a_missing_image_is_named_before_a_model_is_looked_for(run):
    lost = next((run / "images").iterdir())
    lost.unlink()
    with pytest.raises(DiscodError, match=lost.name):
        discod.refine(run, diffusion="/no/such/model")


def test_a_loss_that_is_not_finite_stops_the_run(tiny, run, quick):
    """The first step's residual gains nothing and is dropped, so the second step's is the first to be used."""
    with pytest.raises(DiscodError, match="NaN at step 3"):
        discod.refine(run, diffusion=tiny["sd1"], settings=replace(quick, learning_rate=1e30))
    assert not list(run.glob("diffusion/*/embeddings"))


def test_hours_on_the_cpu_are_announced_first(tiny, run, quick, caplog):
    endless, stop = replace(quick, steps=1_000_000, batch=50), stop_at("Refining", 0)
    with pytest.raises(KeyboardInterrupt):
        discod.refine(run, diffusion=tiny["sd1"], settings=endless, device="cpu", progress=stop)
    assert "hours on the CPU" in caplog.text


def test_one_command_works_on_a_run_at_a_time(tiny, run):
    with filelock.FileLock(run / ".discod-working.lock"), pytest.raises(DiscodError, match="Another discod command"):
        discod.draw(run, diffusion=tiny["sd1"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"format": 1', '"format": 2', "format 2"), ('"drawn/', '"../../', "outside its folder"), ("}", "", "damaged")],
)
def test_an_unusable_record_is_named(tiny, run, old, new, message):
    discod.draw(run, "{a}", diffusion=tiny["sd1"], count=1)
    (path,) = run.glob("diffusion/*/record.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DiscodError, match=message):
        discod.draw(run)


@given(st.lists(st.text(st.characters(exclude_characters="{}")), min_size=1))
def test_filling_a_prompt_keeps_all_its_text(pieces):
    assert "".join(fill("{a}".join(pieces), {"a": "{b}"})) == "{b}".join(pieces)


@given(st.text())
def test_any_label_gives_a_safe_lower_case_name(label):
    assert set(file_stem(label, "a")) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")
