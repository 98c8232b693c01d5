"""Only what a record of ours says that we wrote is replaced, and never an input."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

import discod


@pytest.fixture
def data(folder_of):
    folder_of("data/star", "red", "star")
    return folder_of("data/circle", "red", "circle").parent


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def write_mine(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return dict.fromkeys(names, b"mine")


def test_the_users_files_outlast_every_save(data, command, tmp_path):
    names = ".staging/thesis.txt", "scores-a.parquet", "classifier.safetensors", "shares.csv", "images/a.png"
    mine = write_mine(out := tmp_path / "out", *names)
    inspect, compare = ("inspect", data, "--sample", 0), ("compare", data / "star", data / "circle")
    for arguments in (inspect, (*compare, "--overwrite"), (*compare, "--overwrite"), (*inspect, "--overwrite")):
        assert command(*arguments, "-o", out).returncode == 0
        assert mine.items() <= contents(out).items()


@pytest.mark.parametrize("name", ["clean.csv", "report.html", "inspection.json"])
def test_a_file_of_the_users_with_one_of_our_names_is_never_replaced(data, command, tmp_path, name):
    mine = write_mine(out := tmp_path / "out", name)
    done = command("inspect", data, "--sample", 0, "-o", out, "--overwrite")
    assert (done.returncode, contents(out)) == (2, mine) and "nothing shows that discod wrote it" in done.stderr
    with pytest.raises(discod.DiscodError, match="nothing shows"):
        discod.inspect(data, sample=0).save(out, overwrite=True)
    assert contents(out) == mine


def test_an_input_is_never_replaced(data, command, tmp_path):
    discod.inspect(data, sample=0).save(out := tmp_path / "out")
    (tmp_path / "link.csv").symlink_to(out / "clean.csv")
    before = contents(out)
    for given in (out / "clean.csv", out / "../out/clean.csv", tmp_path / "link.csv"):
        done = command("inspect", given, "--sample", 0, "-o", out, "--overwrite")
        assert done.returncode == 2 and "is an input" in done.stderr
    with pytest.raises(discod.DiscodError, match="is an input"):
        discod.inspect(out / "clean.csv", sample=0).save(out, overwrite=True)
    assert contents(out) == before


def test_a_result_of_another_kind_replaces_the_whole_earlier_one(data, tmp_path):
    discod.compare(data / "star", data / "circle").save(out := tmp_path / "out")
    found = discod.inspect(data, sample=0)
    with pytest.raises(discod.DiscodError, match="--overwrite"):
        found.save(out)
    found.save(out, overwrite=True)
    assert discod.load(out) == found
    assert sorted(contents(out)) == ["clean.csv", "inspection.json", "issues.csv", "report.html"]


@pytest.mark.parametrize("trainer", ["diffusers", "kohya"])
def test_a_trainers_folder_keeps_the_users_photos(data, folder_of, command, tmp_path, trainer):
    mine = write_mine(out := tmp_path / "out", "2024-photo-wedding.jpg", "20_sks/0009-photo1.jpg")
    for photos in (data / "star", folder_of("fewer", "red", "circle", 2)):
        done = command("personalize", photos, "--subject", "sks", "--for", trainer, "-o", out, "--overwrite")
        assert done.returncode == 0, done.stderr
    assert mine.items() <= contents(out).items() and len(list(out.rglob("*.png"))) == 2


def test_the_cache_holds_no_picture(data, empty_cache, tiny_clip):
    discod.save_reference(data, empty_cache.with_suffix(".parquet"), encoder=tiny_clip)
    hashes = {image.sha256 for image in discod.inspect(data, sample=0).images}
    (file,) = empty_cache.glob("*.sqlite")
    with sqlite3.connect(file) as database:
        entries = database.execute("SELECT key, value FROM entries").fetchall()
    # For each image: this model's 24 numbers, 14 statistics, and a histogram of 125 colours.
    assert {len(value) / 4 for key, value in entries if key in hashes} == {24, 14 + 125}


def test_a_save_that_was_killed_does_not_block_the_next(data, tmp_path):
    code = "import os, sys, pathlib; from discod.files import only_writer\n"
    code += f"with only_writer(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), {int(signal.SIGKILL)})"
    subprocess.run([sys.executable, "-c", code, out := tmp_path / "out"])
    assert [file.name for file in out.iterdir()] == [".discod-saving.lock"]
    discod.inspect(data, sample=0).save(out)
    assert not any(file.name.startswith(".") for file in out.iterdir())


@pytest.mark.parametrize("lacking", ["chmod", "symlink", "pread", "flock"])
def test_file_systems_that_lack_a_call(data, tmp_path, monkeypatch, lacking):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("fcntl.flock" if lacking == "flock" else f"os.{lacking}", refuse)
    archive = shutil.make_archive(tmp_path / "data", "tar", data)
    for seed in (1, 2):
        discod.inspect(archive, sample=0, seed=seed).save(tmp_path / "out", overwrite=True)
    assert discod.load(tmp_path / "out").seed == 2


def test_links_that_cannot_be_turned_as_on_windows(data, tmp_path, monkeypatch):
    replace = os.replace

    def refusing(source, target):
        if os.path.islink(target) and os.path.isdir(target):
            raise PermissionError
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    for seed in (1, 2):
        discod.inspect(data, sample=0, seed=seed).save(tmp_path / "out", overwrite=True)
    assert discod.load(tmp_path / "out").seed == 2 and len(list((tmp_path / "out").iterdir())) == 4
