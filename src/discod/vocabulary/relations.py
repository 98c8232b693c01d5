"""Whether two words say the same."""

from discod.vocabulary.table import Vocabulary

SYNONYM_COSINE = 0.62


def implies(shared: int, word: int, vocabulary: Vocabulary) -> bool:
    """Whether `word` repeats the shared word: with "pepper" shared, "vegetable" and "bell pepper" are leaks."""
    return word in vocabulary.ancestors[shared] or _terms(shared, vocabulary) <= _terms(word, vocabulary)


def same_meaning(first: int, second: int, vocabulary: Vocabulary) -> bool:
    """Whether one word is a kind of the other, contains it, or is its synonym."""
    if implies(first, second, vocabulary) or implies(second, first, vocabulary):
        return True
    lengths = vocabulary.lengths[first] * vocabulary.lengths[second]
    return bool(vocabulary.directions[first] @ vocabulary.directions[second] > SYNONYM_COSINE * lengths)


def _terms(word: int, vocabulary: Vocabulary) -> set[str]:
    return {term.removesuffix("s") for term in vocabulary.words[word].label.casefold().split()}
