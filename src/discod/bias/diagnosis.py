"""Name what the mistakes of a class have in common."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.bias.dataset import Mask
from discod.bias.family import Family
from discod.bias.sample import Sample
from discod.bias.significance import chance_of_pattern, holm
from discod.discovery.evidence import LEVEL
from discod.discovery.profile import profile
from discod.discovery.ranking import DISTINCT_WEIGHTS, distinct_measures, weigh
from discod.discovery.search import different_ideas
from discod.discovery.vocabulary import Vocabulary
from discod.discovery.words import USUAL
from discod.encoders.protocol import Array, unit

MAX_CONFUSIONS = 10
LEAST_MISTAKES = 3
_SIDE = 1000  # mistakes, and correct images, that are searched for one confusion
_CANDIDATES = 40
_OPPOSED_COSINE = -0.1
_ABSENCE_HANDICAP = 1.0  # "on water" says more than "not in forest"
_USUAL_HANDICAP = 6.0  # and "not blurry" more than "sharp"
_RUNNER_UP_MARGIN = 4.0
_LEAST_CORRELATION = 0.15
_MOST_KINDS = 3
_KIND_EXPLAINS = 0.3  # the share of mistakes that show a kind, less the share of correct images


@dataclass(frozen=True, eq=False)
class Clue:
    """A concept that the mistakes have, or lack."""

    word: str
    kind: str
    direction: Array  # [width], unit
    absent: bool = False
    strength: float = 0.0

    @property
    def label(self) -> str:
        return f"without {self.word}" if self.absent else self.word


@dataclass(frozen=True, eq=False)
class Confusion:
    truth: int
    taken_for: int
    images: Sample  # these mistakes, and the correct images of their class
    p_value: float = 1.0
    clues: Sequence[Clue] = ()
    hard_kinds: Sequence[str] = ()  # kinds of the class that account for mistakes

    @property
    def sides(self) -> tuple[Array, Array]:
        return self.images.embeddings[self.images.wrong], self.images.embeddings[~self.images.wrong]


# Stage 1: from a confusion, and the reverse one if it has the opposite cause, to clues, best first.
Namer = Callable[[Confusion, Confusion | None], list[Clue]]


def diagnose(
    sample: Sample, vocabulary: Vocabulary, family: Family, namer: Namer, generator: np.random.Generator
) -> list[Confusion]:
    """The largest confusions, each with clues if its mistakes are more alike than chance."""

    def chance(images: Sample) -> float:
        if images.wrong.sum() < LEAST_MISTAKES or images.wrong.all() or family.banned.all():
            return 1.0
        seen = profile(images.embeddings, vocabulary)
        features = np.hstack([np.sqrt(seen.presence)[:, ~family.banned], np.sqrt(seen.salience)[:, ~family.banned]])
        return chance_of_pattern(features, images.wrong, images.units, generator)

    confusions = _largest_confusions(sample, generator)
    p_values = holm([chance(confusion.images) for confusion in confusions])
    tested = {}
    for confusion, p_value in zip(confusions, p_values, strict=True):
        if p_value <= LEVEL:
            confusion = _without_hard_kinds(confusion, vocabulary, family)
            p_value = max(p_value, chance(confusion.images)) if confusion.hard_kinds else p_value
        tested[confusion.truth, confusion.taken_for] = replace(confusion, p_value=p_value)

    named = []
    for confusion in tested.values():
        if confusion.p_value <= LEVEL:
            reverse = tested.get((confusion.taken_for, confusion.truth))
            clues = namer(confusion, reverse if reverse and _are_opposed(confusion, reverse) else None)
            confusion = replace(confusion, clues=[clue for clue in clues if _bears_out(clue, confusion.images)])
        named.append(confusion)
    pairs = list(dict.fromkeys(frozenset(key) for key in tested))
    return sorted(named, key=lambda own: (pairs.index(frozenset((own.truth, own.taken_for))), -_strength(own)))


def name_by_search(
    confusion: Confusion, opposite: Confusion | None, vocabulary: Vocabulary, family: Family
) -> list[Clue]:
    """Words that set the mistakes apart from their class's correct images, and from the other class's mistakes."""
    scores = _word_scores(confusion, opposite, vocabulary)  # [present or absent, words]
    if opposite:  # what misleads one class helps the other, so the other's correct images are evidence too
        weights = [_information(confusion), _information(opposite)]
        scores = np.average([scores, _word_scores(opposite, confusion, vocabulary)[::-1]], 0, weights)
    scores -= _USUAL_HANDICAP * np.array([word.mark == USUAL for word in vocabulary.words])
    scores[1] -= _ABSENCE_HANDICAP * (3 if opposite else 1)  # the other class would only say the same word again
    scores[:, family.banned] = -np.inf

    def clue(absent: int, word: int) -> Clue:
        entry = vocabulary.words[word]
        return Clue(entry.label, entry.kind, unit(vocabulary.directions[word]), bool(absent), scores[absent, word])

    best = zip(
        *np.unravel_index(np.argsort(-scores, axis=None, kind="stable")[:_CANDIDATES], scores.shape), strict=True
    )
    ranked = [(side, word) for side, word in best if np.isfinite(scores[side, word])]
    ranked = [entry for entry in ranked if _bears_out(clue(*entry), confusion.images)]
    if not ranked:
        return []
    side, least = ranked[0][0], scores[ranked[0]] - _RUNNER_UP_MARGIN
    close = [word for own, word in ranked if own == side and scores[own, word] > least]
    return [clue(side, word) for word in different_ideas(close, vocabulary)]


def _word_scores(confusion: Confusion, opposite: Confusion | None, vocabulary: Vocabulary) -> Array:
    wrong, right = (profile(images, vocabulary) for images in confusion.sides)
    return np.array(
        [
            weigh(distinct_measures(wrong, [right], vocabulary), DISTINCT_WEIGHTS),
            weigh(distinct_measures(right, [wrong], vocabulary), DISTINCT_WEIGHTS),
        ]
    )


def _largest_confusions(sample: Sample, generator: np.random.Generator) -> list[Confusion]:
    counts = Counter(zip(sample.labels[sample.wrong].tolist(), sample.predictions[sample.wrong].tolist(), strict=True))
    ranked = sorted((key for key in counts if counts[key] >= LEAST_MISTAKES), key=lambda key: (-counts[key], key))

    def some(mask: Mask) -> np.ndarray:
        return generator.permutation(np.flatnonzero(mask))[:_SIDE]

    confusions = []
    for truth, taken_for in ranked[:MAX_CONFUSIONS]:
        sides = [some((sample.labels == truth) & (sample.predictions == answer)) for answer in (taken_for, truth)]
        confusions.append(Confusion(truth, taken_for, sample[np.concatenate(sides)]))
    return confusions


def _without_hard_kinds(confusion: Confusion, vocabulary: Vocabulary, family: Family) -> Confusion:
    """If every penguin is missed, "black" and "snow" go with the mistakes too. So the penguins are set aside."""
    for _ in range(_MOST_KINDS):
        images = confusion.images
        if images.wrong.sum() < LEAST_MISTAKES or images.wrong.all():
            break
        word = int(np.argmax(_word_scores(confusion, None, vocabulary)[0]))
        shows = profile(images.embeddings, vocabulary).shown[:, word]
        if not family.banned[word] or shows[images.wrong].mean() - shows[~images.wrong].mean() < _KIND_EXPLAINS:
            break
        hard_kinds = [*confusion.hard_kinds, vocabulary.words[word].label]
        confusion = replace(confusion, images=images[~shows], hard_kinds=hard_kinds)
    return confusion


def _are_opposed(first: Confusion, second: Confusion) -> bool:
    """Whether the two classes fail on opposite things, apart from each looking like the other."""
    if not all(map(len, second.sides)):
        return False
    own, other = (wrong.mean(0) - right.mean(0) for wrong, right in (first.sides, second.sides))
    between = unit(first.images.embeddings.mean(0) - second.images.embeddings.mean(0))
    own, other = (unit(shift - between * (shift @ between)) for shift in (own, other))
    return bool(own @ other < _OPPOSED_COSINE)


def _bears_out(clue: Clue, images: Sample) -> bool:
    scores = images.embeddings @ clue.direction * (-1 if clue.absent else 1)
    correlation = unit(scores - scores.mean()) @ unit(images.wrong - images.wrong.mean())
    return bool(correlation > max(_LEAST_CORRELATION, 2 / np.sqrt(len(scores))))


def _information(confusion: Confusion) -> float:
    return float(confusion.images.wrong.var() * len(confusion.images.wrong))


def _strength(confusion: Confusion) -> float:
    return confusion.clues[0].strength if confusion.clues else -np.inf
