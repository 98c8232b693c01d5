"""Every example of the README and the docs runs."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest
import typer

import discod
from discod.cli import app
from tests.manual.pages import EXAMPLES, ROOT, commands_in, read_examples
from tests.manual.running import run_python, run_shell
from tests.manual.stand_ins import BIRDS, BIRDS_IN_A_GROUP, StandIns

pytestmark = pytest.mark.usefixtures("working_folder", "short_training")


def example_with(text):
    (found,) = [example for example in EXAMPLES if text in example.code]
    return found


# These have tests of their own, which check the answers too.
FIRST_COMMAND = example_with("./dev discod example")
ON_REAL_PHOTOS = example_with("discod audit birds/")
DRIFT_SCRIPT = example_with("case $status")
FORMULA = example_with("directions.T")


def is_slow(example):
    slow_page = example.place.startswith(("audit.md", "inspect.md", "diffusion.md", "personalize.md", "benchmarks.md"))
    return slow_page or any(f"discod {name}" in example.code for name in ("app", "doctor", "refine", "personalize"))


def run(example, request):
    assert example.language in ("sh", "python"), "A block's language is sh, python, or text if it is no example."
    return (run_shell if example.language == "sh" else run_python)(example.code, request.getfixturevalue)


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(example, id=example.place, marks=[pytest.mark.slow] if is_slow(example) else [])
        for example in EXAMPLES
        if example.code and example not in (FIRST_COMMAND, ON_REAL_PHOTOS, DRIFT_SCRIPT, FORMULA)
    ],
)
def test_an_example_runs(example, request):
    run(example, request)


def test_the_first_command_finds_the_words_that_the_readme_shows(request):
    def first_words(table):
        return re.findall(r"^ ?(Shared|\w+ in \w+ \(\d+\)) +(\w+)", table, re.MULTILINE)

    printed, _ = run(FIRST_COMMAND, request)
    assert len(first_words(printed)) == 3
    assert first_words(printed) == first_words((ROOT / "README.md").read_text())


@pytest.mark.slow
def test_the_readme_compares_and_audits_real_photos(request):
    compared, audited, classified = run(ON_REAL_PHOTOS, request)

    result = discod.load("run")
    assert (result.verdict, result.shared[0].label) == ("different", "yellow")
    assert [found.distinct[0].label.split()[-1] for found in result.sets] == ["pepper", "banana"]
    assert "yellow" in compared and "banana" in Path("run/report.html").read_text()

    assert sorted(folder.name for folder in Path("birds").iterdir()) == list(BIRDS)  # a folder for each class
    audit = json.loads(Path("audit/audit.json").read_text())
    backgrounds = {"landbird": {"water", "sea", "ocean"}, "waterbird": {"forest", "woods", "jungle", "trees"}}
    assert audit["verdict"] == "biased"
    birds = StandIns(request.getfixturevalue, "").birds(1, BIRDS_IN_A_GROUP)
    out_of_place = {bird.path.name for bird in birds.itertuples() if bird.y != bird.place}
    assert audit["biases"][0]["word"] or audit["biases"][1]["word"]
    for bias in audit["biases"]:
        # Sixteen birds on water are too few to prove the word, and then the images are shown as a group.
        assert not bias["word"] or backgrounds[bias["class"]] & set(bias["label"].split())
        assert {Path(audit["images"][row]["path"]).name for row in bias["examples"]} <= out_of_place
    assert audit["methods"]["discod"]["worst"] > audit["methods"]["zero_shot"]["worst"] + 0.3
    assert audit["biases"][0]["label"] in audited

    answers = re.findall(r"^ ?(\w+bird) .*/(\d+\.jpg)", classified, re.MULTILINE)
    truth = {(BIRDS[bird.y], bird.path.name) for bird in StandIns(request.getfixturevalue, "").birds(2, 2).itertuples()}
    assert len(answers) == 8 and len(truth & set(answers)) >= 6


@pytest.mark.slow
def test_the_drift_script_sees_drift_in_a_real_shell(request):
    (printed,) = run(DRIFT_SCRIPT, request)
    assert printed.endswith("\nDrift\n")


@pytest.mark.slow
def test_the_classifiers_formula_gives_the_answers_of_classify(request):
    scores = run(FORMULA, request)["scores"]
    assert [BIRDS[best] for best in scores.argmax(1)] == [answer.label for answer in discod.classify("audit", "birds")]


def left_out(program):
    return [
        pytest.param(words[1:], id=example.place)
        for example in EXAMPLES
        for words in commands_in(example.left_out)
        if words[0] == program
    ]


@pytest.mark.parametrize("arguments", left_out("discod"))
def test_a_command_that_cannot_run_here_parses(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    assert command.make_context("discod", list(arguments)).params


@pytest.mark.slow
@pytest.mark.parametrize("arguments", left_out("python"))
def test_a_script_that_cannot_run_here_starts(arguments, monkeypatch):
    script = ROOT / arguments[0]
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(sys, "argv", [*arguments, "--help"])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(script), run_name="__main__")
    assert stop.value.code == 0


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("```sh\ndiscod compare train/ today/ --no-such-option\n```", "--no-such-option"),
        ("```sh\nls no-such-file\n```", "no-such-file"),
        ("```sh\npip --version\n```", "Mark the lines"),
        ("```\ndiscod --help\n```", "language"),
        ("```python\n1 + 1  # 3\n```", "2, and the page says 3"),
    ],
)
def test_a_new_wrong_example_fails(block, cause, request):
    Path("new.md").write_text(f"# A new page\n\n{block}\n")
    (example,) = read_examples(Path("new.md"))
    with pytest.raises(AssertionError, match=cause):
        run(example, request)
