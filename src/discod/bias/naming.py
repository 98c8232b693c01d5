"""Name a confusion by searching the vocabulary."""

import numpy as np

from discod.arrays import Array, unit
from discod.bias.class_words import ClassWords
from discod.bias.confusions import Clue, Confusion
from discod.bias.groups import failing_subgroup
from discod.bias.word_scores import word_scores
from discod.vocabulary.relations import without_synonyms
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import USUAL

_CANDIDATES = 40
_ABSENCE_HANDICAP = 1.0  # "on water" says more than "not in forest"
_REPETITION_HANDICAP = 3.0  # all the more if the other class is about to say "forest"
_USUAL_HANDICAP = 6.0  # and "not blurry" says more than "sharp"
_NARROW_HANDICAP = 1.0  # an audit is acted on, and "water" covers more of what will fail than "waves"
_RUNNER_UP_MARGIN = 3.0


def name_by_search(
    confusion: Confusion, opposite: Confusion | None, vocabulary: Vocabulary, class_words: ClassWords
) -> list[Clue]:
    """Words for the mistakes, best first.

    A concept that misleads one class helps the other, so an opposite confusion counts too, with its sides exchanged.
    Some correct images have the concept as well, which blurs the contrast. So the words are
    scored a second time, on the subgroup of the images that the mistakes lie in.
    """
    scores = word_scores([confusion.sides, *([opposite.sides[::-1]] if opposite else [])], vocabulary)
    seeds = [clue.direction for clue in _best(scores, confusion, opposite, vocabulary, class_words)[:2]]
    inside, images = failing_subgroup(seeds, confusion), confusion.surroundings
    classes = [images.labels == label for label in (confusion.truth, confusion.taken_for)]
    contrasts = [(images.embeddings[rows & inside], images.embeddings[rows & ~inside]) for rows in classes]
    if contrasts := [sides for sides in contrasts if min(map(len, sides)) > 1]:
        scores = (scores + word_scores(contrasts, vocabulary)) / 2
    return _best(scores, confusion, opposite, vocabulary, class_words)


def first_clues(confusion: Confusion, vocabulary: Vocabulary, class_words: ClassWords) -> list[Clue]:
    """The first scoring alone, which is quick enough to repeat for each fold."""
    return _best(word_scores([confusion.sides], vocabulary), confusion, None, vocabulary, class_words)


def _best(
    scores: Array, confusion: Confusion, opposite: Confusion | None, vocabulary: Vocabulary, class_words: ClassWords
) -> list[Clue]:
    scores = scores - _USUAL_HANDICAP * np.array([word.mark == USUAL for word in vocabulary.words])
    scores -= _NARROW_HANDICAP * np.array([bool(word.parents) for word in vocabulary.words]) * ~vocabulary.is_subject
    scores[1] -= _REPETITION_HANDICAP if opposite else _ABSENCE_HANDICAP
    scores[:, class_words.banned] = -np.inf

    def clue(absent: int, word: int) -> Clue:
        entry = vocabulary.words[word]
        return Clue(entry.label, entry.kind, unit(vocabulary.directions[word]), bool(absent))

    best = np.argsort(-scores, axis=None, kind="stable")[:_CANDIDATES].tolist()
    candidates = (divmod(position, len(vocabulary.words)) for position in best)
    ranked = [entry for entry in candidates if np.isfinite(scores[entry]) and confusion.bears_out(clue(*entry))]
    if not ranked:
        return []
    absent, least = ranked[0][0], scores[ranked[0]] - _RUNNER_UP_MARGIN
    close = [word for side, word in ranked if side == absent and scores[side, word] > least]
    return [clue(absent, word) for word in without_synonyms(close, vocabulary)]
