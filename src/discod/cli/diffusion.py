"""`discod refine`, `discod draw` and `discod attend`."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import discod
from discod.cli import options
from discod.cli.console import progress_bars, show_json, tell
from discod.report.text import printable
from discod.settings import PRESETS

_DEFAULT = PRESETS["default"][1]

Run = Annotated[Path, Argument(help="A folder that `discod compare -o` wrote.")]
Before = Annotated[bool, Option("--before", help="Use the plain words, even if the run has been refined.")]
Guidance = Annotated[float | None, Option(help="[default: 7.5; 5 for SDXL; or set by the model]")]
DenoisingSteps = Annotated[int | None, Option("--steps", help="Denoising steps.  [default: 30, or set by the model]")]


def refine(
    run: Run,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    preset: options.Preset = "default",
    steps: Annotated[int | None, Option(help=f"Training steps.  [default: {_DEFAULT.steps}]")] = None,
    learning_rate: Annotated[float | None, Option(help=f"[default: {_DEFAULT.learning_rate}]")] = None,
    batch: Annotated[int | None, Option(help=f"Images for each loss in a step.  [default: {_DEFAULT.batch}]")] = None,
    synthetic_images: Annotated[
        int | None, Option(help=f"Images drawn from each word alone.  [default: {_DEFAULT.synthetic_images}]")
    ] = None,
    anchor: Annotated[
        float | None, Option(help=f"Their loss's weight for a distinct concept.  [default: {_DEFAULT.anchor}]")
    ] = None,
    shared_anchor: Annotated[
        float | None, Option(help=f"Their loss's weight for the shared concept.  [default: {_DEFAULT.shared_anchor}]")
    ] = None,
    shrink: Annotated[
        float | None, Option(help=f"How far a step moves concepts back to their words.  [default: {_DEFAULT.shrink}]")
    ] = None,
    candidates: Annotated[
        int | None, Option(help=f"Words to try as each concept's start.  [default: {_DEFAULT.candidates}]")
    ] = None,
    freedom: Annotated[
        float | None, Option(help=f"How freely a concept leaves its word, from 0 to 1.  [default: {_DEFAULT.freedom}]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace this model's earlier refinement.")] = False,
    json: options.Json = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
) -> None:
    """Turn a run's words into embeddings that a diffusion model draws with."""
    given = {
        "steps": steps,
        "learning_rate": learning_rate,
        "batch": batch,
        "synthetic_images": synthetic_images,
        "anchor": anchor,
        "shared_anchor": shared_anchor,
        "shrink": shrink,
        "candidates": candidates,
        "freedom": freedom,
    }
    changes: dict = {name: value for name, value in given.items() if value is not None}
    with progress_bars() as progress:
        refinement = discod.refine(
            run,
            diffusion=diffusion,
            base=base,
            preset=preset,
            settings=replace(PRESETS[preset][1], **changes) if preset in PRESETS else None,
            seed=seed,
            overwrite=overwrite,
            device=device,
            precision=precision,
            low_memory=low_memory,
            progress=progress,
        )
    if json:
        show_json({"format": 1, "kind": "refinement", **asdict(refinement)})
        return
    for embedding in refinement.embeddings:
        placeholder = f"{{{embedding.placeholder}}}"
        print(printable(f"{placeholder:10}{embedding.token}  {os.path.relpath(embedding.file)}"))
    stem = Path(refinement.embeddings[0].file).stem
    tell(f"In a prompt, write {stem} for AUTOMATIC1111, and embedding:{stem} for ComfyUI.")


def draw(
    run: Run,
    prompts: Annotated[
        list[str] | None,
        Argument(help="Text with {shared}, {a} or {b}. Without any: each concept and each composition."),
    ] = None,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    before: Before = False,
    preset: options.Preset = "default",
    count: Annotated[int, Option("--count", "-n", help="Pictures for each prompt.")] = 4,
    steps: DenoisingSteps = None,
    guidance: Guidance = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
) -> None:
    """Draw a run's concepts, alone, together or in your own prompts."""
    with progress_bars() as progress:
        files = discod.draw(
            run,
            *prompts or (),
            diffusion=diffusion,
            base=base,
            before=before,
            preset=preset,
            count=count,
            steps=steps,
            guidance=guidance,
            seed=seed,
            device=device,
            precision=precision,
            low_memory=low_memory,
            progress=progress,
        )
    show_files("drawings", files, json)


def attend(
    run: Run,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    before: Before = False,
    preset: options.Preset = "default",
    count: Annotated[int, Option("--count", "-n", help="Images of each set.")] = 3,
    steps: DenoisingSteps = None,
    json: options.Json = False,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
) -> None:
    """Show where a diffusion model sees each concept in the run's images."""
    with progress_bars() as progress:
        files = discod.attend(
            run,
            diffusion=diffusion,
            base=base,
            before=before,
            preset=preset,
            count=count,
            steps=steps,
            device=device,
            precision=precision,
            low_memory=low_memory,
            progress=progress,
        )
    show_files("attention", files, json)


def show_files(kind: str, files: list[Path], json: bool) -> None:
    from discod.store.runs import REPORT

    names = [os.path.relpath(file) for file in files]
    if json:
        show_json({"format": 1, "kind": kind, "files": names})
    else:
        print("\n".join(map(printable, names)))
    tell(f"Report: {os.path.relpath(files[0].parents[3] / REPORT)}")
