"""`audit`: from labelled files to an `Audit`."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.api.audit_record import assemble_audit
from discod.bias.auditor import Auditor, Wording
from discod.bias.pez_clues import with_audit_templates
from discod.bias.splits import require_units_apart, split_data
from discod.errors import DiscodError
from discod.inputs.dataset import TRAIN, VALIDATION, Columns, Dataset
from discod.inputs.decode import require_readable
from discod.inputs.layouts import LayoutOptions, read_dataset
from discod.progress import Progress, silent
from discod.records.audit import Audit
from discod.settings import DEFAULT_MODEL, PezSettings, Stage1Options, Where, as_list, conditions, is_paper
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
    stage1 = Stage1Options(method, None if is_papers and method != "pez" else pez, seed)
    wording = Wording(users_words(words, only_words), only_words, as_list(keywords))
    scores = tuple(as_list(score_columns))
    columns = Columns(path_column, label_column, split_column, group_column, unit, prediction_column, scores)
    layout = LayoutOptions(
        as_list(classes), as_list(group_names), columns, Path(image_folder) if image_folder else None, conditions(where)
    )
    dataset = _load(data, layout, wording, skip_train or is_papers, is_zero_shot=classifier is not None or is_papers)
    if is_papers and len(dataset.classes) != 2:
        raise DiscodError(f"The paper's experiment has two classes, not {len(dataset.classes)}.")

    from discod.encoders.pretrained import open_encoder

    finder, zero_shot = (open_encoder(name, device, precision) for name in (encoder, classifier or encoder))
    generator = np.random.default_rng(seed)
    auditor = Auditor(finder, zero_shot, wording, stage1, generator, progress or silent)
    audited = auditor.embed_and_classify(dataset, crop and not is_papers)
    split = split_data(audited, generator)
    diagnosis = auditor.diagnose(audited, split.searched)
    audited = auditor.with_crops(audited, diagnosis)
    mitigation = auditor.mitigate(audited, split, diagnosis)
    if is_papers:
        mitigation.outcomes["paper"] = auditor.as_in_the_paper(audited, split, with_audit_templates(pez))
    doubts = auditor.doubts(audited, np.arange(len(audited.hashes)))
    settings = _settings(stage1, wording, columns, pez if is_papers else stage1.pez, preset, crop)
    return assemble_audit(audited, split, diagnosis, mitigation, doubts, finder.record, settings, seed)


def _load(data: Any, layout: LayoutOptions, wording: Wording, skip_train: bool, is_zero_shot: bool) -> Dataset:
    """The rows and columns to audit, checked before any model loads."""
    dataset = read_dataset(data, layout)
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
                "give them with --class, or name your model's column with --prediction-column."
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
