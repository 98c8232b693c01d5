"""`audit`: from labelled files to an `Audit`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.api.audit_record import assemble_audit
from discod.api.detector_audit import audit_detector
from discod.bias.auditor import Auditor, Wording
from discod.bias.causes import unable_to_tell
from discod.bias.paper import with_audit_templates
from discod.bias.splits import require_units_apart, split_data
from discod.errors import DiscodError
from discod.inputs.dataset import TEST, TRAIN, VALIDATION, Columns, Dataset
from discod.inputs.detections import read_detections
from discod.inputs.images.decode import require_readable
from discod.inputs.layouts import LayoutOptions, read_dataset
from discod.progress import Progress, silent
from discod.records.audit import Audit
from discod.settings import (
    DEFAULT_MODEL,
    MIN_SCORE,
    PAPER_PEZ,
    PezSettings,
    Stage1Options,
    Where,
    as_list,
    conditions,
    is_paper,
)
from discod.vocabulary.word_lists import WordsInput, users_words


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
    detections: str | os.PathLike[str] | None = None,
    min_score: float = MIN_SCORE,
    skip_train: bool = False,
    crop: bool = True,
    preset: str = "default",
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
    """Find the wrong labels and the biases behind a classifier's mistakes, and hand over the best fix.

    Args:
        data: A table, a folder for each class, or a dict of images by class. docs/inputs.md lists the forms.
        classes: The classes, each as NAME or VALUE=NAME. Labels 0, 1, ... stand for them in this order.
        where: Use only the rows with these values, such as {"site": "north"}.
        path_column: Like the other `_column` options, needed only if the column has an unusual name.
        score_columns: Your model's scores: a column for each class, or one for the second of two.
        unit: A column whose related images, such as one patient's, stay on one side of every split and test.
        image_folder: Where the table's paths start from, if not the table's own folder.
        detections: A detector's results in COCO's format. `data` is then COCO's file of the true boxes.
        min_score: The score from which a detection counts.
        skip_train: Leave out the training split, which is embedded only to give its images their found groups.
        crop: If a bias lies in the background, embed each image again, cropped around its subject. It doubles the time.
        preset: "paper" also runs the paper's experiment, as the method `paper`, with the settings `pez`.
        group_names: Names for the group column's values, as NAME or VALUE=NAME, for the `group_prompt` baseline.
        keywords: Words for the `keywords` baseline.
        encoder: The model that finds and mitigates biases. It and the options after `classifier` are as in `compare`.
        classifier: The zero-shot model to audit, in place of any predictions in the table. The default is `encoder`.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    is_papers = is_paper(preset)
    pez = pez or PAPER_PEZ if is_papers else pez
    stage1 = Stage1Options(method, None if is_papers and method != "pez" else pez, seed)
    wording = Wording(users_words(words, only_words), only_words, as_list(keywords))
    scores = tuple(as_list(score_columns))
    columns = Columns(path_column, label_column, split_column, group_column, unit, prediction_column, scores)
    layout = LayoutOptions(
        as_list(classes), as_list(group_names), columns, Path(image_folder) if image_folder else None, conditions(where)
    )
    settings = _settings(stage1, wording, columns, pez if is_papers else stage1.pez, preset, crop)

    def open_auditor() -> Auditor:
        from discod.encoders.pretrained import open_encoder

        finder, zero_shot = (open_encoder(name, device, precision) for name in (encoder, classifier or encoder))
        return Auditor(finder, zero_shot, wording, stage1, np.random.default_rng(seed), progress or silent)

    if detections is not None:
        has_others = replace(layout, image_folder=None) != LayoutOptions([], []) or classifier or keywords
        if has_others or is_papers or method == "pez" or not isinstance(data, str | os.PathLike):
            raise DiscodError("--detections goes with COCO's file of true boxes, and no option for classes or tables.")
        truth, results = Path(data).expanduser(), Path(detections).expanduser()
        boxes = read_detections(truth, results, layout.image_folder, min_score)
        return audit_detector(truth.name, boxes, open_auditor(), settings | {"min_score": min_score})
    dataset = _load(data, layout, wording, skip_train or is_papers, is_zero_shot=classifier is not None or is_papers)
    if is_papers and len(dataset.classes) != 2:
        raise DiscodError(f"The paper's experiment has two classes, not {len(dataset.classes)}.")
    return _audit_classifier(dataset, open_auditor(), crop and not is_papers, is_papers, pez, settings)


def _audit_classifier(
    dataset: Dataset, auditor: Auditor, crop: bool, is_papers: bool, pez: PezSettings | None, settings: dict[str, Any]
) -> Audit:
    audited = auditor.embed_and_classify(dataset, crop)
    strata = 2 * audited.images.labels + audited.images.wrong  # each half gets half of a class's mistakes
    split = split_data(audited.dataset.splits, audited.hashes, strata, audited.images.units, auditor.generator)
    validation, diagnoser = split.rows(VALIDATION), auditor.diagnoser(audited, split)
    noise = auditor.label_noise(audited, validation)
    trusted = validation[~noise.is_wrong]
    spare = split.rows(TEST) if split.is_made else trusted[:0]  # the user's own test split is only reported
    diagnosis = auditor.diagnose(diagnoser, trusted, split.rows(TRAIN, VALIDATION), spare)
    if "classifier" in (unable := unable_to_tell(audited.images, validation, diagnosis, noise)):
        diagnosis = diagnoser.without_biases(diagnosis, trusted)
    diagnosis = auditor.in_tokens(diagnosis, diagnoser, trusted)
    audited = auditor.with_crops(audited, diagnosis)
    mitigation = auditor.mitigate(audited, split, diagnosis, diagnoser)
    if is_papers:
        mitigation.outcomes["paper"] = auditor.as_in_the_paper(audited, split, pez)
    return assemble_audit(auditor, audited, split, diagnosis, mitigation, unable, settings)


def _load(data: Any, layout: LayoutOptions, wording: Wording, skip_train: bool, is_zero_shot: bool) -> Dataset:
    """The rows and columns to audit, checked before any model loads."""
    dataset = read_dataset(data, layout).without_lone_splits().without_empty_classes()
    if is_zero_shot:
        if layout.columns.prediction or layout.columns.scores:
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
    if skip_train and dataset.splits and VALIDATION in dataset.splits:
        dataset = dataset.where([split != TRAIN for split in dataset.splits])
    require_units_apart(dataset)
    require_readable(dataset.files)
    return dataset


def _settings(
    stage1: Stage1Options, wording: Wording, columns: Columns, pez: PezSettings | None, preset: str, crop: bool
) -> dict[str, object]:
    settings: dict[str, object] = {
        "method": stage1.method,
        "words": [word.label for word in wording.words],
        "unit": columns.unit,
        "only_words": wording.only_words,
        "preset": preset,
        "crop": crop and not is_paper(preset),
    }
    if stage1.method == "pez" or is_paper(preset):
        pez = with_audit_templates(pez)
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates)}
    return settings
