"""Assemble what an audit found into its record."""

from dataclasses import replace
from typing import Any

import numpy as np

from discod.bias.classified import Audited
from discod.bias.diagnosis import Diagnosis
from discod.bias.findings import confusion_notes, describe_bias, input_notes, verdict_of
from discod.bias.groups import found_groups
from discod.bias.methods import Mitigation, Outcome
from discod.bias.original import ZeroShot
from discod.bias.scoring import score_methods
from discod.bias.splits import DataSplit
from discod.inputs.dataset import TEST, TRAIN
from discod.inputs.decode import path_of
from discod.records.audit import Audit, AuditedImage, MethodScore
from discod.records.comparison import Model
from discod.store.classifier import Classifier, to_bytes


def assemble_audit(
    audited: Audited,
    split: DataSplit,
    diagnosis: Diagnosis,
    mitigation: Mitigation,
    encoder: Model,
    settings: dict[str, Any],
    seed: int,
) -> Audit:
    dataset, images, original = audited.dataset, audited.images, audited.original
    found = found_groups(diagnosis.splits, images.embeddings)
    is_test = split.names == TEST
    given = dataset.groups if dataset.groups and any(np.array(dataset.groups)[is_test]) else None
    classifier_file = None
    if original and mitigation.ensemble:
        classifier_file = to_bytes(Classifier(dataset.classes, encoder, original, mitigation.ensemble))
    return Audit(
        name=dataset.name,
        verdict=verdict_of(diagnosis.confusions, bool(images.wrong[split.names != TRAIN].any())),
        classes=dataset.classes,
        biases=[describe_bias(*bias, images, is_test, dataset.classes) for bias in diagnosis.biases],
        methods=_scores(audited, split, mitigation.outcomes, given or found, seed),
        scored_by="given_groups" if given else "found_groups" if diagnosis.splits else "classes",
        notes=_notes(audited, split, diagnosis),
        images=_records(audited, split, found, mitigation.outcomes.get("discod")),
        skipped=audited.skipped,
        model=encoder,
        classifier=original.model if isinstance(original, ZeroShot) else None,
        settings=settings,
        seed=int(seed),
        _classifier_file=classifier_file,
        _in_memory={key: held for key, held in zip(audited.hashes, dataset.paths, strict=True) if not path_of(held)},
    )


def _scores(
    audited: Audited, split: DataSplit, outcomes: dict[str, Outcome], groups: list[str], seed: int
) -> dict[str, MethodScore]:
    is_test = split.names == TEST
    scores = score_methods(
        {name: outcome.predictions[is_test] for name, outcome in outcomes.items()},
        audited.images.labels[is_test],
        np.array(groups)[is_test].tolist(),
        audited.images.units[is_test],
        audited.dataset.classes,
        np.random.default_rng(seed),
    )
    return {name: replace(score, variant=outcomes[name].variant) for name, score in scores.items()}


def _notes(audited: Audited, split: DataSplit, diagnosis: Diagnosis) -> list[str]:
    classes = audited.dataset.classes
    notes = [*audited.dataset.notes, *input_notes(audited.images[split.names != TRAIN], classes), *split.notes]
    notes += confusion_notes(diagnosis.confusions, classes)
    if diagnosis.biases and audited.original is None:
        notes.append("Mitigation needs the model's scores, and the table has only its predictions.")
    return notes


def _records(audited: Audited, split: DataSplit, found: list[str], mitigated: Outcome | None) -> list[AuditedImage]:
    dataset, images = audited.dataset, audited.images
    names = [*dataset.classes, None]  # so that -1, which is no answer, has no name
    unanswered = np.isnan(images.scores).any(1)
    answers = np.where(unanswered, -1, mitigated.predictions) if mitigated else np.full(len(found), -1)
    rows = range(len(found)) if dataset.rows is None else dataset.rows
    paths = [path_of(source) or f"row {row}" for source, row in zip(dataset.paths, rows, strict=True)]
    columns = paths, audited.hashes, images.labels, split.names.tolist(), found, images.predictions, answers
    return [
        AuditedImage(path, sha256, dataset.classes[label], split_name, group, names[before], names[after])
        for path, sha256, label, split_name, group, before, after in zip(*columns, strict=True)
    ]
