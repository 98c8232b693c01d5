"""Notes on an audit's data and groups."""

from collections.abc import Iterator, Sequence

import numpy as np

from discod.bias.classified import Classified
from discod.bias.diagnosis import MIN_MISTAKES, Diagnosis
from discod.bias.scoring import MethodScore

_BELOW_CHANCE = 0.8  # as a share of chance accuracy
_DISAGREEMENT = 0.25  # a tuned threshold moves fewer predictions than this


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
        elif len(wrong) >= MIN_MISTAKES and wrong.all():
            yield f"No validation image of {name} is right, so its mistakes have nothing to differ from."


def small_group_notes(score: MethodScore) -> Iterator[str]:
    if small := [group for group in score.groups if group.too_small]:
        names = [f"{group.class_name}{f' / {group.group}' * bool(group.group)} ({group.size})" for group in small]
        more = f" and {len(names) - 5} more" if names[5:] else ""
        yield f"These groups have too few unrelated test images to judge: {', '.join(names[:5])}{more}."
