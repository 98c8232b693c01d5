import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import discod
from discod.encoders.pretrained import PretrainedEncoder


def workers():
    lines = subprocess.check_output(["ps", "-eo", "pid=,ppid=,args="], text=True).splitlines()
    parents = {int(pid): (int(parent), name) for pid, parent, name in (line.split(None, 2) for line in lines)}
    raylets = {pid for pid, (parent, _) in parents.items() if parent == os.getpid()}
    return [pid for pid, (parent, name) in parents.items() if parent in raylets and "MapWorker" in name]


@pytest.mark.slow
def test_a_killed_worker_loses_nothing(folder_of, empty_cache, monkeypatch, tmp_path):
    sets = folder_of("a", "red", "star", 16), folder_of("b", "red", "triangle", 16)
    (sets[0] / "empty.png").touch()
    killed, counts = [], []

    def kill_one(stage, done, total):
        if stage == "Embedding on Ray":
            counts.append((done, total))
            if done and not killed:
                deadline = time.monotonic() + 60
                while len(workers()) < 2 and time.monotonic() < deadline:
                    time.sleep(0.2)
                killed.extend(workers())
                os.kill(killed[0], signal.SIGKILL)

    with monkeypatch.context() as patch:
        patch.delattr(PretrainedEncoder, "embed_images")  # so the workers must do it all
        patch.setattr("discod.encoders.cluster._TASK_IMAGES", 2)
        spread = discod.compare(*sets, ray="local", progress=kill_one)
    assert len(killed) >= 2
    assert counts[1][0] < 16 and counts[-1] == (32, 33)

    monkeypatch.setenv("DISCOD_CACHE", str(tmp_path / "second cache"))
    alone = discod.compare(*sets)
    for ours, theirs in zip(spread.sets, alone.sets, strict=True):
        assert [image.path for image in ours.images] == [image.path for image in theirs.images]
        assert (ours.image_count, ours.skipped, ours.distinct[0].label) == (
            16,
            theirs.skipped,
            theirs.distinct[0].label,
        )
        scores = [[image.scores["a-1"] for image in found.images] for found in (ours, theirs)]
        np.testing.assert_allclose(*scores, atol=0.005)
    assert spread.shared[0].label == alone.shared[0].label == "red"


def test_a_missing_extra_gives_the_line_that_installs_it(command, folder_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    done = command("compare", folder_of("a", "red", "star"), folder_of("b", "red", "circle"), "--ray", "local")
    assert (done.returncode, "discod[ray]" in done.stderr) == (2, True)
