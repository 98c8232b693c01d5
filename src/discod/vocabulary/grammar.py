"""The little English that comparing phrases needs."""

import re
from functools import lru_cache

from discod.errors import DiscodError

SMALL_WORDS = frozenset(("a", "an", "the", "of", "on", "in", "with", "at", "to", "for"))
_SINGULARS = {"men": "man", "women": "woman", "children": "child", "people": "person", "leaves": "leaf"}
_NEGATION = re.compile(r"\b(?:(?:no|not|without|never|lacks|lacking|except|w/o|\w+n['\u2019]t)(?: |$)|non[- ])")


@lru_cache(maxsize=2**16)
def stems(label: str) -> tuple[str, ...]:
    """A label's words without articles, prepositions and plural endings."""
    words = label.casefold().split()
    return tuple([_SINGULARS.get(word) or word.removesuffix("s") for word in words if word not in SMALL_WORDS])


def runs(terms: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [terms[start:end] for start in range(len(terms)) for end in range(start + 1, len(terms) + 1)]


def british(text: str) -> str:
    return text.replace("color", "colour").replace("gray", "grey")


def denied_in(text: str) -> str | None:
    """Return "mask" for "no mask", and None for a text with no negation. Encoders ignore such words.

    Raises:
        DiscodError: If only a part of the text is denied, as in "a man without a mask".
    """
    if not (found := _NEGATION.search(text)):
        return None
    denied = text[found.end() :].strip()
    if found.start() or not denied or _NEGATION.search(denied):
        raise DiscodError(
            f'The model ignores "{found[0].strip()}" in {text!r}. Give the thing alone, such as "hat", or "no hat".'
        )
    return denied


def starts_with_negation(text: str) -> bool:
    return bool(_NEGATION.match(text.casefold()))


def plain_label(text: str) -> str:
    """Return the text in lower case, with no article in front."""
    return re.sub(r"^(?:an?|the) +(?=\S)", "", text.casefold())
