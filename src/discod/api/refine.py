"""`refine`: stage 2, from a run's words to embeddings that a diffusion model draws with."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import numpy as np

from discod import options
from discod.api.workspace import Run, Workspace
from discod.diffusion.prompts import SHARED, fill, usual_prompts
from discod.errors import DiscodError
from discod.inputs.images.decode import decode
from discod.options import Flag, Location
from discod.progress import Progress, silent
from discod.results.comparison.diffusion_record import Refinement
from discod.results.comparison.record import ImageRecord, ranked_concepts
from discod.settings import PRESETS, DiffusionJob, RefineSettings, check_seed, preset_model, set_letter

log = logging.getLogger("discod")

MAX_IMAGES = 200  # of each set; more add little


def refine(
    run: Location,
    *,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    preset: options.Preset = "default",
    settings: RefineSettings | None = None,
    seed: options.Seed = 0,
    overwrite: Annotated[bool, Flag("Replace this model's refinement, if it has other settings.")] = False,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
    progress: Progress | None = None,
) -> Refinement:
    """Train an embedding for each of a run's first concepts. An interrupted call resumes when it is repeated.

    Args:
        run: The folder of a saved comparison.
        settings: Used in place of the preset's.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    check_seed(seed)
    diffusion = preset_model(preset, diffusion)
    settings, seed = settings or PRESETS[preset], int(seed)
    opened = Run(run)
    images = _choose_images(opened, seed)
    if not opened.comparison.shared_is_notable:
        log.warning("The sets share nothing notable; refining the nearest word, %r.", opened.concepts[SHARED].label)

    with opened.working_with(diffusion, base, DiffusionJob(device, precision, low_memory, trains=True)) as workspace:
        refinement, folder = workspace.record.refinement, workspace.folder
        is_earlier = refinement is not None and refinement.former_settings and settings == PRESETS["default"]
        if refinement is None or overwrite:
            refinement = _train(workspace, images, settings, seed, overwrite, progress or silent)
        elif refinement.seed == seed and (refinement.settings == settings or is_earlier):
            if refinement.settings != settings:
                log.warning("An earlier release refined this run. To refine it anew, overwrite it (--overwrite).")
            workspace.save()  # later commands use the model that was saved last
        else:
            raise DiscodError(f"{folder} holds a refinement with other settings: overwrite it (--overwrite).")
    embeddings = [replace(embedding, file=str(folder / embedding.file)) for embedding in refinement.embeddings]
    return replace(refinement, embeddings=embeddings)


def _choose_images(run: Run, seed: int) -> dict[str, list[ImageRecord]]:
    """A random sample of each set, by placeholder. Raises if one of the images is missing or has changed."""
    generator = np.random.default_rng(seed)
    images = {
        set_letter(position): [found.images[row] for row in generator.permutation(len(found.images))[:MAX_IMAGES]]
        for position, found in enumerate(run.comparison.sets)
    }
    run.require_images([image for chosen in images.values() for image in chosen])
    return images


def _train(
    workspace: Workspace,
    images: dict[str, list[ImageRecord]],
    settings: RefineSettings,
    seed: int,
    overwrite: bool,
    progress: Progress,
) -> Refinement:
    from discod.diffusion.checkpoints import open_checkpoint  # torch takes seconds, so mistakes are reported first
    from discod.diffusion.stage2 import passes_left, run_stage2

    model, words = workspace.model, workspace.words()
    for prompt in usual_prompts(list(words)):
        model.text.require_fits(fill(prompt, words))
    checkpoint = open_checkpoint(workspace.folder, asdict(settings) | {"seed": seed}, overwrite)
    model.warn_if_slow(passes_left(model, list(words), settings, checkpoint))
    pictures = {
        name: (decode(Path(str(image.path)), model.side) for image in chosen) for name, chosen in images.items()
    }
    ranked = ranked_concepts(workspace.run.comparison)
    result = run_stage2(model, ranked, pictures, settings, seed, checkpoint, progress)
    refinement = workspace.save_refinement(result, settings, seed)
    checkpoint.remove()
    return refinement
