"""Give each mistake a cause, where one is more likely than not."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from discod.arrays import Array, Indices, Mask, at_most
from discod.bias.classified import Audited, Classified
from discod.bias.diagnosis import Cause, Diagnosis
from discod.bias.prompts import spoken
from discod.curation.wrong_labels import LabelNoise, is_blind, mean_accuracy
from discod.inputs.text import is_name
from discod.naming.namer import Namer
from discod.settings import LIKELY
from discod.vocabulary.phrasebook import Idea

_SURELY_SHOWN, _ALIKE_COSINE = 0.8, 0.25
_UNUSUAL = 0.9  # a quantile of the probabilities that a class's correct images show the answer
_CORRECT_IMAGES = 50  # of a class


def unable_to_tell(images: Classified, rows: Indices, diagnosis: Diagnosis, noise: LabelNoise) -> dict[str, float]:
    """Which models hardly tell the classes apart. A classifier that fails through its biases alone is not one."""
    labels, classes = images.labels[rows], len(np.unique(images.labels[rows]))
    is_misled = np.any(
        [found.slice.members[rows] & (labels == found.truth) for found in diagnosis.biases] or [labels < 0], 0
    )

    is_class = images.predictions[rows] < images.scores.shape[1]  # any other answer confuses no two classes
    right, learnt, unable = ~images.wrong[rows], noise.learnt == labels, {}
    if is_blind(right[is_class & ~is_misled], labels[is_class & ~is_misled], classes):
        unable["classifier"] = mean_accuracy(right[is_class], labels[is_class])
    if is_blind(learnt, labels, classes):
        unable["encoder"] = mean_accuracy(learnt, labels)
    return {model: round(value, 4) for model, value in unable.items() if classes > 1}


def show_both(audited: Audited, rows: Indices, namer: Namer) -> Mask:
    """The mistakes that show their class and the answer too, and more of the answer than the class's images usually do.

    To the encoder every burger may look a little like a burrito.
    """
    images, answers, both = audited.images, audited.dataset.answers, np.zeros(len(audited.hashes), bool)
    if not audited.dataset.has_named_classes or not namer.presence.calibration.is_fitted:
        return both
    mistakes, correct = rows[images.wrong[rows]], rows[~images.wrong[rows]]

    @cache
    def idea(name: int) -> Idea:
        return namer.book.ideas([spoken(answers[name].partition(",")[0]) or answers[name]])[0]

    def probabilities(of: Indices, names: Sequence[int]) -> Array:
        return namer.presence.probabilities(images.embeddings[of], list(map(idea, names)))

    def of_correct(label: int, name: int) -> Array:
        """An answer that is no class has no correct images."""
        of = at_most(_CORRECT_IMAGES, correct[images.labels[correct] == label])
        return probabilities(of, [name])[:, 0] if len(of) else np.zeros(1)

    pairs = np.column_stack([images.labels, images.predictions])[mistakes]
    for label, answer in np.unique(pairs, axis=0).tolist():
        own = mistakes[(pairs == (label, answer)).all(1)]
        if is_name(answers[answer]) and label in images.labels[correct] and not _look_alike(idea(label), idea(answer)):
            of_label, of_answer = probabilities(own, [label, answer]).T
            is_both = (of_label > LIKELY) & (of_answer >= _SURELY_SHOWN)
            if is_both.any() and np.median(of_correct(answer, label)) <= LIKELY:  # or its name fits both classes
                both[own] = is_both & (of_answer > np.quantile(of_correct(label, answer), _UNUSUAL))
    return both


def _look_alike(first: Idea, second: Idea) -> bool:
    """A scorpion that resembles an ant is judged to show both. Alike places can truly be in one photo."""
    are_places = all(any(word.kind in ("place", "scene") for word in idea.words) for idea in (first, second))
    return not are_places and bool(first.direction @ second.direction > _ALIKE_COSINE)


def causes_of(
    is_mistake: Mask, labels: Indices, overlaps: Mask, biases: Sequence[Cause], is_mislabelled: Mask
) -> list[Any]:
    """Return each image's cause, or None. `biases` are those that explain mistakes. A later cause overrules."""
    causes = np.where(overlaps, "overlap", "unexplained").astype(object)
    for found in biases:
        causes[(labels == found.truth) & found.slice.members] = "bias"
    causes[is_mislabelled] = "wrong_label"
    causes[~is_mistake] = None
    return causes.tolist()
