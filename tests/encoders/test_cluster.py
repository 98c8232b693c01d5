import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import discod
from discod.encoders.pretrained import PretrainedEncoder

# Ray reads this when it is imported. Without it, a client looks for a head on loopback at the machine's other address.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def workers():
    lines = subprocess.check_output(["ps", "-eo", "pid=,ppid=,args="], text=True).splitlines()
    parents = {int(pid): (int(parent), name) for pid, parent, name in (line.split(None, 2) for line in lines)}
    raylets = {pid for pid, (parent, _) in parents.items() if parent == os.getpid()}
    return [pid for pid, (parent, name) in parents.items() if parent in raylets and "MapWorker" in name]


@pytest.mark.slow
@pytest.mark.long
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
        patch.delattr(PretrainedEncoder, "embed_with_patches")  # so the workers must do it all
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


HEAD = """
import sys
from discod.encoders.cluster import _connected
with _connected("local") as ray:
    print(ray.get_runtime_context().gcs_address, file=sys.__stdout__, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def head():
    """A head node on loopback, in another process: its address and its pid."""
    with subprocess.Popen(
        [sys.executable, "-c", HEAD], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        yield node.stdout.readline().strip(), node.pid


@pytest.mark.slow
@pytest.mark.long
def test_workers_choose_their_own_precision(head, siglip, folder_of, empty_cache, monkeypatch):
    laptop = "bfloat16" if siglip.precision == "float32" else "float32"
    with monkeypatch.context() as patch:
        patch.setattr(
            "discod.encoders.hardware.choose_precision", lambda asked, *_, **__: asked.replace("auto", laptop)
        )
        patch.delattr(PretrainedEncoder, "embed_with_patches")
        result = discod.compare(folder_of("a", "red", "star"), folder_of("b", "red", "triangle"), ray=head[0])
    assert (result.model.precision, result.shared[0].label) == (siglip.precision, "red")


@pytest.mark.slow
def test_another_version_of_ray_is_one_line(head, command, folder_of, monkeypatch):
    monkeypatch.setattr("ray.__version__", "2.0.0")
    done = command("compare", folder_of("a", "red", "star"), folder_of("b", "red", "circle"), "--ray", head[0])
    assert (done.returncode, "Ray: 2.0.0" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


@pytest.mark.slow
def test_the_process_that_asks_for_cloud_metadata_never_starts(head):
    children = subprocess.check_output(["ps", "-ww", "-o", "args=", "--ppid", str(head[1])], text=True)
    assert "gcs_server" in children and "dashboard/dashboard.py" not in children


def test_a_local_cluster_is_refused_if_that_process_cannot_be_stopped(command, folder_of, empty_cache, monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    done = command("compare", folder_of("a", "red", "star"), folder_of("b", "red", "circle"), "--ray", "local")
    assert (done.returncode, "--ray local is refused" in done.stderr) == (2, True)


def test_a_missing_extra_gives_the_line_that_installs_it(command, folder_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    done = command("compare", folder_of("a", "red", "star"), folder_of("b", "red", "circle"), "--ray", "local")
    assert (done.returncode, "discod[ray]" in done.stderr) == (2, True)
