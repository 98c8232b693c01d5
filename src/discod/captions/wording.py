"""The text of each photo's caption, from the subject's name, the found words and the caption that it already has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Captions = dict[Path, str]  # by photo


@dataclass(frozen=True)
class CaptionOptions:
    subject: str  # what prompts will call it
    plain: bool  # leave out all found words
    append: bool  # extend existing captions, which are otherwise kept as they are
    ignore: Sequence[str]  # found words to leave out


def compose_captions(found: Mapping[Path, Sequence[str]], existing: Captions, options: CaptionOptions) -> Captions:
    ignored, captions = [f" {_normalised(word)} " for word in options.ignore], {}
    for photo, found_words in found.items():
        words = [word for word in found_words if not any(part in f" {_normalised(word)} " for part in ignored)]
        if photo not in existing:
            captions[photo] = extended(f"a photo of {options.subject}", words)
        elif options.append:
            captions[photo] = extended(existing[photo], [options.subject, *words])
        else:
            captions[photo] = existing[photo]
    return captions


def extended(caption: str, tags: Sequence[str]) -> str:
    """Each line followed by those of the tags that it lacks. kohya reads the first line, or else one at random."""
    return "\n".join(_extended_line(line, tags) if line.strip() else line for line in caption.splitlines())


def _extended_line(line: str, tags: Sequence[str]) -> str:
    new = [tag for tag in tags if f" {_normalised(tag)} " not in f" {_normalised(line)} "]
    return ", ".join(filter(None, [line.rstrip(" ,."), *new])) if new else line


def _normalised(text: str) -> str:
    return " ".join("".join(letter if letter.isalnum() else " " for letter in text.casefold()).split())
