"""Give each mistake a cause, where one is more likely than not."""

from collections.abc import Sequence

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.bias.classified import Audited, Classified
from discod.bias.diagnosis import Diagnosis, Finding
from discod.bias.prompts import spoken
from discod.curation.marks import at_most
from discod.curation.wrong_labels import Doubts
from discod.inputs.dataset import is_name
from discod.naming.namer import Namer
from discod.records.audit import Bias, Cause
from discod.records.comparison import LIKELY

_LEAST_SKILL = 0.25  # the share of the way from guessing to being always right
_LEAST_IMAGES = 20
_SURELY_SHOWN = 0.8
_USUALLY, _SELDOM = 0.5, 0.2  # shares of a class's correct images
_CORRECT_IMAGES = 50  # of a class


def unable_to_tell(images: Classified, rows: Indices, diagnosis: Diagnosis, doubts: Doubts) -> dict[str, float]:
    """Which models hardly tell the classes apart. A classifier that fails through its biases alone is not one."""
    labels, classes = images.labels[rows], len(np.unique(images.labels[rows]))
    is_misled = np.any([found.has[rows] & (labels == found.truth) for found in diagnosis.biases] or [labels < 0], 0)

    def accuracy(right: Mask, among: Mask) -> float:
        return float(np.mean([right[among & (labels == label)].mean() for label in np.unique(labels[among])]))

    if len(rows) < _LEAST_IMAGES or classes < 2:
        return {}
    least, everywhere = (1 + _LEAST_SKILL * (classes - 1)) / classes, np.ones(len(rows), bool)
    models = {"classifier": (~images.wrong[rows], ~is_misled), "encoder": (doubts.learnt == labels, everywhere)}
    return {
        name: round(accuracy(right, everywhere), 4)
        for name, (right, among) in models.items()
        if accuracy(right, among) < least
    }


def show_both(audited: Audited, rows: Indices, namer: Namer) -> Mask:
    """The mistakes that surely show their class and the answer too, by names that tell the class's other images apart.

    To the encoder every burger may look a little like a burrito, and then nothing can be said of one burger.
    """
    images, answers, both = audited.images, audited.dataset.answers, np.zeros(len(audited.hashes), bool)
    if not audited.dataset.has_named_classes or not namer.judge.calibration.is_fitted:
        return both
    mistakes, correct = rows[images.wrong[rows]], rows[~images.wrong[rows]]

    def chances(of: Indices, names: Sequence[int]) -> Array:
        texts = [spoken(answers[name].partition(",")[0]) or answers[name] for name in names]
        return namer.judge.chances(images.embeddings[of], namer.book.ideas(texts))

    def share(label: int, name: int) -> float:
        """Of a class's correct images; an answer that is no class has none."""
        of = at_most(_CORRECT_IMAGES, correct[images.labels[correct] == label])
        return float(np.mean(chances(of, [name]) > LIKELY)) if len(of) else 0.0

    pairs = np.column_stack([images.labels, images.predictions])[mistakes]
    for label, answer in np.unique(pairs, axis=0).tolist():
        own = mistakes[(pairs == (label, answer)).all(1)]
        if is_name(answers[answer]) and (is_both := chances(own, [label, answer]).min(1) >= _SURELY_SHOWN).any():
            is_telling = share(label, label) >= _USUALLY and max(share(label, answer), share(answer, label)) <= _SELDOM
            both[own] = is_both & is_telling
    return both


def causes_of(
    is_mistake: Mask, labels: Indices, overlaps: Mask, biases: Sequence[tuple[Finding, Bias]], is_mislabelled: Mask
) -> list[Cause | None]:
    """For each image. A later cause overrules an earlier one."""
    causes = np.where(overlaps, "overlap", "unexplained").astype(object)
    for found, bias in biases:
        if bias.explains_mistakes:
            causes[(labels == found.truth) & found.has] = "bias"
    causes[is_mislabelled] = "wrong_label"
    causes[~is_mistake] = None
    return causes.tolist()
