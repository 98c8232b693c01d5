"""The words that can be an answer, and their kinds."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

OBJECT = "object"
# Marks, which stand before a word in a list.
EVERYDAY = "+"  # a name that most people would say first
PERSONAL = "!"  # says something of a person that `compare` never volunteers; checks and audits may use it
WHO = "@"  # a person's apparent sex or age, which is judged against the other such words; captions never say it
OF_THINGS = "^"  # would be a judgement if said of a person, so `compare` says it only of sets without people
BROAD = "~"  # a class too wide to be the first thing said, such as "animal"
USUAL = "*"  # true of most pictures, so never offered as shared
MAX_WORDS = 4  # in a built-in or proposed phrase


def _captions(pattern: str, *carriers: str) -> tuple[str, ...]:
    return tuple(pattern.replace("@", carrier) for carrier in carriers)


_SCENE = _captions("a photo of @, {}", "an object", "an animal", "a house")
_PICTURE = _captions("a {} photo of @", "an object", "an animal", "a house")
_SURFACE = _captions("a photo of a {} @", "object", "car", "bag", "bird")
_BODY = _captions("a photo of a {} @", "object", "box", "animal")

# The kinds that answer "what is this a picture of?". All other kinds are attributes.
SUBJECT_CAPTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((OBJECT, "occupation", "scene", "picture"), ("a photo of a {}",)),
    **dict.fromkeys(("activity", "sport", "event", "detail"), ("a photo of {}",)),
}
SURROUNDINGS = ("place", "background", "scene")  # what lies around a subject: a "water bird" is not water
KINDS_WITH_PEOPLE = ("activity", "sport", "occupation", "event")
# A word is embedded as the mean of its kind's captions. Said of several unlike things, "orange" is a colour and
# no longer a fruit, and what is left in common is the attribute.
CAPTIONS: dict[str, tuple[str, ...]] = {
    **SUBJECT_CAPTIONS,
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
CENTRED_ON = {"overlay": "quality", **dict.fromkeys(SUBJECT_CAPTIONS, OBJECT)}
# Kinds that differ only in grammar compete as one. Alone, a small kind would have a confident winner in any image.
SAME_QUESTION = {
    "background": "place",
    "weather": "lighting",
    "mood": "action",
    "appearance": "action",
    "view": "action",
    "overlay": "quality",
    **dict.fromkeys(SUBJECT_CAPTIONS, OBJECT),
}


class Word(NamedTuple):
    label: str
    kind: str = OBJECT
    parents: tuple[str, ...] = ()  # the labels of wider words
    mark: str = ""
    is_core: bool = False  # an attribute or a common object

    @property
    def key(self) -> tuple[str, str]:
        return key_of(self.label, self.kind)

    @property
    def is_subject(self) -> bool:
        return self.kind in SUBJECT_CAPTIONS

    def joined(self, other: "Word") -> "Word":
        """The same word, with what another mention of it adds."""
        mark = other.mark if self.mark in ("", EVERYDAY) and other.mark else self.mark
        return self._replace(parents=tuple(dict.fromkeys(self.parents + other.parents)), mark=mark)

    @property
    def captions(self) -> list[str]:
        return [caption.replace("{}", self.label) for caption in CAPTIONS[self.kind]]


def key_of(label: str, kind: str) -> tuple[str, str]:
    """A label is one word among all subjects, and another in each kind of attribute: "orange" is two."""
    return OBJECT if kind in SUBJECT_CAPTIONS else kind, label.casefold()


def merged(*lists: Iterable[Word]) -> list[Word]:
    words: dict[tuple[str, str], Word] = {}
    for word in itertools.chain(*lists):
        key = word.key
        words[key] = words[key].joined(word) if key in words else word
    return list(words.values())
