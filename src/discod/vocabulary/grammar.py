"""The little English that comparing and composing phrases needs."""

from functools import lru_cache

SMALL_WORDS = frozenset(("a", "an", "the", "of", "on", "in", "with", "at", "to", "for"))


@lru_cache(maxsize=2**16)
def stems(label: str) -> tuple[str, ...]:
    """A label's words without articles, prepositions and plural endings."""
    return tuple([word.removesuffix("s") for word in label.casefold().split() if word not in SMALL_WORDS])


def with_article(noun: str) -> str:
    is_plural = noun.endswith("s") and not noun.endswith(("ss", "us"))
    return noun if is_plural else f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
