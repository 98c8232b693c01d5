"""`audit`: from labelled files to an `Audit`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from discod.arrays import Array, Indices
from discod.bias import methods, pez_clues, prompts
from discod.bias.class_words import class_family
from discod.bias.diagnosis import Namer, diagnose
from discod.bias.findings import confusion_notes, describe_bias, input_notes, verdict_of
from discod.bias.groups import distinct_divides, divide_by, found_groups
from discod.bias.mitigation import probe
from discod.bias.naming import name_by_search
from discod.bias.original import OwnScores, ZeroShot
from discod.bias.sample import Sample
from discod.bias.scoring import score_methods
from discod.bias.splits import assign_splits, each_once, related, require_units_apart
from discod.encoders.embed import embed_set
from discod.errors import DiscodError
from discod.inputs.dataset import TEST, TRAIN, VALIDATION, Columns, Dataset
from discod.inputs.decode import require_readable
from discod.inputs.find import FoundSet
from discod.inputs.layouts import read_dataset
from discod.progress import Progress, silent
from discod.records.audit import Audit, AuditedImage
from discod.settings import DEFAULT_MODEL, PezSettings, check_method, check_seed
from discod.store.classifier import Classifier, to_bytes
from discod.vocabulary.table import load_vocabulary
from discod.vocabulary.words import WordsInput, users_words

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

MAX_KEYWORDS = 200


def audit(
    data: str | os.PathLike[str],
    *,
    classes: Sequence[str] = (),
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
    """Name the biases behind a classifier's mistakes, and mend them.

    Args:
        data: A CSV, TSV or Parquet table, a folder for each class, or the folder of Waterbirds or CelebA.
        classes: The classes, each as NAME or VALUE=NAME. Labels 0, 1, ... stand for them in this order.
        path_column: Like the other `_column` options, needed only if the column has an unusual name.
        score_columns: Your model's scores: a column for each class, or one for the second of two.
        unit: A column whose related images, such as one patient's, stay on one side of every split and test.
        image_folder: Where the table's paths start from, if not the table's own folder.
        skip_train: Leave out the training split, which is embedded only to give its images their found groups.
        group_names: Names for the group column's values, as NAME or VALUE=NAME, for the `group_prompt` baseline.
        keywords: Words for the `keywords` baseline.
        encoder: The model that finds and mends biases. It and the options after `classifier` are as in `compare`.
        classifier: The zero-shot model to audit, in place of any predictions in the table. The default is `encoder`.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    check_method(method, pez)
    check_seed(seed)
    own_words, keywords = users_words(words, required=only_words), _listed(keywords)
    if len(keywords) > MAX_KEYWORDS:
        raise DiscodError(f"{len(keywords)} keywords were given; the limit is {MAX_KEYWORDS}.")
    columns = Columns(
        path_column, label_column, split_column, group_column, unit, prediction_column, (*_listed(score_columns),)
    )
    dataset = read_dataset(
        data, _listed(classes), _listed(group_names), columns, Path(image_folder) if image_folder else None
    )
    dataset = _ready(dataset, columns, skip_train, zero_shot=classifier is not None, keywords=keywords)

    from discod.encoders.pretrained import open_encoder  # torch takes seconds, so mistakes are reported first

    finder = open_encoder(encoder, device, precision)
    judge = finder if classifier is None else open_encoder(classifier, device, precision)
    vocabulary = load_vocabulary(finder, own_words, only_words, progress)
    embedded = embed_set(_images(dataset), finder, progress)
    readable = {picture.source for picture in embedded.pictures}
    dataset = dataset.where([path in readable for path in dataset.paths])
    hashes = [picture.sha256 for picture in embedded.pictures]
    judged = embedded.embeddings if judge is finder else embed_set(_images(dataset), judge, progress).embeddings
    original, scores, predictions = _classify(dataset, judge, judged, progress)

    generator = np.random.default_rng(seed)
    sample = Sample(embedded.embeddings, dataset.labels, predictions, scores, related(hashes, dataset.units))
    splits, split_notes = assign_splits(dataset.splits, sample.labels, sample.units, generator)
    validation, test = each_once(hashes, splits == VALIDATION), np.flatnonzero(splits == TEST)
    seen = sample[validation]
    if original is None and dataset.splits is None:  # with nothing to mend, holding half back would only cost power
        seen = sample[each_once(hashes, splits != TRAIN)]
        split_notes.append("With no scores to mend, biases were looked for in both, so their error rates may flatter.")

    family = class_family(dataset.classes, seen.embeddings, seen.labels, vocabulary)
    settings: dict[str, object] = {"method": method, "words": [word.label for word in own_words], "unit": unit}
    namer: Namer = partial(name_by_search, vocabulary=vocabulary, family=family)
    if method == "pez":
        pez = pez or PezSettings()
        pez = replace(pez, templates=pez_clues.TEMPLATES) if pez.templates == PezSettings().templates else pez
        namer = pez_clues.PezNamer(dataset.classes, vocabulary, family, finder, pez, generator, progress)
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates)}
    confusions = diagnose(seen, vocabulary, family, namer, generator)
    biased = [confusion for confusion in confusions if confusion.clues]
    own_divides = [divide_by(confusion.clues[0], confusion) for confusion in biased]
    divides = distinct_divides(own_divides, seen.embeddings)

    outcomes, mended_file = {"model": methods.Outcome(predictions)}, None
    if isinstance(original, ZeroShot):
        prompted = methods.prompter(dataset.classes, judge, judged, progress)
        outcomes = {"zero_shot": methods.Outcome(predictions)} | methods.told_baselines(dataset, keywords, prompted)
        if biased:
            outcomes["discod_prompt"] = methods.concept_prompt(biased, divides, sample, validation, prompted)
    if biased and original:
        kinds = methods.class_kinds(dataset, vocabulary.embeddings[family.kinds], finder, progress)
        learned, mended = methods.learned(biased[0], divides, kinds, sample, validation, generator)
        outcomes |= learned
        mended_file = to_bytes(Classifier(dataset.classes, finder.record, original, mended))
    else:
        outcomes["probe"] = methods.Outcome(probe(sample[validation], sample.embeddings))

    notes = [*dataset.notes, *input_notes(sample[splits != TRAIN], dataset.classes), *split_notes]
    notes += confusion_notes(confusions, dataset.classes)
    if biased and not original:
        notes.append("Mending needs the model's scores, and the table has only its predictions.")
    found = found_groups(divides, sample.embeddings)
    given = dataset.groups if dataset.groups and any(dataset.groups[row] for row in test) else None
    results = score_methods(
        {name: outcome.predictions[test] for name, outcome in outcomes.items()},
        sample.labels[test],
        np.array(given or found)[test].tolist(),
        sample.units[test],
        dataset.classes,
        np.random.default_rng(seed),
    )
    return Audit(
        name=dataset.name,
        verdict=verdict_of(confusions, bool(sample.wrong[splits != TRAIN].any())),
        classes=dataset.classes,
        biases=[
            describe_bias(confusion, divide, sample, splits == TEST, dataset.classes)
            for confusion, divide in zip(biased, own_divides, strict=True)
        ],
        methods={name: replace(score, variant=outcomes[name].variant) for name, score in results.items()},
        scored_by="given_groups" if given else "found_groups" if divides else "classes",
        notes=notes,
        images=_records(dataset, hashes, splits.tolist(), found, sample, outcomes.get("discod")),
        skipped=embedded.skipped,
        model=finder.record,
        classifier=original.model if isinstance(original, ZeroShot) else None,
        settings=settings | {"only_words": only_words},
        seed=int(seed),
        _mended=mended_file,
    )


def _listed(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(entry) for entry in given]


def _images(dataset: Dataset) -> FoundSet:
    return FoundSet(dataset.name, dataset.name, list(dataset.paths))


def _ready(dataset: Dataset, columns: Columns, skip_train: bool, zero_shot: bool, keywords: list[str]) -> Dataset:
    """The rows and columns to audit, checked before any model loads."""
    if zero_shot and (columns.prediction or columns.scores):
        raise DiscodError("Audit either a zero-shot model (--classifier) or your own model's columns, not both.")
    if zero_shot:
        dataset = replace(dataset, predictions=None, scores=None)
    if dataset.predictions is None and dataset.scores is None:
        if not dataset.has_named_classes:
            raise DiscodError(
                f"A zero-shot model needs names for the classes {', '.join(dataset.classes[:20])}: "
                "give them with --class, or name your model's column with --prediction-column."
            )
    elif keywords:
        raise DiscodError("Keywords go into a zero-shot model's prompts, and this table has your own model's answers.")
    if skip_train and dataset.splits and VALIDATION in dataset.splits:
        dataset = dataset.where([split != TRAIN for split in dataset.splits])
    require_units_apart(dataset)
    require_readable(_images(dataset))
    return dataset


def _classify(
    dataset: Dataset, judge: "PretrainedEncoder", embeddings: Array, progress: Progress
) -> tuple[ZeroShot | OwnScores | None, Array, Indices]:
    """The classifier under audit, its scores and its predictions, with -1 where it has none."""
    if dataset.scores is not None:
        own = OwnScores.like(dataset.score_columns, dataset.scores)
        scores = own.logits(dataset.scores)
        best = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
        return own, scores, best if dataset.predictions is None else dataset.predictions
    if dataset.predictions is not None:
        return None, np.zeros((len(embeddings), 0)), dataset.predictions
    vectors = prompts.class_vectors(dataset.classes, judge, progress)
    scores = embeddings @ vectors.T
    return ZeroShot(judge.record, vectors), scores, scores.argmax(1)


def _records(
    dataset: Dataset,
    hashes: list[str],
    splits: list[str],
    found: list[str],
    sample: Sample,
    mended: methods.Outcome | None,
) -> list[AuditedImage]:
    names = [*dataset.classes, None]  # so -1 has no name
    unanswered = np.isnan(sample.scores).any(1)
    answers = np.where(unanswered, -1, mended.predictions) if mended else np.full(len(hashes), -1)
    rows = zip(dataset.paths, hashes, sample.labels, splits, found, sample.predictions, answers, strict=True)
    return [
        AuditedImage(str(path), sha256, dataset.classes[label], split, group, names[before], names[after])
        for path, sha256, label, split, group, before, after in rows
    ]
