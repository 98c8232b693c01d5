"""`personalize`: captions that keep a subject apart from what goes along with it, and a LoRA trained on them."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from discod import options
from discod.api.compare import compare
from discod.api.subject import open_subject
from discod.api.workspace import Run
from discod.captions.files import require_unique_stems
from discod.captions.trainers import TRAINERS, lay_out, require_usable_folder
from discod.captions.wording import CaptionOptions, Captions, compose_captions
from discod.diffusion.pipeline_files import MISSING_EXTRA, WITH_LESS_MEMORY, PipelineFiles, find_pipeline
from discod.diffusion.prompts import fill
from discod.errors import DiscodError, short_of_memory
from discod.files import writing_to
from discod.inputs.images.decode import decode
from discod.options import Flag, Location
from discod.progress import Progress, silent
from discod.results import loras
from discod.results.loras import LoraJob, default_lora_folder, lora_name
from discod.settings import (
    DEFAULT_MODEL,
    PAPER_ENCODER,
    XL_DIFFUSION,
    DiffusionJob,
    EncoderOptions,
    LoraSettings,
    as_list,
    check_seed,
    is_paper,
)

if TYPE_CHECKING:
    from discod.diffusion.model import DiffusionModel

log = logging.getLogger("discod")

Review = Callable[[Captions], Mapping[Path, str]]


@dataclass(frozen=True)
class Personalization:
    captions: Captions  # by photo
    files: list[Path]  # the files that were written


def personalize(
    photos: Location,
    *,
    subject: Annotated[str, Flag('What prompts will call it: "sks dog".', "TEXT")],
    captions_only: Annotated[bool, Flag("Write a caption beside each photo, and train nothing.")] = False,
    trainer: Annotated[
        str | None, Flag("Lay out the output for this trainer, and train nothing.", "kohya|diffusers", names=("--for",))
    ] = None,
    describe: options.Describe = None,
    plain: Annotated[bool, Flag("Ordinary DreamBooth: captions name the subject alone.")] = False,
    append: Annotated[bool, Flag("Add the found words to the captions that photos have.")] = False,
    ignore: Annotated[str | Sequence[str], Flag("Leave this found word out.", "WORD", repeats=True)] = (),
    review: Review | None = None,
    output: Annotated[
        Location | None, Flag("For the LoRA, or captioned copies of the photos.", "FOLDER", names=("--output", "-o"))
    ] = None,
    overwrite: Annotated[bool, Flag("Replace an earlier LoRA; with --captions-only, earlier captions.")] = False,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    settings: LoraSettings | None = None,
    preset: options.Preset = "default",
    encoder: options.EncoderIfAny = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
    progress: Progress | None = None,
) -> Personalization:
    """Caption a subject's photos and train a LoRA on them. An interrupted call resumes when it is repeated.

    Args:
        photos: A run that compared photos of the subject, or one folder of them.
        review: Called with the captions before they are used, and gives the ones to use.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress, captions_only = progress or silent, captions_only or trainer is not None
    is_papers, replaces_captions = is_paper(preset), overwrite and captions_only and trainer is None
    _check_options(seed, append, plain, replaces_captions)
    folder = None if output is None else Path(os.path.abspath(os.path.expanduser(output)))
    _check_trainer(trainer, folder, overwrite)
    opened = open_subject(photos, folder if captions_only else None)
    wording = CaptionOptions(_subject_name(subject, opened.run), plain, append, as_list(ignore))
    # Plain DreamBooth does not train on existing captions, but `captions_only` replaces them only when asked.
    existing = {} if replaces_captions or (plain and not captions_only) else opened.existing_captions()
    models = EncoderOptions(encoder or (PAPER_ENCODER if is_papers else DEFAULT_MODEL), device)

    def caption() -> Captions:
        if is_papers and not plain:
            by_pez = partial(compare, preset="paper", encoder=models.name, seed=seed, device=device, progress=progress)
            return _reviewed(opened.papers_captions(wording.subject, models, by_pez), review)
        found = opened.readable() if plain else opened.companions(models, describe, progress)
        if existing and not append:
            log.warning("%d of the photos keep the captions that they have; --append adds to them.", len(existing))
        return _reviewed(compose_captions(found, existing, wording), review)

    if trainer and folder:
        if any(folder.resolve() in photo.resolve().parents for photo in opened.photos):
            raise DiscodError(f"{folder} holds the photos themselves: choose another folder.")
        return Personalization(*lay_out(trainer, caption(), wording.subject, folder, overwrite))
    if captions_only:
        require_unique_stems(opened.photos)
        return Personalization(*opened.save_captions(caption(), folder, replace=append or overwrite))

    folder = folder or default_lora_folder(wording.subject, plain, opened.run.folder if opened.run else None)
    loras.require_usable_folder(folder, overwrite)
    running = DiffusionJob(device, precision, low_memory, trains=True)
    pipeline_files = _find_model(diffusion, base, None if is_papers else opened.run, running)
    job = LoraJob(folder, wording.subject, caption(), pipeline_files, settings or LoraSettings(), int(seed), overwrite)
    with short_of_memory(WITH_LESS_MEMORY):
        return Personalization(job.captions, _train(job, device, precision, low_memory, progress))


def _check_trainer(trainer: str | None, folder: Path | None, overwrite: bool) -> None:
    if trainer is None:
        return
    if trainer not in TRAINERS:
        raise DiscodError(f"Unknown trainer {trainer!r}: use {' or '.join(TRAINERS)}.")
    if folder is None:
        raise DiscodError("--for needs a folder to lay out: give -o FOLDER.")
    require_usable_folder(folder, overwrite)


def _check_options(seed: int, append: bool, plain: bool, replaces_captions: bool) -> None:
    check_seed(seed)
    if append and (plain or replaces_captions):
        raise DiscodError(f"Choose one of --append and {'--plain' if plain else '--overwrite'}.")


def _subject_name(subject: str, run: Run | None) -> str:
    """The name with a run's placeholders filled in."""
    labels = {name: concept.label for name, concept in run.concepts.items()} if run else {}
    if not (name := " ".join("".join(fill(subject, labels)).split())):
        raise DiscodError('The subject needs a name, such as "sks dog".')
    return name


def _find_model(diffusion: Location | None, base: Location | None, run: Run | None, job: DiffusionJob) -> PipelineFiles:
    if run and diffusion is None:
        diffusion, base = run.latest_model(base)
    pipeline_files = find_pipeline(diffusion or XL_DIFFUSION, base, job)
    if not find_spec("peft"):
        raise DiscodError(MISSING_EXTRA)
    return pipeline_files


def _reviewed(captions: Captions, review: Review | None) -> Captions:
    reviewed = review(dict(captions)) if review else captions
    chosen = {Path(photo): caption.strip() for photo, caption in reviewed.items()}
    if unknown := set(chosen) - set(captions):
        raise DiscodError(f"{min(unknown)} is not one of the subject's photos.")
    if not chosen:
        raise DiscodError("No caption is left to use.")
    return chosen


def _train(job: LoraJob, device: str, precision: str, low_memory: bool, progress: Progress) -> list[Path]:
    from discod.diffusion.lora import passes_left, train_lora  # torch takes seconds, so mistakes are reported first
    from discod.diffusion.model import open_model

    model = open_model(job.pipeline_files, device, precision, low_memory)
    _require_captions_fit(job, model)
    checkpoint = job.open_checkpoint()
    model.warn_if_slow(passes_left(model, job.settings, checkpoint))
    with writing_to(job.folder):
        pictures = (decode(photo, model.side) for photo in job.captions)
        captions, name = list(job.captions.values()), lora_name(job.subject)
        lora = train_lora(model, pictures, captions, name, job.settings, job.seed, checkpoint, progress)
        files = job.save(lora, model.family)
        checkpoint.remove()
    return files


def _require_captions_fit(job: LoraJob, model: "DiffusionModel") -> None:
    named = [(photo.name, caption) for photo, caption in job.captions.items()]
    for name, caption in [*named, ("the prior", job.settings.prior or "")]:
        try:
            model.text.require_fits([caption])
        except DiscodError as error:
            raise DiscodError(f"The caption of {name} is too long. {error}") from error
