"""`draw`: pictures of a run's concepts."""

import re
from pathlib import Path
from typing import Annotated

from discod import options
from discod.api.workspace import Run
from discod.diffusion.prompts import fill, usual_prompts
from discod.options import Flag, Location
from discod.progress import Progress, counting, silent
from discod.results.comparison.diffusion_record import Drawing
from discod.settings import DiffusionJob, check_count, check_sampling, check_seed, preset_model

MAX_PICTURES = 1000  # for each prompt


def draw(
    run: Location,
    *prompts: str,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    before: options.Before = False,
    preset: options.Preset = "default",
    count: Annotated[int, Flag("Pictures for each prompt.", names=("--count", "-n"))] = 4,
    steps: options.DenoisingSteps = None,
    guidance: options.Guidance = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Draw prompts such as "a photo of a {shared} cat" into the run and its report, and give the files in order.

    Args:
        run: The folder of a saved comparison.
        prompts: Without any, each concept is drawn alone, then the shared one with each of the others.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    check_seed(seed)
    check_count("pictures for a prompt", count, MAX_PICTURES)
    check_sampling(steps, guidance)
    opened = Run(run)
    texts = list(prompts) or usual_prompts(list(opened.concepts))
    labels = {name: concept.label for name, concept in opened.concepts.items()}
    stems = ["-".join(re.findall(r"[a-z0-9]+", "".join(fill(text, labels)).lower()[:60])) for text in texts]

    with opened.working_with(
        preset_model(preset, diffusion), base, DiffusionJob(device, precision, low_memory)
    ) as workspace:
        from discod.diffusion.sampling import sample

        model, (concepts, refined) = workspace.model, workspace.vectors(before)
        steps, guidance, seeds = steps or model.steps, guidance or model.guidance, range(seed, seed + count)
        for text in texts:
            model.text.require_fits(fill(text, concepts))
        model.warn_if_slow(len(texts) * count * steps * 2)
        paths = []
        for number, (text, stem) in enumerate(zip(texts, stems, strict=True), 1):
            report = counting(progress or silent, f"Drawing prompt {number} of {len(texts)}", count)
            latents = sample(model, [fill(text, concepts)], seeds, steps, guidance, report)
            start = f"drawn/{'refined' if refined else 'words'}-{stem}"
            files = [
                workspace.save_picture(model.to_pictures(row[None])[0], f"{start}-{picture_seed}")
                for row, picture_seed in zip(latents, seeds, strict=True)
            ]
            drawing = Drawing(text, refined, int(seed), int(steps), float(guidance), files)
            if drawing not in workspace.record.drawings:
                workspace.record.drawings.append(drawing)
            workspace.save()
            paths += [workspace.folder / file for file in files]
    return paths
