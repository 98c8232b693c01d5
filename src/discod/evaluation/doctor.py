"""`discod doctor`: try each path for a few steps on this machine, and say what a bug report needs."""

import os
import platform
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from discod.api.attend import attend
from discod.api.compare import compare
from discod.api.draw import draw
from discod.api.edit import edit
from discod.api.locate import locate
from discod.api.personalize import personalize
from discod.api.refine import refine
from discod.encoders.cache import cache_folder
from discod.errors import DiscodError
from discod.evaluation.examples import write_example
from discod.inputs.images.decode import decode
from discod.settings import EditSettings, EncoderOptions, LoraSettings, PezSettings, RefineSettings

_PACKAGES = "discod torch transformers huggingface_hub numpy pillow scikit-learn diffusers peft accelerate fastapi ray"
_MIN_COSINE = 0.97


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str
    seconds: float


def run_checks(encoder: EncoderOptions, diffusion: dict[str, Any] | None) -> Iterator[Check]:
    """`diffusion` holds the options that name and place a diffusion model, if one is to be tried."""
    with tempfile.TemporaryDirectory() as scratch:
        sets, run = write_example(Path(scratch)), Path(scratch) / "run"
        photo = min(sets[0].iterdir())
        options: dict[str, Any] = {"encoder": encoder.name, "device": encoder.device, "precision": encoder.precision}

        def compared() -> str:
            result = compare(*sets, **options)
            result.save(run)
            return ", ".join(
                ranked[0].label for ranked in (result.shared, *(found.distinct for found in result.sets)) if ranked
            )

        steps: dict[str, Callable[[], object]] = {
            "versions": _versions,
            "device": lambda: _device(encoder.device),
            "memory": _memory,
            "encoder": lambda: _encoder(encoder, photo),
            "compare": compared,
            "locate": lambda: locate(photo, "star", **options),
            "pez": lambda: compare(*sets, method="pez", pez=PezSettings(steps=2), **options),
        }
        if diffusion:
            steps |= _diffusion_steps(run, photo, encoder, diffusion | {"device": encoder.device})
        for name, step in steps.items():
            yield _tried(name, step)


def _diffusion_steps(
    run: Path, photo: Path, encoder: EncoderOptions, options: dict[str, Any]
) -> dict[str, Callable[[], object]]:
    def model() -> str:
        from discod.diffusion.model import open_model
        from discod.diffusion.pipeline_files import find_pipeline

        files = find_pipeline(options["diffusion"], options["base"])
        opened = open_model(files, options["device"], options["precision"], options["low_memory"])
        prediction, memory = opened.schedule.config.prediction_type, ", low memory" if opened.is_offloaded else ""
        return f"{opened.family}, {prediction}, {opened.unet.dtype}, {opened.side} pixels, {opened.steps} steps{memory}"

    training, editing = (
        RefineSettings(steps=2, batch=1, synthetic_images=1, candidates=1),
        EditSettings(2, null_text_steps=1),
    )
    lora: dict[str, Any] = {
        "subject": "sks star",
        "plain": True,
        "settings": LoraSettings(steps=2),
        "encoder": encoder.name,
    }
    return {
        "diffusion model": model,
        "refine": lambda: refine(run, settings=training, **options),
        "draw": lambda: draw(run, "{shared} {a}", count=1, steps=2, **options),
        "attend": lambda: attend(run, count=1, steps=2, **options),
        "edit": lambda: edit(run, photo, prompt="a {a}", to="a {b}", settings=editing, **options),
        "personalize": lambda: personalize(run, **lora, **options),
    }


def _tried(name: str, step: Callable[[], object]) -> Check:
    start = time.perf_counter()
    try:
        passed, detail = True, said if isinstance(said := step(), str) else "ran"
    except Exception as error:  # any fault is a finding, and the other checks go on
        kind = "" if isinstance(error, DiscodError) else f"{type(error).__name__}: "
        passed, detail = False, kind + " ".join(str(error).split())[:400]
    # The summary gets pasted in public.
    return Check(
        name, passed, detail.replace(f"{Path.home()}{os.sep}", f"~{os.sep}"), round(time.perf_counter() - start, 1)
    )


def _versions() -> str:
    def version(package: str) -> str:
        try:
            return f"{package} {metadata.version(package)}"
        except metadata.PackageNotFoundError:
            return f"no {package}"

    return ", ".join([f"Python {platform.python_version()}", platform.platform(), *map(version, _PACKAGES.split())])


def _device(wanted: str) -> str:
    import torch

    from discod.encoders.hardware import choose_device

    device = choose_device(wanted)
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return f"{card.name}, {card.total_memory / 2**30:.0f} GB, CUDA {torch.version.cuda}"
    if wanted == "auto" and shutil.which("nvidia-smi"):
        raise DiscodError("An NVIDIA driver is installed, but this build of torch sees no GPU.")
    return f"{device}, {os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}"


def _memory() -> str:
    cache_folder().mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=cache_folder()).close()
    disk = f"{shutil.disk_usage(cache_folder()).free / 2**30:.0f} GB free for the cache"
    if not hasattr(os, "sysconf"):
        return disk
    return f"{os.sysconf('SC_PAGE_SIZE') * os.sysconf('SC_PHYS_PAGES') / 2**30:.0f} GB of memory, {disk}"


def _encoder(options: EncoderOptions, photo: Path) -> str:
    """Run without the cache, against float32."""
    from discod.encoders.pretrained import open_encoder

    chosen, exact = (
        open_encoder(options.name, options.device, precision) for precision in (options.precision, "float32")
    )
    cosine = float(chosen.embed_images([decode(photo)])[0] @ exact.embed_images([decode(photo)])[0])
    if cosine < _MIN_COSINE:
        raise DiscodError(f"{chosen.precision} has a cosine of {cosine:.3f} with float32: use --precision float32.")
    return f"{chosen.record.name} in {chosen.precision}, cosine {cosine:.3f} with float32"
