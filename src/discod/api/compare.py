"""`compare`: from files to a `Comparison`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from discod.api.comparison_record import assemble
from discod.api.embedding import embed_sets, open_encoder_for, require_width
from discod.changes.counts import count
from discod.changes.findings import discover
from discod.changes.notes import notes_on
from discod.changes.samples import Samples, draw_samples
from discod.encoders.cluster import require_ray
from discod.encoders.describer import Describer
from discod.encoders.pretrained import PretrainedEncoder
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.sets import Given, open_sets
from discod.naming.calibration import Calibration, calibration_for
from discod.naming.candidates import Candidates
from discod.naming.checks import run_checks
from discod.naming.descriptions import with_descriptions
from discod.naming.namer import Namer
from discod.naming.token_candidates import candidates_by_pez, with_chance_seen
from discod.progress import Progress, silent
from discod.records.comparison import Comparison
from discod.settings import (
    PAPER_ENCODER,
    PAPER_PEZ,
    RELATED,
    PezSettings,
    Stage1Options,
    TableOptions,
    Where,
    as_list,
    conditions,
    is_paper,
)
from discod.vocabulary.phrasebook import load_phrasebook
from discod.vocabulary.steering import Steering
from discod.vocabulary.word_lists import WordsInput, users_words
from discod.vocabulary.words import Word

MAX_CHECKS = 100


@dataclass(frozen=True)
class _Wording:
    """What the user said about the words of the answer."""

    words: list[Word]
    only_words: bool
    steering: Steering
    checks: list[str]
    describe: str | None


def compare(
    *sets: Any,
    by: str | None = None,
    where: Where = (),
    unit: str | None = None,
    related: str = "auto",
    path_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    about: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    check: str | Sequence[str] = (),
    words: WordsInput | None = None,
    only_words: bool = False,
    describe: str | os.PathLike[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    preset: str = "default",
    method: str = "search",
    pez: PezSettings | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    ray: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Say what sets of images share and what sets each apart.

    Args:
        sets: Each a folder, a glob, an archive, a list or batch of images, a table, embeddings, or a saved reference.
            Or one dict of such sets by name. docs/inputs.md lists the forms.
        by: With one table, the column whose values are the sets.
        where: Use only the rows with these values, such as {"label": ["cat", "dog"]}.
        unit: A column that marks related images, such as one patient's. The tests keep them together.
        related: Without `unit`, how related images are known: "auto" by their look, "folders", or "off".
        path_column, image_folder: Where a table's paths are, and what they start from.
        about: Count only differences of this kind, such as "lighting".
        ignore: Differences to set aside, such as "snow".
        check: Your ideas, such as "blurry", to test beside the found ones.
        words: A word list (a file, or its lines) to search as well as the built-in vocabulary.
        only_words: Search `words` alone.
        describe: A vision-language model, by hub name or folder, that proposes more phrases to search.
        encoder: A CLIP or SigLIP model, by hub name or folder. With embeddings, the one that made them.
        preset: "paper" for the method "pez", and the paper's encoder unless another is named.
        method: "search", or the paper's "pez" with the settings in `pez`.
        ray: "local", or the address of a Ray cluster, to embed on.
        progress: Called with a stage's name, the units done and the units in all.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    if is_paper(preset):
        method, encoder, pez = "pez", encoder or PAPER_ENCODER, pez or PAPER_PEZ
    stage1 = Stage1Options(method, pez, seed)
    table = TableOptions(by, unit, path_column, Path(image_folder) if image_folder else None, conditions(where))
    steering, describe = Steering(as_list(about), as_list(ignore)), os.fspath(describe) if describe else None
    wording = _Wording(users_words(words, only_words), only_words, steering, as_list(check), describe)
    _check_options(stage1, table, wording, related, ray)
    given, notes = open_sets(sets, table)

    model = open_encoder_for(given, encoder, device, precision, ray)
    describer = _open_describer(wording.describe, given, model)
    calibration, calibration_notes = calibration_for(model.record)
    namer = _load_namer(model, calibration, wording, given, progress)
    ideas = namer.book.ideas(wording.checks)
    embedded = embed_sets(given, model, ray, progress)

    generator = np.random.default_rng(seed)
    samples = draw_samples(embedded, related, seed)
    positions = [sample.positions for sample in samples.sets]
    if describer:
        pictures = [[images.pictures[n] for n in rows] for images, rows in zip(embedded, positions, strict=True)]
        namer = replace(namer, book=with_descriptions(namer.book, samples.embeddings, pictures, describer))
    found = discover(embedded, samples, namer, steering, partial(_find_words, model, stage1, generator), generator)
    counts = count(embedded, samples, found, wording.checks, namer)
    checks = run_checks(ideas, list(map(counts.of, wording.checks)), samples.embeddings, positions, samples.units, seed)
    notes += _pez_notes(stage1, found.candidates) or calibration_notes
    found = replace(found, notes=[*notes, *found.notes, *notes_on(embedded, samples)])
    settings = _settings(stage1, table, wording, found.candidates, calibration) | {"related": related}
    return assemble(embedded, samples, found, counts, checks, model.record, settings, seed)


def _check_options(
    stage1: Stage1Options, table: TableOptions, wording: _Wording, related: str, ray: str | None
) -> None:
    if (most := max(map(len, (wording.checks, wording.steering.about, wording.steering.ignore)))) > MAX_CHECKS:
        raise DiscodError(f"{most} ideas to check, keep to or ignore were given; the limit is {MAX_CHECKS}.")
    if stage1.method == "pez" and (wording.steering or table.unit):
        raise DiscodError("--about, --ignore and --unit need the method search.")
    if wording.describe and (stage1.method == "pez" or wording.only_words):
        raise DiscodError("--describe adds phrases to the search, so it goes with neither PEZ nor --only-words.")
    if related not in RELATED:
        raise DiscodError(f"--related is one of {', '.join(RELATED)}, not {related!r}.")
    if table.unit and related != "auto":
        raise DiscodError("--unit and --related both say which images are related: give one.")
    if ray is not None:
        require_ray()


def _open_describer(name: str | None, given: Sequence[Given], model: PretrainedEncoder) -> Describer | None:
    if name and any(isinstance(images, EmbeddedSet) for images in given):
        raise DiscodError("--describe needs images, and embeddings were given.")
    return Describer(name, model.device) if name else None


def _load_namer(
    model: PretrainedEncoder, calibration: Calibration, wording: _Wording, given: Sequence[Given], progress: Progress
) -> Namer:
    book = load_phrasebook(model, progress)
    for images in (images for images in given if isinstance(images, EmbeddedSet)):
        require_width(images, book.vocabulary, model)
    namer = Namer.of(book, calibration, wording.words, wording.only_words)
    if wording.steering.about and wording.steering.ignore:
        wording.steering.applied_to(namer.book)  # refuses a pair that leaves no word, before any image is embedded
    return namer


def _find_words(
    model: PretrainedEncoder, stage1: Stage1Options, generator: np.random.Generator, samples: Samples, namer: Namer
) -> Candidates:
    sets, vocabulary = samples.embeddings, namer.book.vocabulary
    if stage1.method == "search":
        return namer.name(sets, generator, samples.units)
    core = vocabulary.only(np.flatnonzero(vocabulary.is_core).tolist())
    found = candidates_by_pez(sets, core, model, stage1.pez or PezSettings(), generator, namer.book.progress)
    return with_chance_seen(found, sets, namer)


def _pez_notes(stage1: Stage1Options, found: Candidates) -> list[str]:
    if stage1.method != "pez":
        return []
    steps = (stage1.pez or PezSettings()).steps
    stopped = [f"PEZ was stopped after {found.steps_done} of {steps} steps."] * found.was_stopped
    return [*stopped, "Confidence is not calibrated for PEZ, so every label counts as a guess."]


def _settings(
    stage1: Stage1Options, table: TableOptions, wording: _Wording, found: Candidates, calibration: Calibration
) -> dict[str, object]:
    settings: dict[str, object] = {
        "method": stage1.method,
        "words": [word.label for word in wording.words],
        "only_words": wording.only_words,
        "about": wording.steering.about,
        "ignore": wording.steering.ignore,
        "describe": wording.describe,
        "calibrated": calibration.is_fitted and stage1.method == "search",
        "by": table.by,
        "where": dict(table.where),
        "unit": table.unit,
    }
    if stage1.method == "pez":
        pez = stage1.pez or PezSettings()
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates), "steps_done": found.steps_done}
    return settings
