"""Prompts with placeholders: `{shared}` for the shared concept, and `{a}`, `{b}`, ... for the distinct ones."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

from discod.errors import DiscodError
from discod.naming.candidates import Tokens

T = TypeVar("T")

SHARED = "shared"
_MAX_CHARACTERS = 10_000
_WORD = re.compile(r"\w+(?:['-]\w+)*|[^\w\s]+")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class Named(Protocol):
    """A concept as a diffusion model needs it."""

    @property
    def label(self) -> str: ...

    @property
    def tokens(self) -> Tokens | None: ...


def photo_of(*names: str) -> str:
    """The paper's prompt for one concept or a composition."""
    return " ".join(["the photo of", *(f"{{{name}}}" for name in names)])


def usual_prompts(names: Sequence[str]) -> list[str]:
    """Each concept alone, then the shared one with each of the others."""
    return [photo_of(name) for name in names] + [photo_of(SHARED, name) for name in names if name != SHARED]


def fill(prompt: str, concepts: Mapping[str, T]) -> list[str | T]:
    """The prompt's runs of text, with each placeholder's value between them."""
    if len(prompt) > _MAX_CHARACTERS:
        raise DiscodError(f"The prompt has {len(prompt):,} characters; the limit is {_MAX_CHARACTERS:,}.")
    known = ", ".join(f"{{{name}}}" for name in concepts) or "none, as there is no run"
    parts: list[str | T] = []
    for position, piece in enumerate(_PLACEHOLDER.split(prompt)):
        if position % 2 == 0:
            if {"{", "}"} & set(piece):
                raise DiscodError(f"The prompt {prompt!r} has a stray brace; its placeholders are {known}.")
            parts.append(piece)
        elif (name := piece.strip().lower()) in concepts:
            parts.append(concepts[name])
        else:
            raise DiscodError(f"Unknown placeholder {{{piece}}}: use {known}.")
    return parts


def split(prompt: str, known: Mapping[str, object]) -> list[str]:
    pieces = fill(prompt, {name: f"{{{name}}}" for name in known})
    return [word for n, piece in enumerate(pieces) for word in ([piece] if n % 2 else _WORD.findall(piece.lower()))]


def require_phrase(phrase: str, prompts: list[str], known: Mapping[str, object]) -> None:
    wanted = " ".join(split(phrase, known))
    if not wanted or not any(f" {wanted} " in f" {' '.join(split(prompt, known))} " for prompt in prompts):
        raise DiscodError(f"{phrase!r} is not in {' or '.join(map(repr, prompts))}.")
