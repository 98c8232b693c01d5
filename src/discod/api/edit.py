"""`edit`: change a photo or a drawn picture by changing its prompt."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from PIL import Image

from discod import options
from discod.api.workspace import Run
from discod.diffusion.prompts import require_phrase, split
from discod.errors import DiscodError
from discod.inputs.images.photo import free_image_file, read_photo, write_strip
from discod.options import Flag, Location
from discod.progress import Progress, silent
from discod.results.comparison.diffusion_record import Edit
from discod.settings import DiffusionJob, EditSettings, as_list, check_count, check_seed, preset_model, preset_settings

MAX_STRENGTHS = 11


def edit(
    run: Location,
    photo: Location | Image.Image | None = None,
    *,
    prompt: Annotated[str, Flag('What the picture shows: "a {a} dog".', "TEXT")],
    to: Annotated[str | None, Flag('What it should show: "a {b} dog".', "TEXT")] = None,
    strength: float | Sequence[float] = 1.0,
    weights: Mapping[str, float] | None = None,
    only: Annotated[
        str | Sequence[str], Flag("Change only where this word of either prompt is.", "WORD", repeats=True)
    ] = (),
    output: Annotated[
        Location | None, Flag("Also write the picture, or a sweep's strip, here.", "FILE", names=("--output", "-o"))
    ] = None,
    overwrite: options.OverwriteFile = False,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    before: options.Before = False,
    preset: options.Preset = "default",
    settings: EditSettings | None = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Edit a picture into the run and its report, and give a file for each strength.

    Args:
        photo: Without one, the picture that `prompt` draws from `seed` is edited.
        strength: 0 changes nothing and 1 is the whole edit. Several give a sweep.
        weights: Factors for the attention to words of `to`, such as {"{shared}": 2}.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    check_seed(seed)
    settings = settings or preset_settings(EditSettings, preset)
    to, weights = prompt if to is None else to, dict(weights or {})
    strengths = [float(value) for value in (strength if isinstance(strength, Iterable) else [strength])]
    only = as_list(only)
    check_count("strengths", len(strengths), MAX_STRENGTHS)
    if not all(map(math.isfinite, [*strengths, *weights.values()])):
        raise DiscodError("Strengths and weights must be finite numbers.")
    opened = Run(run)
    for text in (prompt, to):
        split(text, opened.concepts)
    for phrase in weights:
        require_phrase(phrase, [to], opened.concepts)
    for phrase in only:
        require_phrase(phrase, [prompt, to], opened.concepts)
    target = None if output is None else free_image_file(output, overwrite, photo)
    start, name = (int(seed), None) if photo is None else read_photo(photo)

    with opened.working_with(
        preset_model(preset, diffusion), base, DiffusionJob(device, precision, low_memory)
    ) as workspace:
        from discod.diffusion.edits import describe_change, edited_pictures

        concepts, refined = workspace.vectors(before)
        change = describe_change(workspace.model, concepts, (prompt, to), settings, weights, only)
        pictures = edited_pictures(workspace.model, start, change, strengths, settings, progress or silent)
        stems = ["before", *(f"strength-{value:g}" for value in strengths)]
        files = [
            workspace.save_picture(picture, f"edited/{stem}") for picture, stem in zip(pictures, stems, strict=True)
        ]
        entry = Edit(prompt, to, name, refined, int(seed), settings, weights, only, strengths, files)
        if entry not in workspace.record.edits:
            workspace.record.edits.append(entry)
        workspace.save()
    if target:
        write_strip(target, pictures if len(strengths) > 1 else pictures[1:])
    return [workspace.folder / file for file in files[1:]]
