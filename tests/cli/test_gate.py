"""`compare` in a pipeline."""

import shutil

import numpy as np
import pytest
from PIL import Image

import discod
from discod.arrays import unit
from discod.settings import DEFAULT_MODEL


def last_line(done):
    return done.returncode, done.stderr.splitlines()[-1]


def test_blank_frames_need_no_test(shared, command, tmp_path):
    photos = sorted((shared / "scenes/mountain").iterdir())
    for name, files in (("before", photos[:15]), ("today", photos[15:28])):
        (tmp_path / name).mkdir()
        for file in files:
            shutil.copy(file, tmp_path / name)
    sets = tmp_path / "before", tmp_path / "today"
    assert last_line(command("compare", *sets, "--fail-above", "10%")) == (
        0,
        "Passed: nothing was found to have changed.",
    )
    for number in range(2):
        Image.new("RGB", (150, 150)).save(tmp_path / f"today/black{number}.jpg")
    failed = "Failed: blank is 13% of today and 0% of before, which is over the limit of 10%."
    assert last_line(command("compare", *sets, "--fail-above", "10%")) == (1, failed)


def test_either_flag_is_enough_and_a_concept_counts(folder_of, command):
    sets = folder_of("a\x1b[31m", "red", "star"), folder_of("b", "red", "circle")
    done = command("compare", *sets, "--fail-above", "99%")
    assert done.returncode == 1 and "\x1b" not in done.stdout + done.stderr and "a\\x1b[31m" in done.stdout
    generator = np.random.default_rng(0)
    for name, shift in (("c", 0), ("d", 0.2)):  # no group and no word, and yet they differ
        np.save(sets[1].parent / name, generator.standard_normal((40, 768)) + shift)
    arrays = sets[1].parent / "c.npy", sets[1].parent / "d.npy", "--encoder", DEFAULT_MODEL
    assert command("compare", *arrays, "--fail-above", "99%").returncode == 0
    status, line = last_line(command("compare", *arrays, "--fail-above", "99%", "--fail-if-different"))
    assert status == 1 and line.startswith("Failed: the sets differ")


@pytest.mark.slow
@pytest.mark.long
def test_a_change_too_rare_for_the_samples_is_found_whichever_set_comes_first(vocabulary, monkeypatch):
    for name, value in (("clusters._MAX_CLUSTERED", 200), ("clusters._NOVEL", 40), ("comparison.MAX_SEARCHED", 200)):
        monkeypatch.setattr(f"discod.slices.{name}", value)
    generator = np.random.default_rng(0)
    words = unit(vocabulary.directions[[vocabulary.worded_like(word)[-1] for word in ("dog", "car", "cake", "guitar")]])
    before, after = (
        words[kinds] + unit(generator.standard_normal((1500, 768))) for kinds in generator.integers(3, size=(2, 1500))
    )
    after[:36] = words[3] + unit(generator.standard_normal((36, 768)))
    results = [
        discod.compare(*sets, encoder=DEFAULT_MODEL, related="off") for sets in ((before, after), (after, before))
    ]
    for result in results:
        (change,) = result.changes
        assert change.label == "guitar" and len(set(change.rows) ^ set(range(36))) <= 2
    assert results[0].p_value == results[1].p_value < 0.01


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_a_damaged_reference_is_refused(shapes, tmp_path, share):
    discod.save_reference(shapes("red", "star", 10), file := tmp_path / "stars.parquet")
    content, start = file.read_bytes(), int(share * file.stat().st_size)
    file.write_bytes(content[:start] + bytes(4096) + content[start + 4096 :])
    with pytest.raises(discod.DiscodError, match=r"stars\.parquet"):
        discod.compare(file, shapes("red", "circle"))
