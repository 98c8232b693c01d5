"""Speed and memory, each as a ratio to a baseline measured in the same run."""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from discod.discovery.candidates import candidates_by_search
from discod.discovery.pez import pez
from discod.encoders.pretrained import PretrainedEncoder, open_encoder
from discod.errors import DiscodError
from discod.evaluation import bare
from discod.evaluation.examples import COLOURS, SHAPES, draw_shape
from discod.inputs.decode import UnreadableImage, decode
from discod.inputs.find import find_images
from discod.progress import Progress
from discod.settings import PezSettings
from discod.vocabulary.built_in import load_vocabulary

_SET_SIZE = 10
_PEZ_STEPS = 20  # every step does the same work, so 1,000 are extrapolated
_REPEATS = 3


def measure_speed(images: str | None, encoder: str, device: str, precision: str, progress: Progress) -> dict[str, Any]:
    if not hasattr(os, "wait4"):
        raise DiscodError("bench speed reads peak memory through wait4, which needs Linux or macOS.")
    pictures = list(itertools.islice(_photos(images) if images else _drawings(), 2 * _SET_SIZE))
    if len(pictures) < 2 * _SET_SIZE:
        raise DiscodError(f"{images} holds {len(pictures)} readable images; the benchmark needs {2 * _SET_SIZE}.")
    model = open_encoder(encoder, device, precision)
    figures: dict[str, Any] = {"encoder": encoder, "device": str(model.device), "precision": model.precision}
    # The commands go first: on Linux a child's peak memory starts from its parent's size at the fork.
    stages = (_commands, _embedding, _search)
    for done, stage in enumerate(stages):
        progress("Measuring", done, len(stages))
        figures |= stage(model, pictures)
    return figures


def _embedding(model: PretrainedEncoder, pictures: list[Image.Image]) -> dict[str, float]:
    plain = bare.load(model.files.folder, str(model.device))
    model.embed_images(pictures[:1])
    bare.embed(*plain, pictures[:1])

    def ours() -> None:
        for start in range(0, len(pictures), 8):
            model.embed_images(pictures[start : start + 8])

    own, baseline = _best_times(ours, lambda: bare.embed(*plain, pictures))
    return {
        "images_per_second": len(pictures) / own,
        "float32_images_per_second": len(pictures) / baseline,
        "embedding_speedup": baseline / own,
    }


def _search(model: PretrainedEncoder, pictures: list[Image.Image]) -> dict[str, float]:
    sets = [model.embed_images(pictures[:_SET_SIZE]), model.embed_images(pictures[_SET_SIZE:])]
    load_vocabulary(model)
    pez(sets, model, PezSettings(steps=1), seed=0)
    (search,) = _best_times(lambda: candidates_by_search(sets, load_vocabulary(model), np.random.default_rng(0)))
    steps = _seconds(lambda: pez(sets, model, PezSettings(steps=_PEZ_STEPS), seed=0)) * 1000 / _PEZ_STEPS
    return {"search_seconds": search, "pez_1000_steps_seconds": steps, "search_speedup": steps / search}


def _commands(model: PretrainedEncoder, pictures: list[Image.Image]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = itertools.count()
        memory: dict[int, int] = {}
        options = ["--encoder", model.files.name, "--device", str(model.device), "--precision", model.precision]
        environment = os.environ | {"DISCOD_CACHE": str(folder / "cache")}

        def compare(size: int) -> float:
            run = folder / str(next(runs))
            sets = _write_new_sets(pictures, run, size)
            command = [sys.executable, "-m", "discod", "compare", *sets, "-o", str(run / "run"), *options]
            seconds, memory[size] = _run(command, environment)
            return seconds

        compare(1)  # the model's fingerprint and word table are computed once in a cache's life
        files = [
            str(file) for own in _write_new_sets(pictures, folder / "bare", _SET_SIZE) for file in Path(own).iterdir()
        ]
        script = [sys.executable, "-P", bare.__file__, str(model.files.folder), str(model.device), *files]
        own, baseline = np.min([(compare(_SET_SIZE), _run(script, environment)[0]) for _ in range(2)], axis=0)
        compare(10 * _SET_SIZE)
    return {
        "command_seconds": own,
        "bare_script_seconds": baseline,
        "command_ratio": own / baseline,
        "peak_memory_gb": memory[_SET_SIZE] / 1e9,
        "peak_memory_ratio_at_ten_times": memory[10 * _SET_SIZE] / memory[_SET_SIZE],
    }


def _write_new_sets(pictures: list[Image.Image], folder: Path, size: int) -> list[str]:
    """A comment of its own gives each file a new hash, so that the cache knows none of them."""
    for name, own in (("a", pictures[:_SET_SIZE]), ("b", pictures[_SET_SIZE:])):
        (folder / name).mkdir(parents=True)
        for number in range(size):
            own[number % len(own)].save(folder / name / f"{number}.jpg", comment=f"{folder.name} {name} {number}")
    return [str(folder / "a"), str(folder / "b")]


def _run(command: list[str], environment: dict[str, str]) -> tuple[float, int]:
    """The seconds that a command takes, and its peak memory in bytes."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise DiscodError(f"A timed command failed: {output.read().strip().rpartition(os.linesep)[2]}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _best_times(*jobs: Callable[[], object]) -> list[float]:
    """Jobs take turns, so that a slow spell of the machine falls on all alike."""
    return np.min([[_seconds(job) for job in jobs] for _ in range(_REPEATS)], axis=0).tolist()


def _seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _photos(images: str) -> Iterator[Image.Image]:
    for source in find_images(images, "photos").sources:
        try:
            yield decode(source)
        except UnreadableImage:
            continue


def _drawings() -> Iterator[Image.Image]:
    generator = random.Random(0)
    while True:
        yield draw_shape(generator.choice(list(COLOURS)), generator.choice(list(SHAPES)), generator, size=512)
