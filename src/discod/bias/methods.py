"""The ways of classifying that an audit compares, each ending in a prediction for every image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.bias import prompts
from discod.bias.choice import ENSEMBLE, ORIGINAL, PROBE, Choice, are_familiar, choose
from discod.bias.classified import Audited, Classified
from discod.bias.diagnosis import Diagnosis, Finding
from discod.bias.ensemble import Ensemble
from discod.bias.groups import cells_of, sides_of
from discod.bias.mitigation import Kinds
from discod.bias.original import ZeroShot
from discod.bias.splits import DataSplit
from discod.encoders.protocol import Encoder
from discod.inputs.dataset import TEST
from discod.progress import Progress

AGREEMENT = 0.95


@dataclass(frozen=True, eq=False)
class Outcome:
    predictions: Indices
    variant: str | None = None


@dataclass(frozen=True)
class Mitigation:
    outcomes: dict[str, Outcome]  # by method
    choice: Choice | None = None  # None if there are too few mistakes to mitigate
    ensemble: Ensemble | None = None  # the classifier that is handed over, which is the method `discod`


@dataclass(frozen=True)
class Prompter:
    """The zero-shot classifier under audit, with other prompts."""

    audited: Audited
    classifier: Encoder
    progress: Progress

    def outcome(self, contexts: Sequence[str], phrases: Sequence[str], in_full: bool = False) -> Outcome:
        wordings = [phrase.replace("{context}", context) for phrase in phrases for context in contexts]
        return self.with_vectors(self.vectors(wordings, in_full), ", ".join(contexts))

    def vectors(self, wordings: Sequence[str], in_full: bool = False) -> Array:
        return prompts.class_vectors(self.audited.dataset.classes, self.classifier, self.progress, wordings, in_full)

    def with_vectors(self, vectors: Array, variant: str) -> Outcome:
        return Outcome((self.audited.classifier_embeddings @ vectors.T).argmax(1), variant)


def prompt_methods(
    prompter: Prompter, diagnosis: Diagnosis, validation: Indices, keywords: Sequence[str]
) -> dict[str, Outcome]:
    """The classifier as it is, and for a zero-shot model, the methods that change its prompts."""
    audited = prompter.audited
    if not isinstance(audited.original, ZeroShot):
        return {"model": Outcome(audited.images.predictions)}
    outcomes = {"zero_shot": Outcome(audited.images.predictions)} | _told_baselines(prompter, keywords)
    if diagnosis.biases:
        outcomes["discod_prompt"] = _concept_prompt(prompter, diagnosis, validation)
    return outcomes


def fitted_methods(
    images: Classified, split: DataSplit, diagnosis: Diagnosis, kinds: Kinds | None, generator: np.random.Generator
) -> Mitigation:
    """The methods that learn from the validation split."""
    choice = choose(images[split.validation], diagnosis.splits, kinds, _is_familiar(images, split), generator)
    outcomes = {name: _outcome(choice, name, images) for name in choice.fitted if name != ORIGINAL}
    if not diagnosis.confusions:
        return Mitigation({PROBE: outcomes[PROBE]})
    if choice.best == ORIGINAL and not (diagnosis.biases and images.scores.any()):
        return Mitigation(outcomes, choice)
    handed_over = Outcome(_outcome(choice, choice.best, images).predictions, choice.best)
    return Mitigation({"discod": handed_over} | outcomes, choice, choice.fitted[choice.best])


def skewed_methods(
    images: Classified,
    split: DataSplit,
    first: Finding,
    diagnose: Callable[[Indices], Diagnosis],
    kinds: Kinds | None,
    generator: np.random.Generator,
) -> dict[str, Outcome]:
    """`discod` and `probe` on a skewed subset of validation. The bias must be found again from that subset alone."""
    rows = split.validation[_skewed_subset(first, images[split.validation], generator)]
    splits = diagnose(rows).splits
    seen = images[rows] if splits else images[rows].without_crops()
    choice = choose(seen, splits, kinds, _is_familiar(images, split), generator)
    chosen = images.predictions if choice.best == ORIGINAL else _outcome(choice, choice.best, images).predictions
    variant = choice.best + ("" if splits else ", with no bias found")
    return {"discod_95": Outcome(chosen, variant), "probe_95": _outcome(choice, PROBE, images)}


def _is_familiar(images: Classified, split: DataSplit) -> bool:
    return split.searches_test or are_familiar(images[split.names == TEST], images[split.validation])


def _outcome(choice: Choice, method: str, images: Classified) -> Outcome:
    scores = choice.fitted[method].scores(images.embeddings, images.scores, images.crops)
    predictions = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
    return Outcome(predictions, str(choice.variant) if method == ENSEMBLE else None)


def _told_baselines(prompter: Prompter, keywords: Sequence[str]) -> dict[str, Outcome]:
    """The baselines that are told what the bias may be."""
    dataset, outcomes = prompter.audited.dataset, {}
    if dataset.group_names:
        # CelebA's published baseline names one group alone.
        names = dataset.group_names[-1:] if dataset.published == "celeba" else dataset.group_names
        outcomes["group_prompt"] = prompter.outcome(names, prompts.GROUP_PHRASES[dataset.published])
    if keywords:
        outcomes["keywords"] = prompter.outcome(keywords, prompts.KEYWORD_PHRASES)
    elif wordings := prompts.B2T_PROMPTS.get(dataset.published or ""):
        named = dict.fromkeys(wording.split()[-1] for wording in wordings if wording != "{class}")
        outcomes["keywords"] = prompter.with_vectors(prompter.vectors(wordings), ", ".join(named))
    return outcomes


def _concept_prompt(prompter: Prompter, diagnosis: Diagnosis, validation: Indices) -> Outcome:
    """The paper's prompts, with the first two concepts alone or together: whichever lifts the worst found group."""
    words = list(dict.fromkeys(finding.confusion.clues[0].word for finding in diagnosis.biases))[:2]
    alone = {
        word: prompter.vectors([phrase.replace("{context}", word) for phrase in prompts.CONCEPT_PHRASES])
        for word in words
    }
    choices = {", ".join(words): prompts.mean_vectors(list(alone.values()))} | alone
    images = prompter.audited.images[validation]
    cells = cells_of(images.labels, sides_of(diagnosis.splits, images.embeddings))

    def worst(outcome: Outcome) -> float:
        return (np.bincount(cells, outcome.predictions[validation] == images.labels) / np.bincount(cells)).min()

    return max((prompter.with_vectors(vectors, variant) for variant, vectors in choices.items()), key=worst)


def _skewed_subset(finding: Finding, images: Classified, generator: np.random.Generator) -> Mask:
    """Thin out the two confused classes where they fail, until class and found group agree 95% of the time."""
    confusion, misleads = finding.confusion, finding.misleads(images.embeddings)
    kept = np.ones(len(misleads), bool)
    for label, is_rare in ((confusion.truth, misleads), (confusion.taken_for, ~misleads)):
        in_class = images.labels == label
        allowed = max(1, round((in_class & ~is_rare).sum() * (1 - AGREEMENT) / AGREEMENT))
        kept[generator.permutation(np.flatnonzero(in_class & is_rare))[allowed:]] = False
    return kept
