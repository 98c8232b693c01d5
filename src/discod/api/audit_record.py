"""Assemble what an audit found into its record."""

from collections import Counter
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from discod.bias import findings
from discod.bias.choice import ORIGINAL
from discod.bias.classified import Audited
from discod.bias.diagnosis import Diagnosis
from discod.bias.groups import found_groups
from discod.bias.methods import Mitigation, Outcome
from discod.bias.original import ZeroShot
from discod.bias.scoring import score_methods
from discod.bias.splits import DataSplit
from discod.bias.suspects import Doubts
from discod.inputs.dataset import TEST, TRAIN
from discod.inputs.decode import path_of
from discod.records.audit import Audit, AuditedImage, Cause, Fix, MethodScore, Suspect
from discod.records.comparison import Model
from discod.store.classifier import Classifier, to_bytes


def assemble_audit(
    audited: Audited,
    split: DataSplit,
    diagnosis: Diagnosis,
    mitigation: Mitigation,
    doubts: Doubts,
    encoder: Model,
    settings: dict[str, Any],
    seed: int,
) -> Audit:
    dataset, images, original = audited.dataset, audited.images, audited.original
    found = found_groups(diagnosis.splits, images.embeddings)
    is_test = split.names == TEST
    given = dataset.groups if dataset.groups and any(np.array(dataset.groups)[is_test]) else None
    classifier_file = None
    if mitigation.ensemble:
        classifier_file = to_bytes(Classifier(dataset.classes, encoder, original, mitigation.ensemble, audited.subject))
    causes = findings.causes_of_mistakes(images, split, diagnosis, doubts)
    records, counts = _records(audited, split, found, mitigation.outcomes.get("discod"), causes), Counter(causes)
    biases = [findings.describe_bias(bias, images, split, doubts, dataset.classes) for bias in diagnosis.biases]
    methods = _scores(audited, split, mitigation.outcomes, given or found)
    return Audit(
        name=dataset.name,
        verdict=findings.verdict_of(diagnosis, causes),
        classes=dataset.classes,
        biases=sorted(biases, key=lambda bias: not bias.is_confirmed),
        methods=methods,
        scored_by="given_groups" if given else "found_groups" if diagnosis.splits else "classes",
        notes=[*_notes(audited, split, diagnosis), *findings.small_group_notes(next(iter(methods.values())))],
        images=records,
        suspects=_suspects(records, doubts, dataset.classes),
        mistakes={cause: counts[cause] for cause in get_args(Cause)},
        fix=_fix(mitigation),
        skipped=audited.skipped,
        model=encoder,
        classifier=original.model if isinstance(original, ZeroShot) else None,
        settings=settings,
        seed=int(seed),
        _classifier_file=classifier_file,
        _in_memory={key: held for key, held in zip(audited.hashes, dataset.paths, strict=True) if not path_of(held)},
    )


def _suspects(records: list[AuditedImage], doubts: Doubts, classes: list[str]) -> list[Suspect]:
    """Every image that seems to show another class than its label."""
    likeliest = sorted(range(len(records)), key=lambda n: (-doubts.chance[n], doubts.support[n], records[n].sha256))
    return [
        Suspect(records[n].path, records[n].class_name, suggested, round(float(doubts.chance[n]), 4), n)
        for n in likeliest
        if (suggested := classes[doubts.suggested[n]]) != records[n].class_name
    ]


def _fix(mitigation: Mitigation) -> Fix | None:
    if (choice := mitigation.choice) is None:
        return None
    figures = {name: round(worst, 4) for name, worst in choice.worst.items()}
    return Fix(None if choice.best == ORIGINAL else choice.best, figures)


def _scores(
    audited: Audited, split: DataSplit, outcomes: dict[str, Outcome], groups: list[str]
) -> dict[str, MethodScore]:
    is_test = split.names == TEST
    scores = score_methods(
        {name: outcome.predictions[is_test] for name, outcome in outcomes.items()},
        audited.images.labels[is_test],
        np.array(groups)[is_test].tolist(),
        audited.images.units[is_test],
        audited.dataset.classes,
    )
    return {name: replace(score, variant=outcomes[name].variant) for name, score in scores.items()}


def _notes(audited: Audited, split: DataSplit, diagnosis: Diagnosis) -> list[str]:
    classes = audited.dataset.classes
    notes = [*audited.dataset.notes, *findings.input_notes(audited.images[split.names != TRAIN], classes), *split.notes]
    return [*notes, *findings.confusion_notes(diagnosis, classes)]


def _records(
    audited: Audited, split: DataSplit, found: list[str], mitigated: Outcome | None, causes: list[Cause | None]
) -> list[AuditedImage]:
    dataset, images = audited.dataset, audited.images
    names = [*dataset.classes, None]  # so that -1, which is no answer, has no name
    answers = mitigated.predictions if mitigated else np.full(len(found), -1)
    rows = range(len(found)) if dataset.rows is None else dataset.rows
    paths = [path_of(source) or f"row {row}" for source, row in zip(dataset.paths, rows, strict=True)]
    columns = paths, audited.hashes, images.labels, split.names.tolist(), found, images.predictions, answers, causes
    return [
        AuditedImage(path, sha256, dataset.classes[label], split_name, group, names[before], names[after], cause)
        for path, sha256, label, split_name, group, before, after, cause in zip(*columns, strict=True)
    ]
