"""The little English that comparing phrases needs."""

from functools import lru_cache

SMALL_WORDS = frozenset(("a", "an", "the", "of", "on", "in", "with", "at", "to", "for"))
_SINGULARS = {"men": "man", "women": "woman", "children": "child", "people": "person", "leaves": "leaf"}


@lru_cache(maxsize=2**16)
def stems(label: str) -> tuple[str, ...]:
    """A label's words without articles, prepositions and plural endings."""
    words = label.casefold().split()
    return tuple([_SINGULARS.get(word) or word.removesuffix("s") for word in words if word not in SMALL_WORDS])


def runs(terms: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [terms[start:end] for start in range(len(terms)) for end in range(start + 1, len(terms) + 1)]


def british(text: str) -> str:
    return text.replace("color", "colour").replace("gray", "grey")
