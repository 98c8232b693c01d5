"""`personalize`: captions that keep a subject apart from what goes along with it, and a LoRA trained on them."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from discod.captions.files import require_unique_stems
from discod.captions.wording import CaptionOptions, Captions, compose_captions
from discod.diffusion.pipeline_files import MISSING_EXTRA, PipelineFiles, find_pipeline
from discod.diffusion.prompts import fill
from discod.errors import DiscodError
from discod.files import require_free, writing_to
from discod.inputs.decode import decode
from discod.progress import Progress, silent
from discod.settings import DEFAULT_MODEL, XL_DIFFUSION, EncoderOptions, LoraSettings, as_list, check_seed
from discod.store.loras import LORA_FILES, LoraJob, default_lora_folder
from discod.store.subject import SubjectPhotos, open_subject
from discod.store.workspace import Location, Run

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
    subject: str,
    captions_only: bool = False,
    plain: bool = False,
    append: bool = False,
    ignore: str | Sequence[str] = (),
    review: Review | None = None,
    output: Location | None = None,
    overwrite: bool = False,
    diffusion: Location | None = None,
    base: Location | None = None,
    settings: LoraSettings | None = None,
    encoder: Location = DEFAULT_MODEL,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress | None = None,
) -> Personalization:
    """Caption a subject's photos and train a LoRA on them. An interrupted call resumes when it is repeated.

    Args:
        photos: A run that compared photos of the subject, or one folder of them.
        subject: What prompts will call it, such as "sks dog".
        captions_only: Write a .txt beside each photo and a metadata.jsonl, and train nothing.
        plain: Ordinary DreamBooth: every caption names the subject alone.
        append: Add the found words to captions that the photos already have. Those are otherwise used as they are.
        ignore: Found words to leave out.
        review: Called with the captions before they are used, and gives the ones to use.
        output: The LoRA's folder; with `captions_only`, a folder for captioned copies of the photos.
        overwrite: Replace an earlier LoRA; with `captions_only`, replace earlier captions.
        diffusion: As for `refine`. Without it, the model that the run last used, or else SDXL.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress, replaces_captions = progress or silent, overwrite and captions_only
    _check_options(seed, append, plain, replaces_captions)
    opened = open_subject(photos)
    wording = CaptionOptions(_subject_name(subject, opened.run), plain, append, as_list(ignore))
    # Plain DreamBooth does not train on existing captions, but `captions_only` replaces them only when asked.
    existing = {} if replaces_captions or (plain and not captions_only) else opened.existing_captions()
    folder = None if output is None else Path(os.path.abspath(os.path.expanduser(output)))

    if captions_only:
        require_unique_stems(opened.photos)
        captions = _caption(opened, existing, wording, EncoderOptions(encoder, device), review, progress)
        return Personalization(*opened.save_captions(captions, folder, replace=append or overwrite))

    folder = folder or default_lora_folder(wording.subject, plain, opened.run.folder if opened.run else None)
    require_free(folder, LORA_FILES, overwrite)
    pipeline_files = _find_model(diffusion, base, opened.run)
    captions = _caption(opened, existing, wording, EncoderOptions(encoder, device), review, progress)
    job = LoraJob(folder, wording.subject, captions, pipeline_files, settings or LoraSettings(), int(seed))
    return Personalization(captions, _train(job, overwrite, device, precision, progress))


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


def _find_model(diffusion: Location | None, base: Location | None, run: Run | None) -> PipelineFiles:
    if run and diffusion is None:
        diffusion, base = run.latest_model(base)
    pipeline_files = find_pipeline(diffusion or XL_DIFFUSION, base)
    if not find_spec("peft"):
        raise DiscodError(MISSING_EXTRA)
    return pipeline_files


def _caption(
    photos: SubjectPhotos,
    existing: Captions,
    wording: CaptionOptions,
    encoder: EncoderOptions,
    review: Review | None,
    progress: Progress,
) -> Captions:
    captions = compose_captions(photos.companions(encoder, progress), existing, wording)
    if existing and not wording.append:
        log.warning("%d of the photos keep the captions that they have; --append adds to them.", len(existing))
    reviewed = review(dict(captions)) if review else captions
    chosen = {Path(photo): caption.strip() for photo, caption in reviewed.items()}
    if unknown := set(chosen) - set(captions):
        raise DiscodError(f"{min(unknown)} is not one of the subject's photos.")
    if not chosen:
        raise DiscodError("No caption is left to use.")
    return chosen


def _train(job: LoraJob, overwrite: bool, device: str, precision: str, progress: Progress) -> list[Path]:
    from discod.diffusion.lora import passes_left, train_lora  # torch takes seconds, so mistakes are reported first
    from discod.diffusion.model import open_model

    model = open_model(job.pipeline_files, device, precision)
    _require_captions_fit(job, model)
    checkpoint = job.open_checkpoint(overwrite)
    model.warn_if_slow(passes_left(model, job.settings, checkpoint))
    with writing_to(job.folder):
        pictures = (decode(photo, model.side) for photo in job.captions)
        lora = train_lora(model, pictures, list(job.captions.values()), job.settings, job.seed, checkpoint, progress)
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
