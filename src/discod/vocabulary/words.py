"""The words that can be an answer, their kinds, and the text format that lists them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from discod.errors import DiscodError

WordsInput = str | os.PathLike[str] | Iterable[str]

OBJECT = "object"
BROAD = "~"  # a class too wide to be the first thing said, such as "animal"
USUAL = "*"  # true of most pictures, so never offered as shared
MAX_WORDS = 50_000
_MAX_FILE_BYTES = 5_000_000


def _captions(pattern: str, *carriers: str) -> tuple[str, ...]:
    return tuple(pattern.replace("@", carrier) for carrier in carriers)


_SCENE = _captions("a photo of @, {}", "an object", "an animal", "a house")
_PICTURE = _captions("a {} photo of @", "an object", "an animal", "a house")
_SURFACE = _captions("a photo of a {} @", "object", "car", "bag", "bird")
_BODY = _captions("a photo of a {} @", "object", "box", "animal")

# A word is embedded as the mean of its kind's captions. Said of several unlike things, "orange" is a colour and
# no longer a fruit, and what is left in common is the attribute.
CAPTIONS: dict[str, tuple[str, ...]] = {
    OBJECT: ("a photo of a {}",),
    "colour": _SURFACE,
    "pattern": _SURFACE,
    "material": _BODY,
    "shape": _BODY,
    "state": _BODY,
    "action": _captions("a photo of @ {}", "a person", "an animal"),
    "mood": _captions("a photo of a {} @", "person", "animal"),
    "appearance": _captions("a photo of a @, {}", "man", "woman"),
    "place": _captions("a photo of @, {} in the background", "an object", "an animal"),
    "background": _SCENE,
    "lighting": (*_PICTURE, "{} lighting"),
    "weather": _SCENE,
    "view": _SCENE,
    "style": _captions("a {} of @", "an object", "an animal", "a house"),
    # Some flaws are adjectives and some are nouns: "a blurry photo", but "a photo with motion blur".
    "quality": (*_PICTURE, *_captions("a photo of @ with {}", "an object", "an animal", "a house")),
    "overlay": _captions("a photo of @ with a {}", "an object", "an animal", "a house"),
}
# A kind whose words all say much the same is centred on a wider one, or little would be left of them.
CENTRED_ON = {"overlay": "quality"}
# Kinds that differ only in grammar compete as one. Alone, a small kind would have a confident winner in any image.
SAME_QUESTION = {
    "background": "place",
    "weather": "lighting",
    "mood": "action",
    "appearance": "action",
    "view": "action",
    "overlay": "quality",
}


@dataclass(frozen=True)
class Word:
    label: str
    kind: str = OBJECT
    parent: str | None = None  # the label of a wider word of the same kind
    mark: str = ""  # BROAD, USUAL or none

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.label.casefold()

    @property
    def captions(self) -> list[str]:
        return [caption.replace("{}", self.label) for caption in CAPTIONS[self.kind]]


def users_words(given: WordsInput | None, required: bool = False) -> list[Word]:
    if given is None:
        if required:
            raise DiscodError("To search only your own words, give a word list (--words).")
        return []
    return read_words(given) if isinstance(given, str | os.PathLike) else parse_words(given, "The word list")


def read_words(path: str | os.PathLike[str]) -> list[Word]:
    path = Path(path).expanduser()
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise DiscodError(f"{path} is larger than {_MAX_FILE_BYTES // 10**6} MB, the limit for a word list.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DiscodError(f"Cannot read the word list {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DiscodError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    return parse_words(text.splitlines(), str(path))


def parse_words(lines: Iterable[str], origin: str) -> list[Word]:
    """Read "[kind]" headings, "wider: narrower, narrower" lines and plain lists. A word keeps its first parent."""
    words: dict[tuple[str, str], Word] = {}
    kind = OBJECT

    def add(text: str, parent: str | None) -> str:
        text = text.strip().strip('"')
        mark = text[0] if re.match(r"[~*]\w", text) else ""
        label = " ".join(text.removeprefix(mark).split())
        word = Word(label, kind, parent, mark)
        if label:
            known = words.get(word.key, word)
            words[word.key] = Word(known.label, kind, known.parent or parent, known.mark or mark)
        return label

    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise DiscodError(f"{origin} is not UTF-8 text; save it as UTF-8.")
        if line.lstrip(' \t"').startswith("#"):
            continue
        if heading := re.fullmatch(r'[\s"]*\[(.*)\][\s",;]*', line):
            kind = heading[1].strip().lower().replace("color", "colour")
            if kind not in CAPTIONS:
                raise DiscodError(f"{origin}, line {number}: no kind {kind!r}; use one of {', '.join(CAPTIONS)}.")
            continue
        wider, narrower = line.split(": ", 1) if ": " in line else ("", line)
        parent = add(wider, None) or None
        for text in re.split(r"[,;\t]", narrower):
            add(text, parent)
    if not words:
        raise DiscodError(f"{origin} holds no words.")
    if len(words) > MAX_WORDS:
        raise DiscodError(f"{origin} holds {len(words):,} words; the limit is {MAX_WORDS:,}.")
    return list(words.values())
