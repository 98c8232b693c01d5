"""`compare`: from files to a `Comparison`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from discod.arrays import Array
from discod.discovery.candidates import Candidates, candidates_by_search
from discod.discovery.checks import run_checks
from discod.discovery.descriptions import with_descriptions
from discod.discovery.evidence import Evidence, assess_sets
from discod.discovery.notes import notes_on
from discod.discovery.samples import Samples, draw_samples
from discod.discovery.token_candidates import candidates_by_pez, with_chance_seen
from discod.encoders.cluster import embed_on_cluster, require_ray
from discod.encoders.describer import Describer
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import PretrainedEncoder, open_encoder
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.find import FoundSet, SetInput
from discod.inputs.sets import Given, TableOptions, open_sets
from discod.progress import Progress, silent
from discod.records.comparison import Comparison
from discod.settings import DEFAULT_MODEL, EncoderOptions, PezSettings, Stage1Options, as_list
from discod.store.assembly import Findings, assemble
from discod.vocabulary.calibration import Calibration, calibration_for
from discod.vocabulary.phrasebook import Phrasebook, load_phrasebook
from discod.vocabulary.steering import steered
from discod.vocabulary.words import Word, WordsInput, users_words

MAX_CHECKS = 100


@dataclass(frozen=True)
class _Wording:
    """What the user said about the words of the answer."""

    words: list[Word]
    only_words: bool
    about: list[str]
    ignore: list[str]
    checks: list[str]
    describe: str | None


def compare(
    *sets: SetInput | Array,
    by: str | None = None,
    unit: str | None = None,
    path_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    about: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    check: str | Sequence[str] = (),
    words: WordsInput | None = None,
    only_words: bool = False,
    describe: str | os.PathLike[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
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
        sets: Each a folder, a glob, an image, a list of paths or PIL images, a table of paths, or embeddings as an
            array, .npy or Parquet.
        by: With one table, the column whose values are the sets.
        unit: A column that marks related images, such as one patient's. The tests keep them together.
        path_column, image_folder: Where a table's paths are, and what they start from.
        about: Answer only with words of this kind, such as "lighting".
        ignore: Words not to answer with.
        check: Your ideas, such as "blurry", to test beside the found ones.
        words: A word list (a file, or its lines) to search as well as the built-in vocabulary.
        only_words: Search `words` alone.
        describe: A vision-language model, by hub name or folder, that proposes more phrases to search.
        encoder: A CLIP or SigLIP model, by hub name or folder. With embeddings, the one that made them.
        method: "search", or the paper's "pez" with the settings in `pez`.
        ray: "local", or the address of a Ray cluster, to embed on.
        progress: Called with a stage's name, the units done and the units in all.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    stage1 = Stage1Options(method, pez, seed)
    table = TableOptions(by, unit, path_column, Path(image_folder) if image_folder else None)
    lists = as_list(about), as_list(ignore), as_list(check)
    wording = _Wording(users_words(words, only_words), only_words, *lists, os.fspath(describe) if describe else None)
    _check_options(stage1, table, wording, ray)
    given = open_sets(sets, table)

    model = _open_encoder(given, encoder, EncoderOptions(encoder or DEFAULT_MODEL, device, precision))
    describer = _open_describer(wording.describe, given, model)
    book, calibration = _load_phrasebook(model, wording, given, progress), calibration_for(model.fingerprint)
    ideas = book.ideas(wording.checks)
    embedded = _embed(given, model, ray, progress)

    generator = np.random.default_rng(seed)
    samples = draw_samples(embedded, generator)
    evidence = assess_sets(samples, book.test_directions(samples.embeddings), generator)
    checks = run_checks(ideas, samples, book, calibration, seed)
    if describer:
        book = _steered(with_descriptions(book, embedded, samples, describer), wording)
    candidates = _discover(samples, evidence, book, calibration, model, stage1, generator)
    notes = [*_calibration_notes(calibration, model, stage1), *notes_on(embedded, samples)]
    settings = _settings(stage1, table, wording, candidates, calibration)
    return assemble(embedded, samples, Findings(candidates, evidence, checks, notes), model.record, settings, seed)


def _check_options(stage1: Stage1Options, table: TableOptions, wording: _Wording, ray: str | None) -> None:
    if (most := max(map(len, (wording.checks, wording.about, wording.ignore)))) > MAX_CHECKS:
        raise DiscodError(f"{most} ideas to check, keep to or ignore were given; the limit is {MAX_CHECKS}.")
    if stage1.method == "pez" and (wording.about or wording.ignore or table.unit):
        raise DiscodError("--about, --ignore and --unit need the method search.")
    if wording.describe and (stage1.method == "pez" or wording.only_words):
        raise DiscodError("--describe adds phrases to the search, so it goes with neither PEZ nor --only-words.")
    if ray is not None:
        require_ray()


def _open_encoder(given: Sequence[Given], named: object, options: EncoderOptions) -> PretrainedEncoder:
    if named is None and any(isinstance(images, EmbeddedSet) for images in given):
        raise DiscodError(f"Name the model that made the embeddings (--encoder), such as {DEFAULT_MODEL}.")
    return open_encoder(options.name, options.device, options.precision)


def _open_describer(name: str | None, given: Sequence[Given], model: PretrainedEncoder) -> Describer | None:
    if name and any(isinstance(images, EmbeddedSet) for images in given):
        raise DiscodError("--describe needs images, and embeddings were given.")
    return Describer(name, model.device) if name else None


def _load_phrasebook(
    model: PretrainedEncoder, wording: _Wording, given: Sequence[Given], progress: Progress
) -> Phrasebook:
    book = load_phrasebook(model, progress)
    for images in (images for images in given if isinstance(images, EmbeddedSet)):
        if (width := images.embeddings.shape[1]) != (wanted := book.vocabulary.embeddings.shape[1]):
            raise DiscodError(
                f"The embeddings of {images.name} are {width} wide, and those of {model.record.name} are {wanted}."
            )
    return _steered(book.with_users_words(wording.words, wording.only_words), wording)


def _steered(book: Phrasebook, wording: _Wording) -> Phrasebook:
    vocabulary = steered(book.vocabulary, wording.about, wording.ignore, book.encoder)
    # A composed phrase could stray from the topic, or put an ignored idea in other words.
    return replace(book, vocabulary=vocabulary, composes=book.composes and not (wording.about or wording.ignore))


def _embed(given: Sequence[Given], model: PretrainedEncoder, ray: str | None, progress: Progress) -> list[EmbeddedSet]:
    if ray is not None:
        embed_on_cluster([images for images in given if isinstance(images, FoundSet)], model, ray, progress)
    return [images if isinstance(images, EmbeddedSet) else embed_set(images, model, progress) for images in given]


def _discover(
    samples: Samples,
    evidence: Evidence,
    book: Phrasebook,
    calibration: Calibration,
    model: PretrainedEncoder,
    stage1: Stage1Options,
    generator: np.random.Generator,
) -> Candidates:
    if stage1.method == "search":
        found = candidates_by_search(samples, book, calibration, generator, evidence.may_have_subgroups)
        return found if calibration.is_fitted else found.as_guesses()
    sets, core = samples.embeddings, book.vocabulary.only(np.flatnonzero(book.vocabulary.is_core).tolist())
    found = candidates_by_pez(sets, core, model, stage1.pez or PezSettings(), generator, book.progress)
    return with_chance_seen(found, sets, book, calibration).as_guesses()


def _calibration_notes(calibration: Calibration, model: PretrainedEncoder, stage1: Stage1Options) -> list[str]:
    if stage1.method == "pez":
        return ["Confidence is not calibrated for PEZ, so every label counts as a guess."]
    if calibration.is_fitted:
        return []
    return [f"{model.record.name} has no calibration, so every label counts as a guess. discod calibrate fits one."]


def _settings(
    stage1: Stage1Options, table: TableOptions, wording: _Wording, found: Candidates, calibration: Calibration
) -> dict[str, object]:
    settings: dict[str, object] = {
        "method": stage1.method,
        "words": [word.label for word in wording.words],
        "only_words": wording.only_words,
        "about": wording.about,
        "ignore": wording.ignore,
        "describe": wording.describe,
        "calibrated": calibration.is_fitted and stage1.method == "search",
        "by": table.by,
        "unit": table.unit,
    }
    if stage1.method == "pez":
        pez = stage1.pez or PezSettings()
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates), "steps_done": found.steps_done}
    return settings
