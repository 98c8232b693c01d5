"""`compare`: from files to a `Comparison`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from discod import options
from discod.api.comparison_record import assemble
from discod.api.embedding import embed_tables, open_encoder_for, require_width
from discod.encoders.cluster import require_ray
from discod.encoders.describer import Describer
from discod.encoders.pretrained import PretrainedEncoder
from discod.errors import DiscodError
from discod.inputs.sets import read_sets
from discod.inputs.table import ImageTable
from discod.naming.calibration import Calibration, calibration_for
from discod.naming.candidates import Candidates
from discod.naming.checks import run_checks
from discod.naming.descriptions import with_descriptions
from discod.naming.namer import Namer
from discod.naming.token_candidates import candidates_by_pez, with_probability_seen
from discod.options import Flag
from discod.progress import Progress, silent
from discod.results.comparison.result import Comparison
from discod.settings import (
    PAPER_ENCODER,
    PAPER_PEZ,
    RELATED,
    DataOptions,
    PezSettings,
    Stage1Options,
    as_list,
    conditions,
    is_paper,
)
from discod.slices.comparison import discover
from discod.slices.counts import count, true_of_all
from discod.slices.notes import notes_on
from discod.slices.population import Population
from discod.slices.samples import Samples, draw_samples
from discod.vocabulary.phrasebook import load_phrasebook
from discod.vocabulary.steering import Steering
from discod.vocabulary.word_lists import users_words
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
    by: Annotated[
        str | None, Flag("Take the sets from this column of one table. Numbers: low against high.", "COLUMN")
    ] = None,
    where: options.Where = (),
    unit: options.Unit = None,
    related: Annotated[
        str, Flag("Know related images by their look, by subfolder, or not.", "auto|folders|off")
    ] = "auto",
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    about: Annotated[
        str | Sequence[str], Flag("Count one kind of difference, such as lighting or colour.", "KIND", repeats=True)
    ] = (),
    ignore: Annotated[str | Sequence[str], Flag("Set this difference aside, such as snow.", "WORD", repeats=True)] = (),
    check: options.Checks = (),
    words: options.Words = None,
    only_words: options.OnlyWords = False,
    describe: options.Describe = None,
    encoder: options.EncoderIfAny = None,
    preset: options.Preset = "default",
    method: options.Method = "search",
    pez: PezSettings | None = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    ray: options.Ray = None,
    progress: Progress | None = None,
) -> Comparison:
    """Return what sets of images share and what sets each apart.

    Args:
        sets: Each a folder, a glob, an archive, a list or batch of images, a table, embeddings, or a saved reference.
            Or one dict of such sets by name. docs/inputs.md lists the forms.
        pez: The settings of the method "pez".
        progress: Called with a stage's name, the units done and the units in all.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    if is_paper(preset):
        method, encoder, pez = "pez", encoder or PAPER_ENCODER, pez or PAPER_PEZ
    stage1 = Stage1Options(method, pez, seed)
    data = DataOptions(where, unit, path_column, image_folder)
    steering, describe = Steering(as_list(about), as_list(ignore)), os.fspath(describe) if describe else None
    wording = _Wording(users_words(words, only_words), only_words, steering, as_list(check), describe)
    _check_options(stage1, data, wording, related, ray)
    tables = read_sets(sets, by, data)

    model = open_encoder_for(tables, encoder, device, precision, ray)
    describer = _open_describer(wording.describe, tables, model)
    calibration, calibration_notes = calibration_for(model.record)
    namer = _load_namer(model, calibration, wording, tables, progress)
    ideas = namer.book.ideas(wording.checks)
    embedded = embed_tables(tables, model, ray, progress)

    generator = np.random.default_rng(seed)
    samples = draw_samples(embedded, related, seed)
    positions = [sample.positions for sample in samples.sets]
    if describer:
        pictures = [[images.pictures[n] for n in rows] for images, rows in zip(embedded, positions, strict=True)]
        namer = replace(namer, book=with_descriptions(namer.book, samples.embeddings, pictures, describer))
    population = Population.of(embedded, tables)
    found = discover(population, samples, namer, steering, partial(_find_words, model, stage1, generator), generator)
    counts = count(population, found, wording.checks, namer)
    found = replace(found, candidates=true_of_all(found.candidates, counts))
    checks = run_checks(ideas, list(map(counts.of, wording.checks)), samples.embeddings, positions, samples.units, seed)
    notes = [note for table in tables for note in table.notes] + (
        _pez_notes(stage1, found.candidates) or calibration_notes
    )
    found = replace(found, notes=[*notes, *found.notes, *notes_on(embedded, samples)])
    settings = _settings(stage1, data, wording, found.candidates, calibration) | {"by": by, "related": related}
    result = assemble(tables, population, samples, found, counts, checks, model.record, settings, seed)
    return replace(result, _inputs=(*result._inputs, words))


def _check_options(stage1: Stage1Options, data: DataOptions, wording: _Wording, related: str, ray: str | None) -> None:
    if (most := max(map(len, (wording.checks, wording.steering.about, wording.steering.ignore)))) > MAX_CHECKS:
        raise DiscodError(f"{most} ideas to check, keep to or ignore were given; the limit is {MAX_CHECKS}.")
    if stage1.method == "pez" and (wording.steering or data.unit):
        raise DiscodError("--about, --ignore and --unit need the method search.")
    if wording.describe and (stage1.method == "pez" or wording.only_words):
        raise DiscodError("--describe adds phrases to the search, so it goes with neither PEZ nor --only-words.")
    if related not in RELATED:
        raise DiscodError(f"--related is one of {', '.join(RELATED)}, not {related!r}.")
    if data.unit and related != "auto":
        raise DiscodError("--unit and --related both say which images are related: give one.")
    if ray is not None:
        require_ray()


def _open_describer(name: str | None, tables: Sequence[ImageTable], model: PretrainedEncoder) -> Describer | None:
    if name and any(table.given for table in tables):
        raise DiscodError("--describe needs images, and embeddings were given.")
    return Describer(name, model.device) if name else None


def _load_namer(
    model: PretrainedEncoder,
    calibration: Calibration,
    wording: _Wording,
    tables: Sequence[ImageTable],
    progress: Progress,
) -> Namer:
    book = load_phrasebook(model, progress)
    require_width(tables, book.vocabulary, model)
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
    return with_probability_seen(found, sets, namer)


def _pez_notes(stage1: Stage1Options, found: Candidates) -> list[str]:
    if stage1.method != "pez":
        return []
    steps = (stage1.pez or PezSettings()).steps
    stopped = [f"PEZ was stopped after {found.steps_done} of {steps} steps."] if found.was_stopped else []
    return [*stopped, "Confidence is not calibrated for PEZ, so every label counts as a guess."]


def _settings(
    stage1: Stage1Options, data: DataOptions, wording: _Wording, found: Candidates, calibration: Calibration
) -> dict[str, object]:
    settings: dict[str, object] = {
        "method": stage1.method,
        "words": [word.label for word in wording.words],
        "only_words": wording.only_words,
        "about": wording.steering.about,
        "ignore": wording.steering.ignore,
        "describe": wording.describe,
        "calibrated": calibration.is_fitted and stage1.method == "search",
        "where": conditions(data.where),
        "unit": data.unit,
    }
    if stage1.method == "pez":
        pez = stage1.pez or PezSettings()
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates), "steps_done": found.steps_done}
    return settings
