import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from discod.encoders.cache import Cache
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.read import table_of

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def embed(tiny_clip, monkeypatch):
    """Embeds a folder; gives the embeddings and how many images reached the model."""

    def run(folder, precision="float32", **options):
        encoder, counts = open_encoder(tiny_clip, "cpu", precision), []
        real = encoder.embed_images
        with monkeypatch.context() as patch:
            patch.setattr(encoder, "embed_images", lambda pictures: counts.append(len(pictures)) or real(pictures))
            return embed_set(table_of(folder, "A"), encoder, **options).embeddings, sum(counts)

    return run


def test_entries_go_by_content_and_arithmetic(embed, folder_of, tmp_path, shapes):
    folder = folder_of("a", "red", "star")
    first, count = embed(folder)
    assert count == 5
    again, count = embed(shutil.copytree(folder, tmp_path / "copy"))
    assert count == 0 and np.array_equal(first, again)
    shapes("blue", "circle")[0].save(folder / "0.png")
    assert embed(folder)[1] == 1
    assert embed(folder, "bfloat16")[1] == 5


def test_an_interrupted_run_keeps_what_it_did(embed, folder_of):
    def interrupt(stage, done, total):
        if done:
            raise KeyboardInterrupt

    folder = folder_of("a", "red", "star", 12)
    with pytest.raises(KeyboardInterrupt):
        embed(folder, progress=interrupt)
    assert embed(folder)[1] == 4


@pytest.mark.parametrize("damage", [lambda content: b"junk" * 500, lambda content: content[:5000]])
def test_a_damaged_cache_is_rebuilt(embed, folder_of, damage):
    folder = folder_of("a", "red", "star")
    first, _ = embed(folder)
    path = Cache("").path
    path.write_bytes(damage(path.read_bytes()))
    assert np.array_equal(embed(folder)[0], first)
    assert embed(folder)[1] == 0


def test_a_changed_value_is_not_served():
    cache = Cache("test")
    cache.put({"key": b"right"})
    with closing(sqlite3.connect(cache.path)) as database, database:
        database.execute("UPDATE entries SET value = ?", (b"wrong",))
    assert cache.get(["key"]) == {}


def test_a_cache_that_cannot_be_made_stops_nothing(embed, folder_of, empty_cache):
    empty_cache.write_text("a file where the folder should be")
    assert embed(folder_of("a", "red", "star"))[0].shape == (5, 24)


def test_two_runs_at_once_lose_nothing():
    script = "import sys; from discod.encoders.cache import Cache\n"
    script += "for n in range(40): Cache('t').put({sys.argv[1] + str(n): b'x'})"
    writers = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(Cache("t").get([f"{name}{n}" for name in "ab" for n in range(40)])) == 80


def test_a_cache_that_cannot_be_written_is_still_read(embed, folder_of, monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    folder = folder_of("a", "red", "star")
    embed(folder)
    monkeypatch.setattr("discod.encoders.cache.FileLock", refuse)
    assert [embed(folder)[1], embed(folder_of("b", "red", "circle"))[1]] == [0, 5]
    assert caplog.text.count("Read-only") == 1
