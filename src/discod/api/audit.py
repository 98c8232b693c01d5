"""`audit`: from labelled files to an `Audit`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from discod import options
from discod.api.audit_record import assemble_audit
from discod.api.detector_audit import audit_detector
from discod.bias.auditor import Auditor, Wording
from discod.bias.causes import unable_to_tell
from discod.bias.paper import with_audit_templates
from discod.bias.splits import require_units_apart, split_data
from discod.errors import DiscodError
from discod.inputs.detections import read_detections
from discod.inputs.predictions import AuditColumns, AuditTable, read_for_audit
from discod.inputs.splits import TEST, TRAIN, VALIDATION
from discod.inputs.table import LeftOut
from discod.options import Flag, Location
from discod.progress import Progress, silent
from discod.results.audit.result import Audit
from discod.settings import (
    DEFAULT_MODEL,
    MIN_SCORE,
    PAPER_PEZ,
    DataOptions,
    PezSettings,
    Stage1Options,
    as_list,
    is_paper,
)
from discod.vocabulary.word_lists import users_words


def audit(
    data: Any,
    *,
    classes: options.Classes = (),
    where: options.Where = (),
    path_column: options.PathColumn = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    group_column: Annotated[str | None, Flag("Known groups, only to score by.", "COLUMN")] = None,
    prediction_column: Annotated[str | None, Flag("Your model's predicted class.", "COLUMN")] = None,
    score_columns: Annotated[
        str | Sequence[str],
        Flag(
            "Your model's score: for each class, or the second of two.",
            "COLUMN",
            names=("--score-column",),
            repeats=True,
        ),
    ] = (),
    unit: options.Unit = None,
    image_folder: options.ImageFolder = None,
    detections: Annotated[
        Location | None, Flag("A detector's COCO results; the data is then the true boxes.", "FILE")
    ] = None,
    min_score: Annotated[float, Flag("The score from which a detection counts.")] = MIN_SCORE,
    skip_train: Annotated[bool, Flag("Do not embed the training split.")] = False,
    crop: Annotated[bool, Flag("For a bias in the background, embed the images again, cropped.")] = True,
    preset: options.Preset = "default",
    group_names: Annotated[
        Sequence[str],
        Flag("A known group, for the baseline group_prompt.", "[VALUE=]NAME", names=("--group-name",), repeats=True),
    ] = (),
    keywords: Annotated[
        str | Sequence[str], Flag("For the baseline keywords.", "WORD", names=("--keyword",), repeats=True)
    ] = (),
    words: options.Words = None,
    only_words: options.OnlyWords = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    classifier: Annotated[Location | None, Flag("The zero-shot model to audit, if not the encoder.", "MODEL")] = None,
    method: options.Method = "search",
    pez: PezSettings | None = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    progress: Progress | None = None,
) -> Audit:
    """Return the wrong labels and the biases behind a classifier's mistakes, with the best fix.

    Args:
        data: A table, a folder for each class, or a dict of images by class. docs/inputs.md lists the forms.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    is_papers = is_paper(preset)
    pez = pez or PAPER_PEZ if is_papers else pez
    stage1 = Stage1Options(method, None if is_papers and method != "pez" else pez, seed)
    wording = Wording(users_words(words, only_words), only_words, as_list(keywords))
    reading = DataOptions(where, unit, path_column, image_folder, as_list(classes), label_column, split_column)
    columns = AuditColumns(group_column, prediction_column, as_list(score_columns), as_list(group_names))
    settings = _settings(stage1, wording, unit, pez if is_papers else stage1.pez, preset, crop)

    def open_auditor() -> Auditor:
        from discod.encoders.pretrained import open_encoder

        finder, zero_shot = (open_encoder(name, device, precision) for name in (encoder, classifier or encoder))
        return Auditor(finder, zero_shot, wording, stage1, np.random.default_rng(seed), progress or silent)

    if detections is not None:
        has_others = (
            reading.named_columns or classes or columns != AuditColumns(None, None, [], []) or classifier or keywords
        )
        if has_others or is_papers or method == "pez" or not isinstance(data, str | os.PathLike):
            raise DiscodError("--detections goes with COCO's file of true boxes, and no option for classes or tables.")
        truth, results = Path(data).expanduser(), Path(detections).expanduser()
        boxes = read_detections(truth, results, reading.root, min_score)
        result = audit_detector(truth.name, boxes, open_auditor(), settings | {"min_score": min_score})
        return replace(result, _inputs=(truth, results, words))
    dataset = _load(
        data, reading, columns, wording, skip_train or is_papers, is_zero_shot=classifier is not None or is_papers
    )
    if is_papers and len(dataset.classes) != 2:
        raise DiscodError(f"The paper's experiment has two classes, not {len(dataset.classes)}.")
    result = _audit_classifier(dataset, open_auditor(), crop and not is_papers, is_papers, pez, settings)
    return replace(result, _inputs=(*dataset.inputs, words))


def _audit_classifier(
    dataset: AuditTable,
    auditor: Auditor,
    crop: bool,
    is_papers: bool,
    pez: PezSettings | None,
    settings: dict[str, Any],
) -> Audit:
    audited = auditor.embed_and_classify(dataset, crop)
    strata = 2 * audited.images.labels + audited.images.wrong  # each half gets half of a class's mistakes
    # The halves follow from the images' content, so that no seed decides what is found.
    split = split_data(audited.dataset.splits, audited.hashes, strata, audited.images.units, np.random.default_rng(0))
    validation, diagnoser = split.rows(VALIDATION), auditor.diagnoser(audited, split)
    # The user's own test split is only reported.
    searched = split.rows(VALIDATION, TEST) if split.is_made else validation
    noise = auditor.label_noise(audited, searched)
    trusted = searched[~noise.is_wrong]
    diagnosis = diagnoser.diagnose(trusted, np.union1d(split.rows(TRAIN), searched), split.names == TEST)
    if "classifier" in (unable := unable_to_tell(audited.images, searched, diagnosis, noise)):
        # Its mistakes say nothing. The shortcuts owe nothing to it, and a fix would learn them.
        diagnosis = diagnoser.with_groups(replace(diagnosis, biases=[], hard_kinds={}), trusted)
    diagnosis = auditor.in_tokens(diagnosis, diagnoser, trusted)
    audited = auditor.with_crops(audited, diagnosis)
    mitigation = auditor.mitigate(audited, split, diagnosis, diagnoser, runs_all=is_papers)
    if is_papers:
        mitigation.outcomes["paper"] = auditor.as_in_the_paper(audited, split, pez)
    return assemble_audit(auditor, audited, split, diagnosis, mitigation, unable, settings)


def _load(
    data: Any, reading: DataOptions, columns: AuditColumns, wording: Wording, skip_train: bool, is_zero_shot: bool
) -> AuditTable:
    """The rows and columns to audit, checked before any model loads."""
    dataset = read_for_audit(data, reading, columns)
    if is_zero_shot:
        if columns.prediction or columns.scores:
            raise DiscodError(
                "Audit either a zero-shot model (--classifier, --preset paper) or your model's columns, not both."
            )
        dataset = replace(dataset, predictions=None, scores=None)
    if dataset.predictions is None and dataset.scores is None:
        if not dataset.has_named_classes:
            raise DiscodError(
                f"A zero-shot model needs names for the classes {', '.join(dataset.classes[:20])}: "
                "give them with --class VALUE=NAME, or name your model's column with --prediction-column."
            )
    elif wording.keywords:
        raise DiscodError("Keywords go into a zero-shot model's prompts, and this table has your model's answers.")
    is_skipped = dataset.split_names == TRAIN
    if skip_train and VALIDATION in dataset.split_names and is_skipped.any():
        skipped = LeftOut("Training images, which were not asked for", int(is_skipped.sum()))
        dataset = replace(dataset.select(~is_skipped), left_out=[*dataset.left_out, skipped])
    require_units_apart(dataset)
    dataset.require_readable()
    return dataset


def _settings(
    stage1: Stage1Options, wording: Wording, unit: str | None, pez: PezSettings | None, preset: str, crop: bool
) -> dict[str, object]:
    settings: dict[str, object] = {
        "method": stage1.method,
        "words": [word.label for word in wording.words],
        "unit": unit,
        "only_words": wording.only_words,
        "preset": preset,
        "crop": crop and not is_paper(preset),
    }
    if stage1.method == "pez" or is_paper(preset):
        pez = with_audit_templates(pez)
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates)}
    return settings
