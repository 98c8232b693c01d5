"""Speed and memory, each as a ratio to a baseline measured in the same run."""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from discod.encoders.pretrained import PretrainedEncoder, open_encoder
from discod.errors import DiscodError
from discod.evaluation import bare
from discod.evaluation.examples import COLOURS, SHAPES, draw_shape
from discod.inputs.images.decode import UnreadableImage, decode
from discod.inputs.images.find import find_images
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.naming.token_candidates import candidates_by_pez
from discod.progress import Progress, silent
from discod.settings import PezSettings
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.phrasebook import load_phrasebook

_SET_SIZE = 10
_REPEATS = 3
_BATCH = 8
_MIN_COSINE = 0.99  # with float32, for a precision to keep the answers


def measure_speed(images: str | None, encoder: str, device: str, precision: str, progress: Progress) -> dict[str, Any]:
    if not hasattr(os, "wait4"):
        raise DiscodError("bench speed reads peak memory through wait4, which needs Linux or macOS.")
    pictures = list(itertools.islice(_photos(images) if images else _drawings(), 2 * _SET_SIZE))
    if len(pictures) < 2 * _SET_SIZE:
        raise DiscodError(f"{images} holds {len(pictures)} readable images; the benchmark needs {2 * _SET_SIZE}.")
    model = open_encoder(encoder, device, precision)
    figures: dict[str, Any] = {"encoder": encoder, "device": str(model.device), "precision": model.precision}
    # The commands go first: on Linux a child's peak memory starts from its parent's size at the fork.
    stages = (_commands, _embedding, _precisions, _search)
    for done, stage in enumerate(stages):
        progress("Measuring", done, len(stages))
        figures |= stage(model, pictures)
    return figures


def _embedding(model: PretrainedEncoder, pictures: list[Image.Image]) -> dict[str, float]:
    plain = bare.load(model.files.folder, str(model.device))
    model.embed_images(pictures[:1])
    bare.embed(*plain, pictures[:1])

    ours, baseline = _best_times(partial(_embed, model, pictures), lambda: bare.embed(*plain, pictures))
    return {
        "images_per_second": len(pictures) / ours,
        "float32_images_per_second": len(pictures) / baseline,
        "embedding_speedup": baseline / ours,
    }


def _precisions(model: PretrainedEncoder, pictures: list[Image.Image]) -> dict[str, Any]:
    """`auto` against the fastest precision whose embeddings stay near those of float32."""
    batch, seconds = pictures[:_BATCH], {}
    exact = open_encoder(model.files.name, model.device, "float32").embed_images(pictures)
    for precision in ("float32", "bfloat16", "int8"):
        with suppress(DiscodError):  # not on this device
            candidate = open_encoder(model.files.name, model.device, precision)
            if (candidate.embed_images(pictures) * exact).sum(1).mean() >= _MIN_COSINE:
                (seconds[precision],) = _best_times(partial(_embed, candidate, batch))
    chosen = open_encoder(model.files.name, model.device, "auto").precision
    return {
        "images_per_second_by_precision": {precision: len(batch) / value for precision, value in seconds.items()},
        "auto_against_fastest": min(seconds.values()) / seconds[chosen] if chosen in seconds else 0.0,
    }


def _embed(model: PretrainedEncoder, pictures: list[Image.Image]) -> None:
    for start in range(0, len(pictures), _BATCH):
        model.embed_images(pictures[start : start + _BATCH])


def _search(model: PretrainedEncoder, pictures: list[Image.Image]) -> dict[str, float]:
    sets = [model.embed_images(pictures[:_SET_SIZE]), model.embed_images(pictures[_SET_SIZE:])]
    calibration, plain = calibration_for(model.record)[0], PretrainedEncoder(model.files, model.device, "float32")
    (search,) = _best_times(lambda: Namer.of(load_phrasebook(model), calibration).name(sets, np.random.default_rng(0)))
    vocabulary, tower = load_vocabulary(model), plain.transformers_model

    def by_pez(settings: PezSettings) -> None:
        candidates_by_pez(sets, vocabulary, model, settings, np.random.default_rng(0), silent)

    def plain_step() -> None:
        """In float32, and with a gradient at every step."""
        prompts = tower.token_table[:8].view(2, 4, -1).clone().requires_grad_()
        tower.embed_token_vectors(list(prompts)).sum().backward()

    by_pez(PezSettings(steps=1))
    ours, steps = _seconds(lambda: by_pez(PezSettings())), 1000 * _best_times(plain_step)[0]
    figures = {"search_seconds": search, "pez_seconds": ours, "pez_1000_steps_seconds": steps}
    return figures | {"search_speedup": steps / search, "pez_speedup": steps / ours}


def _commands(model: PretrainedEncoder, pictures: list[Image.Image]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = itertools.count()
        memory: dict[int, int] = {}
        options = ["--encoder", model.files.name, "--device", model.device, "--precision", model.precision]
        environment = os.environ | {"DISCOD_CACHE": str(folder / "cache")}

        def compare(size: int) -> tuple[float, float]:
            """The seconds of a run on new files, and of the same run again."""
            run = folder / str(next(runs))
            sets = _write_new_sets(pictures, run, size)
            command = [
                sys.executable,
                "-m",
                "discod",
                "compare",
                *sets,
                "-o",
                str(run / "run"),
                "--overwrite",
                *options,
            ]
            seconds, peak = _run(command, environment)
            memory[size] = max(peak, memory.get(size, 0))
            return seconds, _run(command, environment)[0]

        compare(1)  # the model's fingerprint and word table are computed once in a cache's life
        folders = _write_new_sets(pictures, folder / "bare", _SET_SIZE)
        files = [str(file) for name in folders for file in Path(name).iterdir()]
        script = [sys.executable, "-P", bare.__file__, str(model.files.folder), str(model.device), *files]
        rounds = [(*compare(_SET_SIZE), _run(script, environment)[0]) for _ in range(2)]
        first, again, baseline = np.min(rounds, axis=0)
        compare(10 * _SET_SIZE)
    return {
        "command_seconds": first,
        "cached_command_seconds": again,
        "bare_script_seconds": baseline,
        "command_ratio": first / baseline,
        "cached_command_ratio": again / baseline,
        "peak_memory_gb": memory[_SET_SIZE] / 1e9,
        "peak_memory_ratio_at_ten_times": memory[10 * _SET_SIZE] / memory[_SET_SIZE],
    }


def _write_new_sets(pictures: list[Image.Image], folder: Path, size: int) -> list[str]:
    """A different comment gives each file a new hash, so that the cache knows none of them."""
    for name, of_set in (("a", pictures[:_SET_SIZE]), ("b", pictures[_SET_SIZE:])):
        (folder / name).mkdir(parents=True)
        for number in range(size):
            of_set[number % len(of_set)].save(folder / name / f"{number}.jpg", comment=f"{folder.name} {name} {number}")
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
    for source in find_images(images, "photos"):
        try:
            yield decode(source)
        except UnreadableImage:
            continue


def _drawings() -> Iterator[Image.Image]:
    generator = random.Random(0)
    while True:
        yield draw_shape(generator.choice(list(COLOURS)), generator.choice(list(SHAPES)), generator, size=512)
