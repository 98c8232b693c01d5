"""From diagnosed confusions to what the user reads: biases with their evidence, a verdict and notes."""

from collections.abc import Iterator, Sequence

import numpy as np

from discod.arrays import Mask
from discod.bias.classified import Classified
from discod.bias.confusions import Confusion
from discod.bias.groups import ConceptSplit
from discod.records.audit import AuditVerdict, Bias, Rate

_EXAMPLES = 6
_BELOW_CHANCE = 0.8  # as a share of chance accuracy
_DISAGREEMENT = 0.25  # a tuned threshold moves fewer predictions than this


def describe_bias(
    confusion: Confusion, split: ConceptSplit, images: Classified, is_test: Mask, classes: Sequence[str]
) -> Bias:
    clue, *others = confusion.clues
    in_class = images.labels == confusion.truth
    applies = split.has(images.embeddings) != clue.absent
    best_first = np.argsort(images.embeddings @ split.direction * (1 if clue.absent else -1), kind="stable")

    def rate(side: Mask) -> Rate:
        wrong = images.wrong[in_class & is_test & side]
        return Rate(len(wrong), round(float(wrong.mean()), 4) if len(wrong) else None)

    def predicted(answer: int) -> list[int]:
        return best_first[(in_class & (images.predictions == answer))[best_first]].tolist()

    return Bias(
        label=clue.label,
        class_name=classes[confusion.truth],
        taken_for=classes[confusion.taken_for],
        word=clue.word,
        kind=clue.kind,
        absent=clue.absent,
        also=[other.label for other in others],
        p_value=round(confusion.p_value, 4),
        with_it=rate(applies),
        without_it=rate(~applies),
        examples=predicted(confusion.taken_for)[:_EXAMPLES],
        counterexamples=predicted(confusion.truth)[::-1][:_EXAMPLES],
    )


def verdict_of(confusions: Sequence[Confusion], any_mistake: bool) -> AuditVerdict:
    if any(confusion.clues for confusion in confusions):
        return "biased"
    return "no_pattern" if confusions else "too_few_mistakes" if any_mistake else "no_mistakes"


def input_notes(images: Classified, classes: Sequence[str]) -> Iterator[str]:
    """Signs that the table does not mean what it was read to mean."""
    if lonely := [name for name, count in zip(classes, np.bincount(images.labels), strict=False) if count == 1]:
        yield f"Only one image is labelled {', '.join(map(repr, lonely[:20]))}: check the spelling."
    if images.wrong.mean() > 1 - _BELOW_CHANCE / len(classes):
        yield "The classifier does worse than chance: check that the classes are given in the order of their labels."
    if images.scores.size and np.mean(images.scores.argmax(1) != images.predictions) > _DISAGREEMENT:
        yield "Many predictions are not the class with the highest score: check that each score is its class's."


def confusion_notes(confusions: Sequence[Confusion], classes: Sequence[str]) -> Iterator[str]:
    for confusion in confusions:
        truth, taken_for = classes[confusion.truth], classes[confusion.taken_for]
        if confusion.hard_kinds:
            kinds = ", ".join(confusion.hard_kinds)
            yield f"Many mistakes of {truth} look like: {kinds}. A kind of a class is no bias; they were set aside."
        elif confusion.images.wrong.all():
            yield f"No validation image of {truth} is right, so its mistakes have nothing to differ from."
        elif not confusion.clues and any(other.clues for other in confusions):
            yield f"No pattern was found where {truth} is taken for {taken_for}."
