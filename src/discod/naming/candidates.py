"""Stage 1's answer, whatever the method: labelled directions in the embedding space, with their evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, unit
from discod.changes.groups import Group
from discod.changes.samples import Samples
from discod.naming.search import Found, search
from discod.naming.shortlist import with_composed, words_for
from discod.records.comparison import Tokens
from discod.stats.auc import separation_along
from discod.stats.folds import folds
from discod.vocabulary.calibration import Calibration
from discod.vocabulary.grammar import stems
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.relations import LIST_LENGTH, SYNONYM_COSINE, same_meaning
from discod.vocabulary.table import Vocabulary

_SURE = 0.75
_WHOLE_SEPARATION = 0.85  # a word below it is not true of the whole set, and goes after the set's subgroups
_LEAST_BESIDE_SUBGROUPS = 0.6


@dataclass(frozen=True, eq=False)
class Candidate:
    label: str
    kind: str
    direction: Array  # [width], unit; an image's score is its cosine with this
    coverage: list[float]
    confidence: float = 0.0
    separation: float | None = None
    stability: float | None = None
    tokens: Tokens | None = None
    subgroup: Group | None = None

    def as_guess(self) -> "Candidate":
        """With its confidence halved, for where nobody has measured how often the labels are right."""
        return replace(self, confidence=min(self.confidence / 2, 0.49))


@dataclass(frozen=True)
class Candidates:
    shared: list[Candidate]
    distinct: list[list[Candidate]]
    shared_is_notable: bool
    steps_done: int | None = None

    def as_guesses(self) -> "Candidates":
        shared, *distinct = (list(map(Candidate.as_guess, ranked)) for ranked in (self.shared, *self.distinct))
        return replace(self, shared=shared, distinct=distinct)


def candidates_by_search(
    samples: Samples,
    book: Phrasebook,
    calibration: Calibration,
    generator: np.random.Generator,
) -> Candidates:
    sets = samples.embeddings
    vocabulary, found = _search_phrasebook(sets, book, calibration)
    repeats = [search(seen, vocabulary, calibration) for seen, _ in folds(sets, generator, samples.units)]

    def distinct_candidate(chosen: int, word: int, confidence: float) -> Candidate:
        candidate = _candidate(word, confidence, found, vocabulary)
        if not repeats:  # a single image or unit always separates
            return candidate
        lists = [repeat.distinct[chosen].words for repeat in repeats]
        stability = np.mean([any(same_meaning(word, other, vocabulary) for other in words) for words in lists])
        separation = separation_along(candidate.direction, sets, chosen)
        return replace(candidate, separation=separation, stability=float(stability))

    distinct = [
        [distinct_candidate(chosen, *entry) for entry in ranking.confidences.items()]
        for chosen, ranking in enumerate(found.distinct)
    ]
    shared = [_candidate(*entry, found, vocabulary) for entry in found.shared.confidences.items()]
    return Candidates(shared, distinct, found.shared_is_notable)


def _search_phrasebook(sets: Sequence[Array], book: Phrasebook, calibration: Calibration) -> tuple[Vocabulary, Found]:
    """Composing loads the text encoder, so it is kept for the sets that no listed phrase names well."""
    vocabulary = words_for(sets, book)
    found = search(sets, vocabulary, calibration)
    in_doubt = [
        images
        for images, ranking in zip(sets, found.distinct, strict=True)
        if ranking.words and ranking.confidences[ranking.words[0]] < _SURE
    ]
    if book.composes and in_doubt:
        vocabulary = with_composed(vocabulary, in_doubt, book)
        found = search(sets, vocabulary, calibration)
    return vocabulary, found


def _candidate(position: int, confidence: float, found: Found, vocabulary: Vocabulary) -> Candidate:
    word, direction = vocabulary.words[position], unit(vocabulary.directions[position])
    return Candidate(word.label, word.kind, direction, found.coverage[:, position].tolist(), confidence)


def words_against(images: Array, others: Array, book: Phrasebook, calibration: Calibration) -> list[Candidate]:
    vocabulary = words_for([images, others], book)
    found = search([images, others], vocabulary, calibration)
    return [_candidate(*entry, found, vocabulary) for entry in found.distinct[0].confidences.items()]


def with_subgroups(distinct: Sequence[list[Candidate]], names: Sequence[list[Candidate]]) -> list[list[Candidate]]:
    """`names` holds a list of words for each subgroup."""
    return [
        _with_names(whole, [ranked for ranked in names if ranked[0].subgroup and ranked[0].subgroup.set == chosen])
        for chosen, whole in enumerate(distinct)
    ]


def _with_names(whole: list[Candidate], names: Sequence[list[Candidate]]) -> list[Candidate]:
    """The words that are true of the whole set, then a name for each subgroup, then the other words."""
    if not names:
        return whole
    leading = [candidate for candidate in whole if (candidate.separation or 0) >= _WHOLE_SEPARATION]
    rest = [candidate for candidate in whole if candidate not in leading]
    for ranked in names:
        if new := [name for name in ranked if not any(_is_alike(name, other) for other in leading)]:
            leading.append(new[0])
            # A word that the search of the whole set found too is another name for this subgroup.
            other_names = {name.label: name for name in new[1:]}
            rest = [other_names.get(candidate.label, candidate) for candidate in rest]
    rest = [candidate for candidate in rest if not any(_is_alike(candidate, other) for other in leading)]
    if any(candidate.subgroup for candidate in leading):
        rest = [other for other in rest if other.subgroup or (other.separation or 0) >= _LEAST_BESIDE_SUBGROUPS]
    return [candidate for place, candidate in enumerate(leading + rest) if place < LIST_LENGTH or candidate.subgroup]


def _is_alike(first: Candidate, second: Candidate) -> bool:
    """For words from different searches, which have no vocabulary in common."""
    shorter, longer = sorted((set(stems(candidate.label)) for candidate in (first, second)), key=len)
    return shorter <= longer or bool(first.direction @ second.direction > SYNONYM_COSINE)
