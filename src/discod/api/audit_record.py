"""Assemble what an audit found into its record."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from discod.arrays import Mask
from discod.bias import notes as audit_notes
from discod.bias.auditor import Auditor
from discod.bias.causes import causes_of, show_both
from discod.bias.choice import ORIGINAL
from discod.bias.classified import Audited, Classified
from discod.bias.classifier_file import Classifier, to_bytes
from discod.bias.diagnosis import MIN_MISTAKES, Diagnosis
from discod.bias.diagnosis import Cause as FoundCause
from discod.bias.groups import cells_of, found_groups
from discod.bias.harm import MAX_COST
from discod.bias.methods import MethodAnswers, Mitigation
from discod.bias.mitigation import equal_weights
from discod.bias.original import ZeroShot
from discod.bias.scoring import MethodScore, rounded, score_methods
from discod.bias.splits import DataSplit
from discod.curation.wrong_labels import LabelNoise
from discod.inputs.images.decode import path_of
from discod.inputs.splits import TEST, TRAIN, VALIDATION
from discod.naming.calibration import calibration_for
from discod.results.audit.record import AuditedImage, AuditVerdict, Bias, Cause, Fix, Rate, excess_of
from discod.results.audit.result import Audit
from discod.results.finding import Shortcut, Suspect, group_label
from discod.results.folder import CLASSIFIER
from discod.settings import LIKELY
from discod.stats.intervals import Share

_EXAMPLES = 6
_WORTH_A_LOOK = 0.2  # the probability that a label is wrong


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
    sides = np.array([group.members for group in diagnosis.groups], bool).reshape(-1, len(images.labels)).T
    found = found_groups(diagnosis.splits, sides)
    is_test, is_judged = split.names == TEST, split.names != TRAIN
    given = dataset.groups.tolist() if dataset.groups is not None and any(dataset.groups[is_test]) else None
    methods = _scores(audited, split, mitigation.outcomes, given or found)
    mitigation, attachments = _unless_harmful(mitigation, methods), {}
    if mitigation.ensemble:
        attachments[CLASSIFIER] = to_bytes(
            Classifier(dataset.classes, encoder, original, mitigation.ensemble, audited.subject)
        )

    noise = auditor.label_noise(audited, np.arange(len(found)))
    probabilities = noise.probability * (not unable)  # one model alone is not enough against a label
    is_trusted = is_judged & (probabilities < LIKELY)
    paths = dataset.names()
    biases = [
        (bias, describe_bias(bias, images, is_test, is_trusted, dataset.answers, paths)) for bias in diagnosis.biases
    ]
    # A group of images with no word says only "these were mistakes", unless it holds on other images too.
    biases = [(found, bias) for found, bias in biases if found.slice.word or bias.is_confirmed]
    overlaps = show_both(audited, np.flatnonzero(is_judged & (not unable)), auditor.namer)
    explaining = [found for found, bias in biases if bias.explains_mistakes]
    causes = causes_of(images.wrong & is_judged, images.labels, overlaps, explaining, probabilities >= LIKELY)
    records, counts = _records(audited, split, found, mitigation.outcomes.get("discod"), causes, sides), Counter(causes)
    notes = [*_notes(audited, split, diagnosis), *audit_notes.small_group_notes(next(iter(methods.values())))]
    return Audit(
        name=dataset.name,
        verdict=verdict_of(bool(biases), causes),
        classes=dataset.classes,
        biases=sorted((bias for _, bias in biases), key=lambda bias: not bias.is_borne_out),
        methods=methods,
        scored_by="given_groups" if given else "found_groups" if diagnosis.splits else "classes",
        notes=notes + calibration_for(encoder)[1],
        images=records,
        suspects=_suspects(records, replace(noise, probability=probabilities), dataset.classes),
        mistakes={cause: counts[cause] for cause in get_args(Cause)},
        fix=_fix(mitigation),
        shortcuts=[Shortcut.of(one, dataset.classes) for one in diagnosis.shortcuts],
        cannot_tell=unable,
        skipped=audited.embedded.skipped,
        model=encoder,
        classifier=original.model if isinstance(original, ZeroShot) else None,
        settings=settings,
        seed=int(auditor.stage1.seed),
        left_out=dataset.left_out,
        _attachments=attachments,
        _held={key: held for key, held in zip(audited.hashes, dataset.images, strict=True) if not path_of(held)},
    )


def describe_bias(
    found: FoundCause, images: Classified, is_test: Mask, is_trusted: Mask, answers: Sequence[str], paths: Sequence[str]
) -> Bias:
    """`is_trusted` marks the validation and test images whose labels are not in doubt."""
    in_class, mark, has = images.labels == found.truth, found.slice, found.slice.members
    is_marked = in_class & has & images.wrong & (images.predictions >= 0)
    taken_for = int(np.bincount(images.predictions[is_marked]).argmax())
    with_it, without_it = (_rate(images[in_class & is_test & side], taken_for) for side in (has, ~has))
    best_first = np.argsort(-(has * 1.0 if mark.probabilities is None else mark.probabilities), kind="stable")

    def predicted(answer: int, side: Mask) -> list[int]:
        return best_first[(in_class & is_trusted & side & (images.predictions == answer))[best_first]].tolist()

    return Bias(
        label=mark.label or group_label(int(np.sum(in_class & has))),
        class_name=answers[found.truth],
        taken_for=answers[taken_for],
        word=mark.word,
        kind=mark.kind,
        absent=mark.is_negated,
        also=list(mark.also),
        p_value=found.p_value,
        with_it=with_it,
        without_it=without_it,
        share=with_it.error_rate or 0,
        other_share=without_it.error_rate,
        files=[paths[row] for row in predicted(taken_for, has)],
        examples=predicted(taken_for, has)[:_EXAMPLES],
        counterexamples=predicted(found.truth, ~has)[::-1][:_EXAMPLES],
        confidence=1.0 if mark.confidence is None else mark.confidence,
        excess=excess_of(with_it, without_it),
        counted_on="test",
        is_held_out=found.is_held_out,
    )


def _rate(images: Classified, taken_for: int) -> Rate:
    if not len(images.labels):
        return Rate(0, None, 0, 0, [0.0, 1.0])
    share, confused = Share.of(images.wrong, images.units), int(np.sum(images.predictions == taken_for))
    return Rate(len(images.labels), round(share.value, 4), int(images.wrong.sum()), confused, rounded(share.interval()))


def verdict_of(has_biases: bool, causes: Sequence[Cause | None]) -> AuditVerdict:
    if has_biases:
        return "biased"
    if len(causes) - causes.count(None) >= MIN_MISTAKES:
        return "no_pattern"
    return "too_few_mistakes" if any(causes) else "no_mistakes"


def _unless_harmful(mitigation: Mitigation, methods: dict[str, MethodScore]) -> Mitigation:
    """Return the mitigation without its classifier, if that does worse on the test split. Its row stays."""
    before, after, choice = next(iter(methods.values())), methods.get("discod"), mitigation.choice
    if after is None or choice is None or choice.best == ORIGINAL:
        return mitigation
    if after.worst >= before.worst and after.intervals["average"][1] >= before.average - MAX_COST:
        return mitigation
    return replace(mitigation, ensemble=None, choice=replace(choice, best=ORIGINAL, objection="harms_on_test"))


def _suspects(records: list[AuditedImage], noise: LabelNoise, classes: list[str]) -> list[Suspect]:
    """The images that seem to show another class than their label, if that is worth a look."""
    likeliest = sorted(range(len(records)), key=lambda n: (-noise.probability[n], noise.support[n], records[n].sha256))
    return [
        Suspect(records[n].path, records[n].class_name, suggested, round(float(noise.probability[n]), 4), n)
        for n in likeliest
        if (suggested := classes[noise.suggested[n]]) != records[n].class_name and noise.probability[n] >= _WORTH_A_LOOK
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
    notes = [
        *audited.dataset.notes,
        *audit_notes.input_notes(audited.images[split.names != TRAIN], classes),
        *split.notes,
    ]
    return [*notes, *audit_notes.class_notes(diagnosis, audited.images[split.rows(VALIDATION)], classes)]


def _records(
    audited: Audited,
    split: DataSplit,
    found: list[str],
    mitigated: MethodAnswers | None,
    causes: list[Cause | None],
    sides: Mask,
) -> list[AuditedImage]:
    dataset, images = audited.dataset, audited.images
    names = [*dataset.answers, None]  # so that -1, which is no answer, has no name
    answers = mitigated.predictions if mitigated else np.full(len(found), -1)
    paths, cells, weights = dataset.names(), dataset.own_cells(), np.ones(len(found))
    for rows in (dataset.split_names == name for name in set(dataset.split_names)):
        weights[rows] = equal_weights(cells_of(images.labels[rows], sides[rows]))
    return [
        AuditedImage(
            path=paths[row],
            sha256=audited.hashes[row],
            columns=cells[row],
            class_name=dataset.classes[images.labels[row]],
            split=str(split.names[row]),
            found_group=found[row],
            prediction=names[images.predictions[row]],
            mended_prediction=names[answers[row]],
            cause=causes[row],
            weight=round(float(weights[row]), 4),
        )
        for row in range(len(paths))
    ]
