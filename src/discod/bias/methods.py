"""The ways of classifying that an audit compares, each ending in a prediction for every image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.bias import prompts
from discod.bias.confusions import Confusion
from discod.bias.groups import Divide, cells_of, sides_of
from discod.bias.mitigation import Kinds, Mended, kinds_of, mend, probe
from discod.bias.sample import Sample
from discod.encoders.protocol import Encoder
from discod.inputs.dataset import Dataset
from discod.progress import Progress

AGREEMENT = 0.95
_LEAST_KINDS = 3

# From contexts, and the phrases that join them to a class name, to every image's predicted class.
Prompter = Callable[[Sequence[str], Sequence[str]], Indices]


@dataclass(frozen=True, eq=False)
class Outcome:
    predictions: Indices
    variant: str | None = None


def prompter(classes: Sequence[str], encoder: Encoder, embeddings: Array, progress: Progress) -> Prompter:
    def predict(contexts: Sequence[str], phrases: Sequence[str]) -> Indices:
        return (embeddings @ prompts.class_vectors(classes, encoder, progress, contexts, phrases).T).argmax(1)

    return predict


def class_kinds(dataset: Dataset, kind_embeddings: Array, encoder: Encoder, progress: Progress) -> Kinds | None:
    if len(kind_embeddings) < _LEAST_KINDS or not dataset.has_named_classes:
        return None
    return kinds_of(kind_embeddings, prompts.name_vectors(dataset.classes, encoder, progress))


def told_baselines(dataset: Dataset, keywords: Sequence[str], prompted: Prompter) -> dict[str, Outcome]:
    """The methods that are told what the bias may be."""
    outcomes = {}
    if dataset.group_names:
        # CelebA's published baseline names one group alone.
        is_celeba = dataset.published == "celeba"
        names = dataset.group_names[-1:] if is_celeba else dataset.group_names
        outcomes["group_prompt"] = Outcome(prompted(names, prompts.GROUP_PHRASES[dataset.published]), ", ".join(names))
    if keywords := keywords or prompts.B2T_KEYWORDS.get(dataset.published or "", "").split():
        outcomes["keywords"] = Outcome(prompted(keywords, prompts.KEYWORD_PHRASES), ", ".join(keywords))
    return outcomes


def concept_prompt(
    confusions: Sequence[Confusion], divides: Sequence[Divide], sample: Sample, validation: Indices, prompted: Prompter
) -> Outcome:
    """The paper's method, with the first two concepts alone or together: whichever lifts the worst found group."""
    words = list(dict.fromkeys(confusion.clues[0].word for confusion in confusions))[:2]
    choices = [words, *([word] for word in words)] if len(words) > 1 else [words]
    cells = cells_of(sample.labels[validation], sides_of(divides, sample.embeddings[validation]))

    def worst(outcome: Outcome) -> float:
        return (np.bincount(cells, (outcome.predictions == sample.labels)[validation]) / np.bincount(cells)).min()

    return max((Outcome(prompted(own, prompts.CONCEPT_PHRASES), ", ".join(own)) for own in choices), key=worst)


def learned(
    first: Confusion,
    divides: Sequence[Divide],
    kinds: Kinds | None,
    sample: Sample,
    validation: Indices,
    generator: np.random.Generator,
) -> tuple[dict[str, Outcome], Mended]:
    """`discod` and `probe`, from all of validation and from its skewed subset; and the classifier of the former."""
    outcomes, classifiers = {}, []
    skewed = validation[skewed_subset(first, divides[0], sample[validation], generator)]
    for suffix, rows in (("", validation), ("_95", skewed)):
        mended, judges = mend(sample[rows], divides, kinds, generator)
        predictions = mended.scores(sample.embeddings, sample.scores).argmax(1)
        outcomes[f"discod{suffix}"] = Outcome(predictions, " + ".join(judges))
        outcomes[f"probe{suffix}"] = Outcome(probe(sample[rows], sample.embeddings))
        classifiers.append(mended)
    return outcomes, classifiers[0]


def skewed_subset(confusion: Confusion, divide: Divide, sample: Sample, generator: np.random.Generator) -> Mask:
    """Thin out the two confused classes where they fail, until class and found group agree 95% of the time."""
    misleads = divide.has(sample.embeddings) != confusion.clues[0].absent
    kept = np.ones(len(misleads), bool)
    for label, is_rare in ((confusion.truth, misleads), (confusion.taken_for, ~misleads)):
        own = sample.labels == label
        allowed = max(1, round((own & ~is_rare).sum() * (1 - AGREEMENT) / AGREEMENT))
        kept[generator.permutation(np.flatnonzero(own & is_rare))[allowed:]] = False
    return kept
