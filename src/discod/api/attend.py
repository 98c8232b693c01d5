"""`attend`: where a diffusion model sees each concept in the run's images."""

from pathlib import Path
from typing import Annotated

import numpy as np

from discod import options
from discod.api.workspace import Run
from discod.diffusion.prompts import SHARED, fill, photo_of
from discod.inputs.images.decode import decode
from discod.options import Flag, Location
from discod.progress import Progress, counting, silent
from discod.results.comparison.diffusion_record import Attention
from discod.settings import DiffusionJob, check_count, check_sampling, preset_model, set_letter

MAX_IMAGES = 200  # of each set


def attend(
    run: Location,
    *,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    before: options.Before = False,
    preset: options.Preset = "default",
    count: Annotated[int, Flag("Images of each set.", names=("--count", "-n"))] = 3,
    steps: options.DenoisingSteps = None,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Lay attention maps over the run's images, in the run and its report, and give the files.

    Each set gives the `count` images that show its concept most. Each image gets a map of the shared concept, then
    one of its set's distinct concept.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    check_count("images of a set", count, MAX_IMAGES)
    check_sampling(steps, None)
    opened = Run(run)
    chosen = []
    for position, found in enumerate(opened.comparison.sets):
        ranked = sorted(enumerate(found.images), key=lambda entry: -entry[1].scores[f"{set_letter(position)}-1"])
        chosen += [(position, row, image) for row, image in ranked[:count]]
    opened.require_images([image for _, _, image in chosen])

    with opened.working_with(
        preset_model(preset, diffusion), base, DiffusionJob(device, precision, low_memory)
    ) as workspace:
        from discod.diffusion.attention import attention_maps
        from discod.results.heat_map import overlay

        model, (concepts, refined) = workspace.model, workspace.vectors(before)
        steps = steps or model.steps
        model.warn_if_slow(len(chosen) * steps)
        report, entries = counting(progress or silent, "Inverting images", len(chosen)), []
        for done, (position, row, image) in enumerate(chosen, 1):
            names = (SHARED, set_letter(position))
            picture = model.fitted(decode(Path(str(image.path)), 2 * model.side))
            maps = attention_maps(model, picture, fill(photo_of(*names), concepts), steps)
            for name, heat in zip(names, maps, strict=True):
                # Full colour needs twice the least attention.
                with_heat_map = overlay(picture, (heat - heat.min()) / max(np.ptp(heat), heat.min()))
                file = workspace.save_picture(with_heat_map, f"attention/{set_letter(position)}{row}-{name}")
                entries.append(Attention(position, row, name, refined, file))
            report(done)
        workspace.record.attention = entries
        workspace.save()
    return [workspace.folder / entry.file for entry in entries]
