"""Whether two words say the same."""

from collections.abc import Iterable

from discod.vocabulary.table import Vocabulary

SYNONYM_COSINE = 0.62
LIST_LENGTH = 5


def contains(phrase: int, part: int, vocabulary: Vocabulary) -> bool:
    return vocabulary.stem_sets[part] <= vocabulary.stem_sets[phrase]


def same_meaning(first: int, second: int, vocabulary: Vocabulary) -> bool:
    """Whether one word is a kind of the other, contains it, or is its synonym."""
    for one, other in ((first, second), (second, first)):
        if other in vocabulary.ancestors[one] or contains(one, other, vocabulary):
            return True
    lengths = vocabulary.lengths[first] * vocabulary.lengths[second]
    return bool(vocabulary.directions[first] @ vocabulary.directions[second] > SYNONYM_COSINE * lengths)


def without_synonyms(ranked: Iterable[int], vocabulary: Vocabulary) -> list[int]:
    kept: list[int] = []
    for word in ranked:
        if len(kept) < LIST_LENGTH and not any(same_meaning(word, other, vocabulary) for other in kept):
            kept.append(word)
    return kept
