"""The ways of classifying that an audit compares, each ending in a prediction for every image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.bias import prompts
from discod.bias.classified import Audited, Classified
from discod.bias.confusions import Confusion
from discod.bias.diagnosis import Diagnosis
from discod.bias.groups import ConceptSplit, cells_of, sides_of
from discod.bias.mitigation import Ensemble, Kinds, kinds_of, mitigate, probe
from discod.bias.original import ZeroShot
from discod.encoders.protocol import Encoder
from discod.inputs.dataset import Dataset
from discod.progress import Progress
from discod.vocabulary.table import Vocabulary

AGREEMENT = 0.95
_LEAST_KINDS = 3

# From contexts, and the phrases that join them to a class name, to every image's predicted class.
Prompter = Callable[[Sequence[str], Sequence[str]], Indices]


@dataclass(frozen=True, eq=False)
class Outcome:
    predictions: Indices
    variant: str | None = None


@dataclass(frozen=True)
class Mitigation:
    outcomes: dict[str, Outcome]  # by method
    ensemble: Ensemble | None  # the classifier of the method `discod`, if there is a bias and scores to mitigate with


def prompt_methods(
    audited: Audited,
    diagnosis: Diagnosis,
    validation: Indices,
    keywords: Sequence[str],
    classifier: Encoder,
    progress: Progress,
) -> dict[str, Outcome]:
    """The classifier as it is, and for a zero-shot model, the methods that change its prompts."""
    unchanged = Outcome(audited.images.predictions)
    if not isinstance(audited.original, ZeroShot):
        return {"model": unchanged}
    prompted = _prompter(audited.dataset.classes, classifier, audited.classifier_embeddings, progress)
    outcomes = {"zero_shot": unchanged} | _told_baselines(audited.dataset, keywords, prompted)
    if biased := [confusion for confusion, _ in diagnosis.biases]:
        outcomes["discod_prompt"] = _concept_prompt(biased, diagnosis.splits, audited.images, validation, prompted)
    return outcomes


def fitted_methods(
    audited: Audited,
    diagnosis: Diagnosis,
    validation: Indices,
    vocabulary: Vocabulary,
    encoder: Encoder,
    generator: np.random.Generator,
    progress: Progress,
) -> Mitigation:
    """The methods that learn from the validation split."""
    images = audited.images
    if not diagnosis.biases or audited.original is None:
        return Mitigation({"probe": Outcome(probe(images[validation], images.embeddings))}, None)
    kinds = _class_kinds(audited.dataset, vocabulary.embeddings[diagnosis.class_words.kinds], encoder, progress)
    return Mitigation(*_learned(diagnosis.biases[0][0], diagnosis.splits, kinds, images, validation, generator))


def _prompter(classes: Sequence[str], encoder: Encoder, embeddings: Array, progress: Progress) -> Prompter:
    def predict(contexts: Sequence[str], phrases: Sequence[str]) -> Indices:
        return (embeddings @ prompts.class_vectors(classes, encoder, progress, contexts, phrases).T).argmax(1)

    return predict


def _class_kinds(dataset: Dataset, kind_embeddings: Array, encoder: Encoder, progress: Progress) -> Kinds | None:
    if len(kind_embeddings) < _LEAST_KINDS or not dataset.has_named_classes:
        return None
    return kinds_of(kind_embeddings, prompts.name_vectors(dataset.classes, encoder, progress))


def _told_baselines(dataset: Dataset, keywords: Sequence[str], prompted: Prompter) -> dict[str, Outcome]:
    """The baselines that are told what the bias may be."""
    outcomes = {}
    if dataset.group_names:
        # CelebA's published baseline names one group alone.
        is_celeba = dataset.published == "celeba"
        names = dataset.group_names[-1:] if is_celeba else dataset.group_names
        outcomes["group_prompt"] = Outcome(prompted(names, prompts.GROUP_PHRASES[dataset.published]), ", ".join(names))
    if keywords := keywords or prompts.B2T_KEYWORDS.get(dataset.published or "", "").split():
        outcomes["keywords"] = Outcome(prompted(keywords, prompts.KEYWORD_PHRASES), ", ".join(keywords))
    return outcomes


def _concept_prompt(
    confusions: Sequence[Confusion],
    splits: Sequence[ConceptSplit],
    images: Classified,
    validation: Indices,
    prompted: Prompter,
) -> Outcome:
    """The paper's method, with the first two concepts alone or together: whichever lifts the worst found group."""
    words = list(dict.fromkeys(confusion.clues[0].word for confusion in confusions))[:2]
    choices = [words, *([word] for word in words)] if len(words) > 1 else [words]
    cells = cells_of(images.labels[validation], sides_of(splits, images.embeddings[validation]))

    def worst(outcome: Outcome) -> float:
        return (np.bincount(cells, (outcome.predictions == images.labels)[validation]) / np.bincount(cells)).min()

    return max((Outcome(prompted(choice, prompts.CONCEPT_PHRASES), ", ".join(choice)) for choice in choices), key=worst)


def _learned(
    first: Confusion,
    splits: Sequence[ConceptSplit],
    kinds: Kinds | None,
    images: Classified,
    validation: Indices,
    generator: np.random.Generator,
) -> tuple[dict[str, Outcome], Ensemble]:
    """`discod` and `probe`, from all of validation and from its skewed subset; and the classifier of the former."""
    outcomes, classifiers = {}, []
    skewed = validation[_skewed_subset(first, splits[0], images[validation], generator)]
    for suffix, rows in (("", validation), ("_95", skewed)):
        ensemble, members = mitigate(images[rows], splits, kinds, generator)
        predictions = ensemble.scores(images.embeddings, images.scores).argmax(1)
        outcomes[f"discod{suffix}"] = Outcome(predictions, " + ".join(members))
        outcomes[f"probe{suffix}"] = Outcome(probe(images[rows], images.embeddings))
        classifiers.append(ensemble)
    return outcomes, classifiers[0]


def _skewed_subset(
    confusion: Confusion, split: ConceptSplit, images: Classified, generator: np.random.Generator
) -> Mask:
    """Thin out the two confused classes where they fail, until class and found group agree 95% of the time."""
    misleads = split.has(images.embeddings) != confusion.clues[0].absent
    kept = np.ones(len(misleads), bool)
    for label, is_rare in ((confusion.truth, misleads), (confusion.taken_for, ~misleads)):
        in_class = images.labels == label
        allowed = max(1, round((in_class & ~is_rare).sum() * (1 - AGREEMENT) / AGREEMENT))
        kept[generator.permutation(np.flatnonzero(in_class & is_rare))[allowed:]] = False
    return kept
