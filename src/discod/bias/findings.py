"""From a diagnosis to what the user reads: biases with their evidence, the causes of mistakes, and notes."""

from collections.abc import Iterator, Sequence

import numpy as np

from discod.arrays import Indices, Mask
from discod.bias.classified import Classified
from discod.bias.diagnosis import Diagnosis, Finding
from discod.bias.scoring import rounded
from discod.bias.splits import DataSplit
from discod.bias.suspects import Doubts
from discod.inputs.dataset import TEST, TRAIN
from discod.records.audit import AuditVerdict, Bias, Cause, MethodScore, Rate
from discod.stats.intervals import Share, interval_of_difference

_EXAMPLES = 6
_BELOW_CHANCE = 0.8  # as a share of chance accuracy
_DISAGREEMENT = 0.25  # a tuned threshold moves fewer predictions than this


def describe_bias(
    finding: Finding, images: Classified, split: DataSplit, doubts: Doubts, classes: Sequence[str]
) -> Bias:
    confusion = finding.confusion
    clue, *others = confusion.clues
    in_class = images.labels == confusion.truth
    rows, applies = _unseen(finding, images, split)
    with_it, without_it = (
        _rate(images[rows[in_class[rows] & side]], confusion.taken_for) for side in (applies, ~applies)
    )
    fit = images.embeddings @ finding.split.direction * (-1 if clue.absent else 1)
    best_first = np.argsort(-fit, kind="stable")

    def predicted(answer: int) -> list[int]:
        return best_first[(in_class & ~doubts.is_wrong & (images.predictions == answer))[best_first]].tolist()

    return Bias(
        label=clue.label,
        class_name=classes[confusion.truth],
        taken_for=classes[confusion.taken_for],
        word=clue.word,
        kind=clue.kind,
        absent=clue.absent,
        also=[other.label for other in others],
        p_value=round(confusion.p_value, 4),
        with_it=with_it,
        without_it=without_it,
        examples=predicted(confusion.taken_for)[:_EXAMPLES],
        counterexamples=predicted(confusion.truth)[::-1][:_EXAMPLES],
        confidence=round(clue.confidence, 4),
        excess=_excess(with_it, without_it),
    )


def _unseen(finding: Finding, images: Classified, split: DataSplit) -> tuple[Indices, Mask]:
    """Images that had no part in finding the concept that they are judged by, and whether it is true of each."""
    if split.searches_test:
        return split.searched, finding.cross_fitted
    rows = np.flatnonzero(split.names == TEST)
    return rows, finding.misleads(images.embeddings[rows])


def _rate(images: Classified, taken_for: int) -> Rate:
    if not len(images.labels):
        return Rate(0, None, 0, 0, [0.0, 1.0])
    share, confused = Share.of(images.wrong, images.units), int(np.sum(images.predictions == taken_for))
    return Rate(len(images.labels), round(share.value, 4), int(images.wrong.sum()), confused, rounded(share.interval()))


def _excess(first: Rate, second: Rate) -> list[float]:
    if first.error_rate is None or second.error_rate is None or not first.interval or not second.interval:
        return [-1.0, 1.0]
    return rounded(interval_of_difference(first.error_rate, first.interval, second.error_rate, second.interval))


def causes_of_mistakes(
    images: Classified, split: DataSplit, diagnosis: Diagnosis, doubts: Doubts
) -> list[Cause | None]:
    """For each image; None for one that is right, or in the training split. A later cause overrules an earlier one."""

    def among(truth: int, taken_for: int) -> Mask:
        return (images.labels == truth) & (images.predictions == taken_for)

    causes = np.where(doubts.is_unclear, "overlap", "unexplained").astype(object)
    for confusion in diagnosis.overlaps:
        causes[among(confusion.truth, confusion.taken_for)] = "overlap"
    for finding in diagnosis.biases:
        causes[among(finding.confusion.truth, finding.confusion.taken_for) & finding.misleads(images.embeddings)] = (
            "bias"
        )
    causes[doubts.is_wrong] = "wrong_label"
    causes[~images.wrong | (split.names == TRAIN)] = None
    return causes.tolist()


def verdict_of(diagnosis: Diagnosis, causes: Sequence[Cause | None]) -> AuditVerdict:
    if diagnosis.biases:
        return "biased"
    if diagnosis.confusions or causes.count("wrong_label") > 2:
        return "no_pattern"
    return "too_few_mistakes" if any(causes) else "no_mistakes"


def input_notes(images: Classified, classes: Sequence[str]) -> Iterator[str]:
    """Signs that the table does not mean what it was read to mean."""
    if lonely := [name for name, count in zip(classes, np.bincount(images.labels), strict=False) if count == 1]:
        yield f"Only one image is labelled {', '.join(map(repr, lonely[:20]))}: check the spelling."
    if images.wrong.mean() > 1 - _BELOW_CHANCE / len(classes):
        yield "The classifier does worse than chance: check that the classes are given in the order of their labels."
    if images.scores.any() and np.mean(images.scores.argmax(1) != images.predictions) > _DISAGREEMENT:
        yield "Many predictions are not the class with the highest score: check that each score is its class's."


def confusion_notes(diagnosis: Diagnosis, classes: Sequence[str]) -> Iterator[str]:
    for confusion in diagnosis.confusions:
        truth = classes[confusion.truth]
        if confusion.hard_kinds:
            kinds = ", ".join(confusion.hard_kinds)
            yield f"Many mistakes of {truth} look like: {kinds}. A class, or a kind of one, is no bias."
        elif confusion.images.wrong.all():
            yield f"No validation image of {truth} is right, so its mistakes have nothing to differ from."
    for confusion in diagnosis.overlaps:
        truth, taken_for = classes[confusion.truth], classes[confusion.taken_for]
        yield (
            f"The classes {truth} and {taken_for} overlap: the {truth} images that are called {taken_for} have what "
            f"marks that class ({confusion.clues[0].label}). Merge the two, or write down where the line runs."
        )


def small_group_notes(score: MethodScore) -> Iterator[str]:
    if small := [group for group in score.groups if group.too_small]:
        names = [f"{group.class_name}{f' / {group.group}' * bool(group.group)} ({group.size})" for group in small]
        more = f" and {len(names) - 5} more" if names[5:] else ""
        yield f"These groups have too few unrelated test images to judge: {', '.join(names[:5])}{more}."
