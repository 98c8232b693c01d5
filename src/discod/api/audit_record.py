"""Assemble what an audit found into its record."""

from collections import Counter
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from discod.bias import findings
from discod.bias.auditor import Auditor
from discod.bias.causes import causes_of, show_both
from discod.bias.choice import ORIGINAL
from discod.bias.classified import Audited
from discod.bias.diagnosis import Diagnosis
from discod.bias.groups import found_groups
from discod.bias.methods import MethodAnswers, Mitigation
from discod.bias.original import ZeroShot
from discod.bias.scoring import rounded, score_methods
from discod.bias.splits import DataSplit
from discod.curation.shortcuts import Tie
from discod.curation.wrong_labels import LabelNoise
from discod.inputs.dataset import TEST, TRAIN, VALIDATION
from discod.inputs.images.decode import path_of
from discod.naming.calibration import calibration_for
from discod.records.audit import Audit, AuditedImage, Cause, Fix, MethodScore, Shortcut, Suspect
from discod.records.comparison import LIKELY
from discod.store.classifier import Classifier, to_bytes

_WORTH_A_LOOK = 0.2  # the chance that a label is wrong


def assemble_audit(
    auditor: Auditor,
    audited: Audited,
    split: DataSplit,
    diagnosis: Diagnosis,
    mitigation: Mitigation,
    unable: dict[str, float],
    settings: dict[str, Any],
) -> Audit:
    dataset, images, original, encoder = audited.dataset, audited.images, audited.original, auditor.encoder.record
    found = found_groups(diagnosis.splits, images.embeddings)
    is_test, is_judged = split.names == TEST, split.names != TRAIN
    given = dataset.groups if dataset.groups and any(np.array(dataset.groups)[is_test]) else None
    classifier_file = None
    if mitigation.ensemble:
        classifier_file = to_bytes(Classifier(dataset.classes, encoder, original, mitigation.ensemble, audited.subject))

    noise = auditor.label_noise(audited, np.arange(len(found)))
    chances = noise.chance * (not unable)  # one model alone is not enough against a label
    is_trusted = is_judged & (chances < LIKELY)
    biases = [
        (bias, findings.describe_bias(bias, images, is_test, is_trusted, dataset.answers)) for bias in diagnosis.biases
    ]
    overlaps = show_both(audited, np.flatnonzero(is_judged & (not unable)), auditor.namer)
    causes = causes_of(images.wrong & is_judged, images.labels, overlaps, biases, chances >= LIKELY)
    records, counts = _records(audited, split, found, mitigation.outcomes.get("discod"), causes), Counter(causes)
    methods = _scores(audited, split, mitigation.outcomes, given or found)
    notes = [*_notes(audited, split, diagnosis), *findings.small_group_notes(next(iter(methods.values())))]
    return Audit(
        name=dataset.name,
        verdict=findings.verdict_of(bool(biases), causes),
        classes=dataset.classes,
        biases=sorted((bias for _, bias in biases), key=lambda bias: not bias.is_confirmed),
        methods=methods,
        scored_by="given_groups" if given else "found_groups" if diagnosis.splits else "classes",
        notes=notes + calibration_for(encoder)[1],
        images=records,
        suspects=_suspects(records, replace(noise, chance=chances), dataset.classes),
        mistakes={cause: counts[cause] for cause in get_args(Cause)},
        fix=_fix(mitigation),
        shortcuts=[_shortcut(tie, dataset.classes) for tie in diagnosis.shortcuts],
        cannot_tell=unable,
        skipped=audited.skipped,
        model=encoder,
        classifier=original.model if isinstance(original, ZeroShot) else None,
        settings=settings,
        seed=int(auditor.stage1.seed),
        _classifier_file=classifier_file,
        _in_memory={key: held for key, held in zip(audited.hashes, dataset.paths, strict=True) if not path_of(held)},
    )


def _shortcut(tie: Tie, classes: list[str]) -> Shortcut:
    figures = rounded([tie.share, tie.other_share, tie.p_value, tie.mark.confidence])
    return Shortcut(tie.mark.label, classes[tie.label], tie.mark.kind, *figures)


def _suspects(records: list[AuditedImage], noise: LabelNoise, classes: list[str]) -> list[Suspect]:
    """The images that seem to show another class than their label, if that is worth a look."""
    likeliest = sorted(range(len(records)), key=lambda n: (-noise.chance[n], noise.support[n], records[n].sha256))
    return [
        Suspect(records[n].path, records[n].class_name, suggested, round(float(noise.chance[n]), 4), n)
        for n in likeliest
        if (suggested := classes[noise.suggested[n]]) != records[n].class_name and noise.chance[n] >= _WORTH_A_LOOK
    ]


def _fix(mitigation: Mitigation) -> Fix | None:
    if (choice := mitigation.choice) is None:
        return None
    figures = {name: round(worst, 4) for name, worst in choice.worst.items()}
    return Fix(None if choice.best == ORIGINAL else choice.best, figures, choice.objection)


def _scores(
    audited: Audited, split: DataSplit, outcomes: dict[str, MethodAnswers], groups: list[str]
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
    return [*notes, *findings.class_notes(diagnosis, audited.images[split.rows(VALIDATION)], classes)]


def _records(
    audited: Audited, split: DataSplit, found: list[str], mitigated: MethodAnswers | None, causes: list[Cause | None]
) -> list[AuditedImage]:
    dataset, images = audited.dataset, audited.images
    names = [*dataset.answers, None]  # so that -1, which is no answer, has no name
    answers = mitigated.predictions if mitigated else np.full(len(found), -1)
    rows = range(len(found)) if dataset.rows is None else dataset.rows
    paths = [path_of(source) or f"row {row}" for source, row in zip(dataset.paths, rows, strict=True)]
    columns = paths, audited.hashes, images.labels, split.names.tolist(), found, images.predictions, answers, causes
    return [
        AuditedImage(path, sha256, dataset.classes[label], split_name, group, names[before], names[after], cause)
        for path, sha256, label, split_name, group, before, after, cause in zip(*columns, strict=True)
    ]
