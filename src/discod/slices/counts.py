"""One list of images for each label of a comparison, and which change is which concept over again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.curation.pixel_statistics import words_of_statistic
from discod.naming.candidates import Candidate, Candidates
from discod.naming.namer import Namer
from discod.naming.presence import MAX_DOUBT, MAX_DOUBT_IF_FOUND, Predictions
from discod.naming.search import NOTABLE
from discod.slices.comparison import Findings
from discod.slices.population import Population
from discod.slices.select import MAX_PARTIAL
from discod.slices.slice import PIXELS, Selected
from discod.vocabulary.grammar import plain_label, stems

_KINDS_ON_THE_PIXELS = ("quality", "lighting", "style")
_MIN_SHARED = 0.5  # of a shared word's largest share of a set, that it must have of every other
_MAX_UNEXPLAINED = 0.25  # of a word's separation: where its scores part the sets, its counts must differ by half


@dataclass(frozen=True)
class Counts:
    predictions: dict[str, Predictions]  # by `plain_label`
    twins: list[Candidate | None]  # for each change, the distinct concept that is the same thing

    def of(self, label: str) -> Predictions:
        return self.predictions[plain_label(label)]


def count(population: Population, findings: Findings, checks: Sequence[str], namer: Namer) -> Counts:
    """Over all images. Encoders are trained to ignore faults, so a fault that the pixels show is counted on them."""
    found, predictions = findings.candidates, {}
    twins = [_twin(change, found.distinct[change.contrast]) for change in findings.changes]
    for change, twin in zip(findings.changes, twins, strict=True):
        one = change.slice
        probabilities = one.members.astype(np.float32) if one.probabilities is None else one.probabilities
        predicted = Predictions(
            population.split(probabilities), one.source.is_measured or namer.presence.calibration.is_fitted
        )
        predictions[plain_label(one.label)] = predicted
        if twin and one.kind == PIXELS:
            predictions[plain_label(twin.label)] = predicted
    words = [*found.shared, *(word for ranked in found.distinct for word in ranked)]
    labels = dict.fromkeys(plain_label(label) for label in (*(word.label for word in words), *checks))
    known = dict(predictions)
    for idea in namer.book.ideas(list(labels)):  # "guitars" is the word "guitar"
        if not idea.is_negated and (same := known.get(plain_label(idea.words[0].label))):
            predictions.setdefault(idea.text, same)
    others = [label for label in labels if label not in predictions]
    return Counts(predictions | dict(zip(others, namer.predictions(population.sets, others), strict=True)), twins)


def true_of_all(found: Candidates, counts: Counts) -> Candidates:
    """Return the lists with no word both shared and distinct, and no trust in a shared word that a set lacks."""
    firsts = {stems(ranked[0].label) for ranked in found.distinct if ranked}

    def is_true(word: Candidate) -> bool:
        predicted = counts.of(word.label)
        is_seen_alike = not predicted.is_sure() or min(predicted.coverage) >= _MIN_SHARED * max(predicted.coverage)
        return is_seen_alike and stems(word.label) not in firsts

    # A diffusion model needs some shared word to start from, so the best one stays if none is true.
    shared = list(filter(is_true, found.shared))
    is_likely = (
        found.shared_is_likely and bool(shared) and (shared[0] is found.shared[0] or shared[0].confidence >= NOTABLE)
    )
    shared = shared or [replace(word, confidence=0.0) for word in found.shared[:1]]
    taken = {stems(word.label) for word in shared} - firsts
    distinct = [[word for word in ranked if stems(word.label) not in taken] for ranked in found.distinct]
    return replace(found, shared=shared, distinct=distinct, shared_is_likely=is_likely)


def is_counted(predicted: Predictions, home: int, separation: float | None, is_guess: bool = False) -> bool:
    """For a distinct concept. Near twins score apart, though the word is seen in both or in neither."""
    if not predicted.is_sure(MAX_DOUBT if is_guess else MAX_DOUBT_IF_FOUND) or not predicted.leads_in(home):
        return False
    others = np.concatenate([shown for position, shown in enumerate(predicted.shown) if position != home])
    if is_guess and others.mean() > 0.5:
        return False
    explained = (1 + predicted.coverage[home] - others.mean()) / 2  # the AUC of the predictions themselves
    return bool((separation or 0) - explained <= _MAX_UNEXPLAINED)


def _twin(change: Selected, concepts: Sequence[Candidate]) -> Candidate | None:
    found = change.slice
    alike = [word for word in concepts if word.label == found.label]
    if found.kind == PIXELS:
        terms = set(stems(f"{found.word} {words_of_statistic(found.word)}".strip()))
        alike += [word for word in concepts if word.kind in _KINDS_ON_THE_PIXELS and terms & set(stems(word.label))]
    elif not found.source.is_measured:
        alike += [word for word in concepts if found.candidate and word.is_like(found.candidate)]
        alike += concepts[:1] if change.share > MAX_PARTIAL else []
    return next(iter(alike), None)
