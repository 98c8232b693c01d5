"""`audit`: from labelled files to an `Audit`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from discod.arrays import Array, Indices
from discod.bias.class_words import find_class_words
from discod.bias.classified import Audited, Classified
from discod.bias.diagnosis import Diagnosis, Namer, diagnose
from discod.bias.methods import Mitigation, fitted_methods, prompt_methods
from discod.bias.naming import name_by_search
from discod.bias.original import UserScores, ZeroShot
from discod.bias.pez_clues import PezNamer, with_audit_templates
from discod.bias.prompts import class_vectors
from discod.bias.splits import DataSplit, related, require_units_apart, split_data
from discod.encoders.embed import embed_set
from discod.errors import DiscodError
from discod.inputs.dataset import TRAIN, VALIDATION, Columns, Dataset
from discod.inputs.decode import require_readable
from discod.inputs.find import FoundSet
from discod.inputs.layouts import LayoutOptions, read_dataset
from discod.progress import Progress, silent
from discod.records.audit import Audit
from discod.settings import DEFAULT_MODEL, EncoderOptions, PezSettings, Stage1Options, Where, as_list, conditions
from discod.store.audit_assembly import assemble_audit
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.word_lists import WordsInput, users_words
from discod.vocabulary.words import Word

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

MAX_KEYWORDS = 200


@dataclass(frozen=True)
class _Wording:
    """The words that the user gave."""

    words: list[Word]
    only_words: bool
    keywords: list[str]

    def __post_init__(self) -> None:
        if len(self.keywords) > MAX_KEYWORDS:
            raise DiscodError(f"{len(self.keywords)} keywords were given; the limit is {MAX_KEYWORDS}.")


@dataclass(frozen=True)
class _Models:
    encoder: "PretrainedEncoder"  # finds and mitigates biases
    classifier: "PretrainedEncoder"  # the zero-shot model; the encoder itself unless another is named
    vocabulary: Vocabulary  # the encoder's


def audit(
    data: Any,
    *,
    classes: Sequence[str] = (),
    where: Where = (),
    path_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    prediction_column: str | None = None,
    score_columns: str | Sequence[str] = (),
    unit: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    skip_train: bool = False,
    group_names: Sequence[str] = (),
    keywords: str | Sequence[str] = (),
    words: WordsInput | None = None,
    only_words: bool = False,
    encoder: str | os.PathLike[str] = DEFAULT_MODEL,
    classifier: str | os.PathLike[str] | None = None,
    method: str = "search",
    pez: PezSettings | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress | None = None,
) -> Audit:
    """Name the biases behind a classifier's mistakes, and mitigate them.

    Args:
        data: A table, a folder for each class, or a dict of images by class. docs/inputs.md lists the forms.
        classes: The classes, each as NAME or VALUE=NAME. Labels 0, 1, ... stand for them in this order.
        where: Use only the rows with these values, such as {"site": "north"}.
        path_column: Like the other `_column` options, needed only if the column has an unusual name.
        score_columns: Your model's scores: a column for each class, or one for the second of two.
        unit: A column whose related images, such as one patient's, stay on one side of every split and test.
        image_folder: Where the table's paths start from, if not the table's own folder.
        skip_train: Leave out the training split, which is embedded only to give its images their found groups.
        group_names: Names for the group column's values, as NAME or VALUE=NAME, for the `group_prompt` baseline.
        keywords: Words for the `keywords` baseline.
        encoder: The model that finds and mitigates biases. It and the options after `classifier` are as in `compare`.
        classifier: The zero-shot model to audit, in place of any predictions in the table. The default is `encoder`.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    stage1 = Stage1Options(method, pez, seed)
    wording = _Wording(users_words(words, only_words), only_words, as_list(keywords))
    scores = tuple(as_list(score_columns))
    columns = Columns(path_column, label_column, split_column, group_column, unit, prediction_column, scores)
    layout = LayoutOptions(
        as_list(classes), as_list(group_names), columns, Path(image_folder) if image_folder else None, conditions(where)
    )
    dataset = _load(data, layout, wording, skip_train, is_zero_shot=classifier is not None)

    models = _open_models(EncoderOptions(encoder, device, precision), classifier, wording, progress)
    audited = _embed_and_classify(dataset, models, progress)

    generator = np.random.default_rng(seed)
    split = split_data(audited, generator)
    diagnosis = _diagnose(audited, split, models, stage1, generator, progress)
    mitigation = _mitigate(audited, split, diagnosis, models, wording, generator, progress)
    settings = _settings(stage1, wording, columns)
    return assemble_audit(audited, split, diagnosis, mitigation, models.encoder.record, settings, seed)


def _load(data: Any, layout: LayoutOptions, wording: _Wording, skip_train: bool, is_zero_shot: bool) -> Dataset:
    """The rows and columns to audit, checked before any model loads."""
    dataset = read_dataset(data, layout)
    if is_zero_shot:
        if layout.columns.prediction or layout.columns.scores:
            raise DiscodError("Audit either a zero-shot model (--classifier) or your model's columns, not both.")
        dataset = replace(dataset, predictions=None, scores=None)
    if dataset.predictions is None and dataset.scores is None:
        if not dataset.has_named_classes:
            raise DiscodError(
                f"A zero-shot model needs names for the classes {', '.join(dataset.classes[:20])}: "
                "give them with --class, or name your model's column with --prediction-column."
            )
    elif wording.keywords:
        raise DiscodError("Keywords go into a zero-shot model's prompts, and this table has your model's answers.")
    if skip_train and dataset.splits and VALIDATION in dataset.splits:
        dataset = dataset.where([split != TRAIN for split in dataset.splits])
    require_units_apart(dataset)
    require_readable(_files(dataset))
    return dataset


def _files(dataset: Dataset) -> FoundSet:
    return FoundSet(dataset.name, dataset.name, list(dataset.paths), rows=np.arange(len(dataset.paths)))


def _open_models(
    options: EncoderOptions, classifier: str | os.PathLike[str] | None, wording: _Wording, progress: Progress
) -> _Models:
    from discod.encoders.pretrained import open_encoder  # torch takes seconds, so mistakes are reported first

    encoder = open_encoder(options.name, options.device, options.precision)
    zero_shot = encoder if classifier is None else open_encoder(classifier, options.device, options.precision)
    return _Models(encoder, zero_shot, load_vocabulary(encoder, wording.words, wording.only_words, progress))


def _embed_and_classify(dataset: Dataset, models: _Models, progress: Progress) -> Audited:
    embedded = by_classifier = embed_set(_files(dataset), models.encoder, progress)
    dataset = dataset.where(np.isin(range(len(dataset.paths)), embedded.rows).tolist())  # type: ignore[arg-type]
    if models.classifier is not models.encoder:
        by_classifier = embed_set(_files(dataset), models.classifier, progress)
    original, scores, predictions = _classify(dataset, models.classifier, by_classifier.embeddings, progress)
    hashes = [picture.sha256 for picture in embedded.pictures]
    images = Classified(embedded.embeddings, dataset.labels, predictions, scores, related(hashes, dataset.units))
    return Audited(dataset, hashes, embedded.skipped, images, original, by_classifier.embeddings)


def _classify(
    dataset: Dataset, zero_shot: "PretrainedEncoder", embeddings: Array, progress: Progress
) -> tuple[ZeroShot | UserScores | None, Array, Indices]:
    """The classifier under audit, its scores and its predictions, with -1 where it has none."""
    if dataset.scores is not None:
        user_model = UserScores.like(dataset.score_columns, dataset.scores)
        scores = user_model.logits(dataset.scores)
        best = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
        return user_model, scores, best if dataset.predictions is None else dataset.predictions
    if dataset.predictions is not None:
        return None, np.zeros((len(embeddings), 0)), dataset.predictions
    vectors = class_vectors(dataset.classes, zero_shot, progress)
    scores = embeddings @ vectors.T
    return ZeroShot(zero_shot.record, vectors), scores, scores.argmax(1)


def _diagnose(
    audited: Audited,
    split: DataSplit,
    models: _Models,
    stage1: Stage1Options,
    generator: np.random.Generator,
    progress: Progress,
) -> Diagnosis:
    searched, classes, vocabulary = audited.images[split.searched], audited.dataset.classes, models.vocabulary
    class_words = find_class_words(classes, searched.embeddings, searched.labels, vocabulary)
    namer: Namer = partial(name_by_search, vocabulary=vocabulary, class_words=class_words)
    if stage1.method == "pez":
        pez = with_audit_templates(stage1.pez)
        namer = PezNamer(classes, vocabulary, class_words, models.encoder, pez, generator, progress)
    return diagnose(searched, vocabulary, class_words, namer, generator)


def _mitigate(
    audited: Audited,
    split: DataSplit,
    diagnosis: Diagnosis,
    models: _Models,
    wording: _Wording,
    generator: np.random.Generator,
    progress: Progress,
) -> Mitigation:
    validation = split.validation
    prompted = prompt_methods(audited, diagnosis, validation, wording.keywords, models.classifier, progress)
    fitted = fitted_methods(audited, diagnosis, validation, models.vocabulary, models.encoder, generator, progress)
    return Mitigation(prompted | fitted.outcomes, fitted.ensemble)


def _settings(stage1: Stage1Options, wording: _Wording, columns: Columns) -> dict[str, object]:
    settings: dict[str, object] = {
        "method": stage1.method,
        "words": [word.label for word in wording.words],
        "unit": columns.unit,
        "only_words": wording.only_words,
    }
    if stage1.method == "pez":
        pez = with_audit_templates(stage1.pez)
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates)}
    return settings
