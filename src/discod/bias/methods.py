"""The ways of classifying that an audit compares, each ending in a prediction for every image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices
from discod.bias import prompts
from discod.bias.choice import ENSEMBLE, ORIGINAL, PROBE, ChosenFix
from discod.bias.classified import Audited, Classified
from discod.bias.diagnosis import Cause, Diagnosis
from discod.bias.ensemble import Ensemble
from discod.bias.groups import ConceptSplit, cells_of, sides_of
from discod.bias.original import ZeroShot
from discod.encoders.protocol import Encoder
from discod.progress import Progress

AGREEMENT = 0.95

Chooser = Callable[[Classified, Sequence[ConceptSplit]], ChosenFix]


@dataclass(frozen=True, eq=False)
class MethodAnswers:
    predictions: Indices
    variant: str | None = None


@dataclass(frozen=True)
class Mitigation:
    outcomes: dict[str, MethodAnswers]  # by method
    choice: ChosenFix | None = None  # None if there are too few mistakes to mitigate
    ensemble: Ensemble | None = None  # the classifier that is handed over, which is the method `discod`


@dataclass(frozen=True)
class Prompter:
    """The zero-shot classifier under audit, with other prompts."""

    audited: Audited
    classifier: Encoder
    progress: Progress

    def outcome(self, contexts: Sequence[str], phrases: Sequence[str], in_full: bool = False) -> MethodAnswers:
        wordings = [phrase.replace("{context}", context) for phrase in phrases for context in contexts]
        return self.with_vectors(self.vectors(wordings, in_full), ", ".join(contexts))

    def vectors(self, wordings: Sequence[str], in_full: bool = False) -> Array:
        return prompts.class_vectors(self.audited.dataset.classes, self.classifier, self.progress, wordings, in_full)

    def with_vectors(self, vectors: Array, variant: str) -> MethodAnswers:
        return MethodAnswers((self.audited.classifier_embeddings @ vectors.T).argmax(1), variant)


def prompt_methods(
    prompter: Prompter, diagnosis: Diagnosis, validation: Indices, keywords: Sequence[str], runs_all: bool
) -> dict[str, MethodAnswers]:
    """The classifier as it is, and for a zero-shot model, the methods that change its prompts."""
    audited = prompter.audited
    if not isinstance(audited.original, ZeroShot):
        return {"model": MethodAnswers(audited.images.predictions)}
    outcomes = {"zero_shot": MethodAnswers(audited.images.predictions)} | _told_baselines(prompter, keywords, runs_all)
    if runs_all and any(bias.slice.word for bias in diagnosis.biases):
        outcomes["discod_prompt"] = _concept_prompt(prompter, diagnosis, validation)
    return outcomes


def fitted_methods(
    images: Classified, validation: Indices, diagnosis: Diagnosis, choose: Chooser, runs_all: bool
) -> Mitigation:
    """Return the fix, if there is one, and the baseline that cross-validates best; or with `runs_all`, every one."""
    choice = choose(images[validation], diagnosis.splits)
    names = [name for name in choice.fitted if name != ORIGINAL]
    if not runs_all:
        baselines = [name for name in names if name not in (choice.best, ENSEMBLE)] or [ENSEMBLE]
        names = [max(baselines, key=choice.worst.__getitem__)]
    outcomes = {name: _outcome(choice, name, images) for name in names}
    if not diagnosis.has_mistakes:
        return Mitigation({PROBE: _outcome(choice, PROBE, images)})
    if choice.best == ORIGINAL and not (diagnosis.biases and images.scores.any()):
        return Mitigation(outcomes, choice)
    best = _outcome(choice, choice.best, images)
    handed_over = MethodAnswers(best.predictions, ": ".join(filter(None, (choice.best, best.variant))))
    return Mitigation({"discod": handed_over} | outcomes, choice, choice.fitted[choice.best])


def skewed_methods(
    images: Classified, rows: Indices, splits: Sequence[ConceptSplit], choose: Chooser
) -> dict[str, MethodAnswers]:
    """`discod` and `probe` on a skewed subset of validation, with the splits that were found in that subset alone."""
    choice = choose(images[rows] if splits else images[rows].without_crops(), splits)
    chosen = images.predictions if choice.best == ORIGINAL else _outcome(choice, choice.best, images).predictions
    variant = choice.best + ("" if splits else ", with no bias found")
    return {"discod_95": MethodAnswers(chosen, variant), "probe_95": _outcome(choice, PROBE, images)}


def _outcome(choice: ChosenFix, method: str, images: Classified) -> MethodAnswers:
    variant = str(choice.variant) if method == ENSEMBLE else "on crops" if choice.fitted[method].is_cropped else None
    return MethodAnswers(images.answers_of(choice.fitted[method]), variant)


def _told_baselines(prompter: Prompter, keywords: Sequence[str], runs_all: bool) -> dict[str, MethodAnswers]:
    """The baselines that are told what the bias may be. By default, only those that the user gave words for."""
    dataset, outcomes = prompter.audited.dataset, {}
    if dataset.group_names and (runs_all or dataset.are_groups_named):
        # CelebA's published baseline names one group alone.
        names = dataset.group_names[-1:] if dataset.published == "celeba" else dataset.group_names
        outcomes["group_prompt"] = prompter.outcome(names, prompts.GROUP_PHRASES[dataset.published])
    if keywords:
        outcomes["keywords"] = prompter.outcome(keywords, prompts.KEYWORD_PHRASES)
    elif runs_all and (wordings := prompts.B2T_PROMPTS.get(dataset.published or "")):
        named = dict.fromkeys(wording.split()[-1] for wording in wordings if wording != "{class}")
        outcomes["keywords"] = prompter.with_vectors(prompter.vectors(wordings), ", ".join(named))
    return outcomes


def _concept_prompt(prompter: Prompter, diagnosis: Diagnosis, validation: Indices) -> MethodAnswers:
    """The paper's prompts, with the first two concepts alone or together: whichever lifts the worst found group."""
    slices = [found.slice for found in diagnosis.biases] + [found.slice for found in diagnosis.shortcuts]
    words = list(dict.fromkeys(one.word for one in slices if one.word))[:2]
    alone = {
        word: prompter.vectors([phrase.replace("{context}", word) for phrase in prompts.CONCEPT_PHRASES])
        for word in words
    }
    choices = {", ".join(words): prompts.mean_vectors(list(alone.values()))} | alone
    images = prompter.audited.images[validation]
    cells = cells_of(images.labels, sides_of(diagnosis.splits, images.embeddings))

    def worst(outcome: MethodAnswers) -> float:
        return (np.bincount(cells, outcome.predictions[validation] == images.labels) / np.bincount(cells)).min()

    return max((prompter.with_vectors(vectors, variant) for variant, vectors in choices.items()), key=worst)


def skewed_subset(finding: Cause, labels: Indices, rows: Indices, generator: np.random.Generator) -> Indices:
    """Thin out each class's exceptions, until class and found group agree 95% of the time."""
    is_rare, kept = finding.slice.members[rows] == (labels[rows] == finding.truth), np.ones(len(rows), bool)
    for in_class in (labels[rows] == label for label in np.unique(labels)):
        allowed = max(1, round((in_class & ~is_rare).sum() * (1 - AGREEMENT) / AGREEMENT))
        kept[generator.permutation(np.flatnonzero(in_class & is_rare))[allowed:]] = False
    return rows[kept]
