"""The commands that use a diffusion model: `refine`, `draw`, `attend`, `edit` and `personalize`."""

import os
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from discod.cli.commands import Call
from discod.cli.console import bars_paused, show_json, tell
from discod.cli.output import Json
from discod.errors import DiscodError
from discod.options import Flag
from discod.results.folder import REPORT
from discod.results.text import printable

Run = Annotated[Path, Argument(help="A folder that `discod compare -o` wrote.")]


def refine(run: Run, call: Annotated[Call, "refine"], json: Json = False) -> None:
    """Turn a run's words into embeddings that a diffusion model draws with."""
    refinement = call(run)
    if json:
        show_json({"format": 1, "kind": "refinement", **asdict(refinement)})
        return
    for embedding in refinement.embeddings:
        placeholder = f"{{{embedding.placeholder}}}"
        print(printable(f"{placeholder:10}{embedding.token}  {os.path.relpath(embedding.file)}"))
    for embedding in refinement.embeddings:
        tell(f"{embedding.label}: {embedding.outcome}.")
    stem = Path(refinement.embeddings[0].file).stem
    tell(f"In a prompt, write {stem} for AUTOMATIC1111, and embedding:{stem} for ComfyUI.")


def draw(
    run: Run,
    call: Annotated[Call, "draw"],
    prompts: Annotated[
        list[str] | None,
        Argument(help="Text with {shared}, {a} or {b}. Without any: each concept and each composition."),
    ] = None,
    json: Json = False,
) -> None:
    """Draw a run's concepts, alone, together or in your own prompts."""
    _show_files("drawings", call(run, *prompts or ()), json)


def attend(run: Run, call: Annotated[Call, "attend"], json: Json = False) -> None:
    """Show where a diffusion model sees each concept in the run's images."""
    _show_files("attention", call(run), json)


def edit(
    run: Run,
    call: Annotated[Call, "edit"],
    photo: Annotated[Path | None, Argument(help="Without one, the picture that --prompt draws from --seed.")] = None,
    strength: Annotated[
        list[str] | None, Flag("0 is no change. Several give a sweep.", "N[,N...]", repeats=True)
    ] = None,
    weight: Annotated[list[str] | None, Flag("Attend more or less to a word.", "WORD=N", repeats=True)] = None,
    json: Json = False,
) -> None:
    """Edit a photo or a drawn picture with a run's concepts."""
    if call.keywords["to"] is None and not weight:
        raise DiscodError("Say what to change, with --to or --weight.")
    strengths = [_number(value, "--strength") for listed in strength or ["1"] for value in listed.split(",")]
    pairs = (text.rpartition("=") for text in weight or ())
    weights = {word: _number(value, "--weight WORD=N") for word, _, value in pairs}
    _show_files("edits", call(run, photo, strength=strengths, weights=weights), json)


def personalize(
    photos: Annotated[Path, Argument(help="A run that compared photos of the subject, or one folder of them.")],
    call: Annotated[Call, "personalize"],
    yes: Annotated[bool, Flag("Train without asking about the captions.", names=("--yes", "-y"))] = False,
    json: Json = False,
) -> None:
    """Write captions that name the background of a subject's photos, and train a LoRA on them."""
    trains = not call.keywords["captions_only"] and call.keywords["trainer"] is None
    result = call(photos, review=partial(_review, asks=not yes) if trains else None)
    captions = {os.path.relpath(photo): caption for photo, caption in result.captions.items()}
    files = [os.path.relpath(file) for file in result.files]
    if json:
        show_json({"format": 1, "kind": "personalization", "captions": captions, "files": files})
    elif trains:
        print("\n".join(map(printable, files)))
    else:
        print("\n".join(printable(f"{photo}: {caption}") for photo, caption in captions.items()))
        tell(f"Wrote {len(files)} files, the last {files[-1]}")


def _review(captions: dict[Path, str], asks: bool) -> dict[Path, str]:
    """Return the captions, once the user has agreed to them or edited them."""
    while True:
        for photo, caption in captions.items():
            tell(f"{os.path.relpath(photo)}: {caption}")
        if not asks or not sys.stdin.isatty():
            return captions
        with bars_paused():
            answer = typer.prompt("Train on these? [y]es, [e]dit, [n]o", "y", err=True).strip().lower()[:1]
            if answer == "n":
                raise typer.Abort
            if answer == "y":
                return captions
            captions = {photo: typer.prompt(printable(photo.name), text, err=True) for photo, text in captions.items()}


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError as error:
        raise DiscodError(f"{option} takes a number, not {text!r}.") from error


def _show_files(kind: str, files: list[Path], json: bool) -> None:
    names = [os.path.relpath(file) for file in files]
    if json:
        show_json({"format": 1, "kind": kind, "files": names})
    else:
        print("\n".join(map(printable, names)))
    tell(f"Report: {os.path.relpath(files[0].parents[3] / REPORT)}")
