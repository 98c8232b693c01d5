"""`discod edit` and `discod personalize`."""

import os
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import discod
from discod.cli import options
from discod.cli.console import bars_paused, progress_bars, show_json, tell
from discod.cli.diffusion import Before, DenoisingSteps, Guidance, Run, show_files
from discod.errors import DiscodError
from discod.report.text import printable
from discod.settings import PAPER_EDIT, EditSettings, LoraSettings, is_paper


def edit(
    run: Run,
    prompt: Annotated[str, Option(metavar="TEXT", help='What the picture shows: "a {a} dog".')],
    photo: Annotated[Path | None, Argument(help="Without one, the picture that --prompt draws from --seed.")] = None,
    to: Annotated[str | None, Option(metavar="TEXT", help='What it should show: "a {b} dog".')] = None,
    strengths: Annotated[
        list[str] | None, Option("--strength", metavar="N[,N...]", help="0 is no change. Several give a sweep.")
    ] = None,
    weights: Annotated[
        list[str] | None, Option("--weight", metavar="WORD=N", help="Attend more or less to a word; may be repeated.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="WORD", help="Change only where this word is; may be repeated.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Also write the picture, or a sweep's strip, here.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    before: Before = False,
    steps: DenoisingSteps = None,
    guidance: Guidance = None,
    cross_attention: Annotated[
        float, Option(help="The share of steps that keep the attention to words.")
    ] = EditSettings.cross_attention,
    self_attention: Annotated[
        float | None,
        Option(help="The share of steps that keep the layout; lower it to change a shape.  [default: 0.4]"),
    ] = EditSettings.self_attention,
    null_text_steps: Annotated[
        int | None, Option(help="For each step of inverting a photo; 0 is several times faster.  [default: 10]")
    ] = EditSettings.null_text_steps,
    json: options.Json = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
    preset: options.Preset = "default",
) -> None:
    """Edit a photo or a drawn picture with a run's concepts."""
    if to is None and not weights:
        raise DiscodError("Say what to change, with --to or --weight.")
    values = steps, guidance, cross_attention, self_attention, null_text_steps
    given: dict = {
        field.name: value for field, value in zip(fields(EditSettings), values, strict=True) if value is not None
    }
    split_weights = [weight.rpartition("=") for weight in weights or ()]
    with progress_bars() as progress:
        files = discod.edit(
            run,
            photo,
            prompt=prompt,
            to=to,
            strength=[_number(value, "--strength") for listed in strengths or ["1"] for value in listed.split(",")],
            weights={word: _number(value, "--weight WORD=N") for word, _, value in split_weights},
            only=only or (),
            output=output,
            overwrite=overwrite,
            diffusion=diffusion,
            base=base,
            before=before,
            settings=replace(PAPER_EDIT if is_paper(preset) else EditSettings(), **given),
            seed=seed,
            device=device,
            precision=precision,
            low_memory=low_memory,
            preset=preset,
            progress=progress,
        )
    show_files("edits", files, json)


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError as error:
        raise DiscodError(f"{option} takes a number, not {text!r}.") from error


def personalize(
    photos: Annotated[Path, Argument(help="A run that compared photos of the subject, or one folder of them.")],
    subject: Annotated[str, Option(metavar="TEXT", help='What prompts will call it: "sks dog".')],
    captions_only: Annotated[
        bool, Option("--captions-only", help="Write a caption beside each photo, and train nothing.")
    ] = False,
    trainer: Annotated[
        str | None,
        Option("--for", metavar="kohya|diffusers", help="Lay out -o FOLDER for this trainer; train nothing."),
    ] = None,
    describe: options.Describe = None,
    plain: Annotated[bool, Option("--plain", help="Ordinary DreamBooth: captions name the subject alone.")] = False,
    append: Annotated[bool, Option("--append", help="Add the found words to captions that photos have.")] = False,
    ignore: Annotated[list[str] | None, Option(metavar="WORD", help="Leave this word out; may be repeated.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Train without asking about the captions.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="For the LoRA, or captioned copies of the photos.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier LoRA; with --captions-only, earlier captions.")
    ] = False,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    steps: Annotated[int, Option(help="Training steps.")] = LoraSettings.steps,
    learning_rate: float = LoraSettings.learning_rate,
    rank: int = LoraSettings.rank,
    batch: int = LoraSettings.batch,
    prior: Annotated[str | None, Option(metavar="TEXT", help='Preserve what this prompt draws: "a dog".')] = None,
    prior_images: int = LoraSettings.prior_images,
    text_layers_only: Annotated[
        bool, Option("--text-layers-only", help="Adapt just the layers that read the prompt.")
    ] = False,
    decay: Annotated[bool, Option("--decay", help="Lower the rate to zero over the second half.")] = False,
    json: options.Json = False,
    encoder: options.EncoderIfAny = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
    low_memory: options.LowMemory = False,
    preset: options.Preset = "default",
) -> None:
    """Write captions that name the background of a subject's photos, and train a LoRA on them."""

    captions_only = captions_only or trainer is not None

    def review(captions: dict[Path, str]) -> dict[Path, str]:
        while True:
            for photo, caption in captions.items():
                tell(f"{os.path.relpath(photo)}: {caption}")
            if yes or not sys.stdin.isatty():
                return captions
            with bars_paused():
                answer = typer.prompt("Train on these? [y]es, [e]dit, [n]o", "y", err=True).strip().lower()[:1]
                if answer == "n":
                    raise typer.Abort
                if answer == "y":
                    return captions
                captions = {
                    photo: typer.prompt(printable(photo.name), caption, err=True) for photo, caption in captions.items()
                }

    with progress_bars() as progress:
        result = discod.personalize(
            photos,
            subject=subject,
            captions_only=captions_only,
            trainer=trainer,
            describe=describe,
            plain=plain,
            append=append,
            ignore=ignore or (),
            review=None if captions_only else review,
            output=output,
            overwrite=overwrite,
            diffusion=diffusion,
            base=base,
            settings=LoraSettings(steps, learning_rate, rank, batch, prior, prior_images, text_layers_only, decay),
            encoder=encoder,
            seed=seed,
            device=device,
            precision=precision,
            low_memory=low_memory,
            preset=preset,
            progress=progress,
        )
    captions = {os.path.relpath(photo): caption for photo, caption in result.captions.items()}
    files = [os.path.relpath(file) for file in result.files]
    if json:
        show_json({"format": 1, "kind": "personalization", "captions": captions, "files": files})
    elif captions_only:
        print("\n".join(printable(f"{photo}: {caption}") for photo, caption in captions.items()))
        tell(f"Wrote {len(files)} files, the last {files[-1]}")
    else:
        print("\n".join(map(printable, files)))
