"""From a diagnosis to what the user reads: biases with their counts, the verdict, and notes."""

from collections.abc import Iterator, Sequence

import numpy as np

from discod.arrays import Mask
from discod.bias.classified import Classified
from discod.bias.diagnosis import LEAST_MISTAKES, Diagnosis, Finding
from discod.bias.scoring import rounded
from discod.records.audit import AuditVerdict, Bias, Cause, MethodScore, Rate
from discod.stats.intervals import Share, interval_of_difference

_EXAMPLES = 6
_BELOW_CHANCE = 0.8  # as a share of chance accuracy
_DISAGREEMENT = 0.25  # a tuned threshold moves fewer predictions than this


def describe_bias(found: Finding, images: Classified, is_test: Mask, is_trusted: Mask, answers: Sequence[str]) -> Bias:
    """`is_trusted` marks the validation and test images whose labels are not in doubt."""
    in_class, mark = images.labels == found.truth, found.mark
    is_marked = in_class & found.has & images.wrong & (images.predictions >= 0)
    taken_for = int(np.bincount(images.predictions[is_marked]).argmax())
    with_it, without_it = (_rate(images[in_class & is_test & side], taken_for) for side in (found.has, ~found.has))
    best_first = np.argsort(-found.chances, kind="stable")

    def predicted(answer: int, side: Mask) -> list[int]:
        return best_first[(in_class & is_trusted & side & (images.predictions == answer))[best_first]].tolist()

    return Bias(
        label=mark.label,
        class_name=answers[found.truth],
        taken_for=answers[taken_for],
        word=mark.word,
        kind=mark.kind,
        absent=mark.absent,
        also=list(mark.also),
        p_value=round(found.p_value, 4),
        with_it=with_it,
        without_it=without_it,
        examples=predicted(taken_for, found.has)[:_EXAMPLES],
        counterexamples=predicted(found.truth, ~found.has)[::-1][:_EXAMPLES],
        confidence=round(mark.confidence, 4),
        excess=_excess(with_it, without_it),
        counted_on="test",
    )


def _rate(images: Classified, taken_for: int) -> Rate:
    if not len(images.labels):
        return Rate(0, None, 0, 0, [0.0, 1.0])
    share, confused = Share.of(images.wrong, images.units), int(np.sum(images.predictions == taken_for))
    return Rate(len(images.labels), round(share.value, 4), int(images.wrong.sum()), confused, rounded(share.interval()))


def _excess(first: Rate, second: Rate) -> list[float]:
    if first.error_rate is None or second.error_rate is None or not first.interval or not second.interval:
        return [-1.0, 1.0]
    return rounded(interval_of_difference(first.error_rate, first.interval, second.error_rate, second.interval))


def verdict_of(has_biases: bool, causes: Sequence[Cause | None]) -> AuditVerdict:
    if has_biases:
        return "biased"
    if len(causes) - causes.count(None) >= LEAST_MISTAKES:
        return "no_pattern"
    return "too_few_mistakes" if any(causes) else "no_mistakes"


def input_notes(images: Classified, classes: Sequence[str]) -> Iterator[str]:
    """Signs that the table does not mean what it was read to mean."""
    if lonely := [name for name, count in zip(classes, np.bincount(images.labels), strict=False) if count == 1]:
        yield f"Only one image is labelled {', '.join(map(repr, lonely[:20]))}: check the spelling."
    if images.wrong.mean() > 1 - _BELOW_CHANCE / len(classes):
        yield "The classifier does worse than chance: check that the classes are given in the order of their labels."
    is_other = (images.scores.argmax(1) != images.predictions) & (images.predictions < len(classes))
    if images.scores.any() and is_other.mean() > _DISAGREEMENT:
        yield "Many predictions are not the class with the highest score: check that each score is its class's."


def class_notes(diagnosis: Diagnosis, validation: Classified, classes: Sequence[str]) -> Iterator[str]:
    for label, name in enumerate(classes):
        wrong = validation.wrong[validation.labels == label]
        if kinds := diagnosis.hard_kinds.get(label):
            yield f"Many mistakes of {name} look like: {', '.join(kinds)}. A class, or a kind of one, is no bias."
        elif len(wrong) >= LEAST_MISTAKES and wrong.all():
            yield f"No validation image of {name} is right, so its mistakes have nothing to differ from."


def small_group_notes(score: MethodScore) -> Iterator[str]:
    if small := [group for group in score.groups if group.too_small]:
        names = [f"{group.class_name}{f' / {group.group}' * bool(group.group)} ({group.size})" for group in small]
        more = f" and {len(names) - 5} more" if names[5:] else ""
        yield f"These groups have too few unrelated test images to judge: {', '.join(names[:5])}{more}."
