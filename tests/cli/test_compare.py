import json
import os
import socket
import subprocess
import sys

import pytest


@pytest.fixture
def sets(folder_of):
    return folder_of("[bold]a\x1b", "red", "star"), folder_of("b", "red", "circle")


def test_json_is_one_object_and_the_saved_record(command, sets, tmp_path):
    (sets[1] / "empty.jpg").touch()
    done = command("compare", *sets, "--json", "-o", tmp_path / "run")
    fields = json.loads(done.stdout)
    assert (done.returncode, fields["format"], fields["kind"], fields["shared"][0]["label"]) == (
        0,
        1,
        "comparison",
        "red",
    )
    assert fields == json.loads((tmp_path / "run/concepts.json").read_text())
    assert "empty.jpg" in done.stderr


def test_the_table_shows_names_as_text(command, sets):
    shown = command("compare", *sets, "--check", "[/round]").stdout
    assert all(text in shown for text in ("[bold]a\\x1b", "red", "star", "circle", "The sets differ", "[/round]"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["missing"], "missing"),
        (["--method", "magic"], "magic"),
        (["--steps", "5"], "method pez"),
        (["--device", "cuda:99"], "cuda:99"),
        (["--precision", "int4"], "int4"),
        (["--seed", "-1"], "-1"),
        (["--words", "nowhere.txt"], "nowhere.txt"),
        (["--only-words"], "--words"),
        (["--describe", "./no/such/describer"], "no/such/describer"),
        (["--describe", "any", "--method", "pez"], "--describe"),
        (["--check", " "], "empty"),
        (["--encoder", "./no/such/model"], "no/such/model"),
        (["-o", __file__], "is a file"),
    ],
)
def test_a_mistake_exits_2_with_one_line(command, sets, options, cause):
    done = command("compare", *sets, *options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_the_example(command, tmp_path):
    shown = command("example", tmp_path).stdout
    assert all(word in shown for word in ("yellow", "star", "triangle"))
    assert command("example", tmp_path).returncode == 2
    assert command("example", tmp_path, "--overwrite").stdout == shown


def test_help_imports_no_torch():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "discod", "--help"], capture_output=True, text=True
    )
    assert "compare" in done.stdout and "discod.cli" in done.stderr and "torch" not in done.stderr


def test_a_cached_run_loads_no_model(command, sets, tmp_path):
    arguments = ["compare", *sets, "--check", "a shape with corners", "-o", tmp_path / "run", "--overwrite"]
    command(*arguments)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "discod", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "star" in done.stdout and "numpy" in imported
    assert not imported & {"transformers", "pandas", "sklearn"} and "discod.encoders.siglip_int8" not in done.stderr


@pytest.mark.slow
def test_no_network_and_no_model_is_one_line(sets, tmp_path):
    with socket.socket() as refusing:  # bound but not listening
        refusing.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}", "NO_PROXY": "*", "no_proxy": "*"}
        environment = os.environ | hub | {"HF_HUB_CACHE": str(tmp_path / "hub")}
        impatient = "import time, discod.cli; time.sleep = lambda _: None; discod.cli.main()"  # the client retries
        done = subprocess.run(
            [sys.executable, "-c", impatient, "compare", *sets], env=environment, capture_output=True, text=True
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "not cached and could not be downloaded" in done.stderr
