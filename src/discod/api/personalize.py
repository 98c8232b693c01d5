"""`personalize`: captions that keep a subject apart from what goes along with it, and a LoRA trained on them."""

import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from discod.captions.files import CaptionFolder, copy_images, extended, require_own_stems
from discod.diffusion.pipeline_files import PipelineFiles, find_pipeline
from discod.diffusion.prompts import fill
from discod.errors import DiscodError
from discod.files import file_digest, require_free, write_atomically, writing_to
from discod.inputs.decode import decode
from discod.progress import Progress, counting, silent
from discod.settings import DEFAULT_MODEL, XL_DIFFUSION, LoraSettings, check_seed
from discod.store.subject import Subject, open_subject
from discod.store.workspace import Location

log = logging.getLogger("discod")

FORMAT, RECORD = 1, "lora.json"
DIFFUSERS_FILE, KOHYA_FILE = "pytorch_lora_weights.safetensors", "kohya.safetensors"
Captions = dict[Path, str]


@dataclass(frozen=True)
class Personalization:
    captions: Captions  # by photo
    files: list[Path]  # those written


def personalize(
    photos: Location,
    *,
    subject: str,
    captions_only: bool = False,
    plain: bool = False,
    append: bool = False,
    ignore: str | Sequence[str] = (),
    review: Callable[[Captions], Mapping[Path, str]] | None = None,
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
        diffusion: As for `refine`. Without it, the run's own model, or else SDXL.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    check_seed(seed)
    if append and (plain or (overwrite and captions_only)):
        raise DiscodError(f"Choose one of --append and {'--plain' if plain else '--overwrite'}.")
    opened, progress = open_subject(photos), progress or silent
    labels = {name: concept.label for name, concept in opened.run.concepts.items()} if opened.run else {}
    if not (name := " ".join("".join(fill(subject, labels)).split())):
        raise DiscodError('The subject needs a name, such as "sks dog".')
    folder = None if output is None else Path(os.path.abspath(os.path.expanduser(output)))
    is_replacing = overwrite and captions_only
    given = {} if is_replacing or (plain and not captions_only) else opened.captions_given()
    ignored = {word.strip().casefold() for word in ([ignore] if isinstance(ignore, str) else ignore)}

    def write_captions() -> Captions:
        captions = {}
        for photo, found in opened.companions(encoder, device, progress).items():
            words = [word for word in found if not plain and word.casefold() not in ignored]
            if photo not in given:
                captions[photo] = extended(f"a photo of {name}", words)
            else:
                captions[photo] = extended(given[photo], [name, *words]) if append else given[photo]
        if given and not append:
            log.warning("%d of the photos keep the captions that they have; --append adds to them.", len(given))
        return captions

    def reviewed(captions: Captions) -> Captions:
        chosen = {Path(photo): text.strip() for photo, text in (review or dict)(dict(captions)).items()}
        if unknown := set(chosen) - set(captions):
            raise DiscodError(f"{min(unknown)} is not one of the subject's photos.")
        if not chosen:
            raise DiscodError("No caption is left to use.")
        return chosen

    if captions_only:
        require_own_stems(opened.photos)
        captions = reviewed(write_captions())
        return _save_captions(opened, captions, folder, replace=append or overwrite)

    slug = "-".join([*re.findall(r"\w+", name.lower()[:60]), *["plain"] * plain])
    folder = folder or (opened.run.folder / "lora" / slug if opened.run else Path(f"{slug}-lora").absolute())
    require_free(folder, [RECORD, DIFFUSERS_FILE, KOHYA_FILE], overwrite)
    if opened.run and diffusion is None:
        diffusion, base = opened.run.latest_model(base)
    source = find_pipeline(diffusion or XL_DIFFUSION, base)
    if not find_spec("peft"):
        raise DiscodError("This needs the diffusion extra: pip install 'discod[diffusion]'")
    job = _Job(name, folder, source, settings or LoraSettings(), int(seed), overwrite)
    captions = reviewed(write_captions())
    return Personalization(captions, _train(job, captions, device, precision, progress))


def _save_captions(subject: Subject, captions: Captions, copies: Path | None, replace: bool) -> Personalization:
    folders = subject.folders
    if copies:
        targets = {
            image: copies / (f"{number}-{own.root.name}" if len(folders) > 1 else "") / image.relative_to(own.root)
            for number, own in enumerate(folders, 1)
            for image in own.images
            if image in captions
        }
        folders = [CaptionFolder(copies, list(targets.values()))]
        captions = {targets[image]: caption for image, caption in captions.items()}
        for target, caption in captions.items():
            if not replace and folders[0].caption_of(target) not in (None, caption):
                raise DiscodError(f"{target} has another caption: choose another folder, or replace it (--overwrite).")
        copy_images(targets)
    files = []
    for own in folders:
        files += own.write({image: captions[image] for image in own.images if image in captions}, replace)
    return Personalization(captions, files)


@dataclass(frozen=True)
class _Job:
    subject: str
    folder: Path
    source: PipelineFiles
    settings: LoraSettings
    seed: int
    overwrite: bool


def _train(job: _Job, captions: Captions, device: str, precision: str, progress: Progress) -> list[Path]:
    from discod.diffusion import lora
    from discod.diffusion.checkpoints import Checkpoint
    from discod.diffusion.model import BACKWARD_COST, open_model
    from discod.diffusion.sampling import sample

    model, settings = open_model(job.source, device, precision), job.settings
    for owner, text in [*((photo.name, own) for photo, own in captions.items()), ("the prior", settings.prior or "")]:
        try:
            model.text.spans([text])
        except DiscodError as error:
            raise DiscodError(f"The caption of {owner} is too long. {error}") from error
    photos = [{"file": photo.name, "sha256": file_digest(photo), "caption": own} for photo, own in captions.items()]
    inputs = hashlib.sha256(json.dumps([photos, job.source.fingerprint]).encode()).hexdigest()[:12]
    checkpoint = Checkpoint(job.folder, asdict(settings) | {"seed": job.seed, "photos, captions and model": inputs})
    saved = checkpoint.read(job.overwrite)
    to_draw = settings.prior_images if settings.prior and "prior" not in saved else 0
    to_learn = (settings.steps - len(saved.get("losses", ()))) * settings.batch * (2 if settings.prior else 1)
    model.warn_if_slow(to_draw * model.steps * 2 + to_learn * BACKWARD_COST)

    with writing_to(job.folder):
        latents = model.to_latents(model.square(decode(photo, model.side)) for photo in captions)
        sets = [lora.Examples(latents, list(captions.values()))]
        if settings.prior:
            if to_draw:
                seeds = np.random.default_rng(job.seed).integers(2**31, size=to_draw).tolist()
                report = counting(progress, "Drawing the prior", to_draw)
                saved["prior"] = sample(model, [[settings.prior]], seeds, on_drawn=report)
                checkpoint.write(saved)
            sets.append(lora.Examples(saved["prior"].to(model.device), [settings.prior] * settings.prior_images))
        with lora.adapted(model, settings, job.seed) as weights:
            trainer = lora.LoraTrainer(model, weights, sets, settings, job.seed)
            checkpoint.train(trainer, settings.steps, saved, counting(progress, "Training", settings.steps))
            contents = dict(zip((DIFFUSERS_FILE, KOHYA_FILE), lora.lora_files(model), strict=True))
        record = {
            "format": FORMAT,
            "kind": "lora",
            "subject": job.subject,
            "model": {"name": job.source.name, "family": model.family, "fingerprint": job.source.fingerprint},
            "settings": asdict(settings),
            "seed": job.seed,
            "photos": photos,
            "losses": [round(loss, 5) for loss in trainer.losses],
        }
        contents[RECORD] = json.dumps(record, indent=1).encode()
        for name, content in contents.items():
            write_atomically(job.folder / name, content)
        checkpoint.remove()
    return [job.folder / name for name in contents]
