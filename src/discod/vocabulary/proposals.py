"""Phrases from the sentences that a vision-language model wrote."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from discod.vocabulary.built_in import DATA
from discod.vocabulary.grammar import SMALL_WORDS, stems
from discod.vocabulary.words import MAX_WORDS, OBJECT, Word

MAX_PROPOSALS = 60  # for a set
_PEOPLE = frozenset(("person", "people"))
# No phrase runs across these.
_BREAKS = re.compile(
    r"[^\w\s'-]|\b(?:and|or|but|is|are|was|were|has|have|can|be|while|that|which|who|it|its|this|there|they|their|we|see"
    r"|some|image|picture|photo|shows|depicts)\b"
)


def proposed_phrases(sentences: Iterable[str]) -> list[Word]:
    """Every run of a few words that could stand alone, those of most sentences first."""
    counts = Counter(phrase for sentence in sentences for phrase in dict.fromkeys(_runs(sentence)))
    labels = [label for label, _ in counts.most_common(MAX_PROPOSALS)]
    return [Word(label, "activity" if label.split()[0].endswith("ing") else OBJECT) for label in labels]


def is_withheld(label: str) -> bool:
    return not _withheld().isdisjoint(stems(re.sub(r"[-']", " ", label)))


def _runs(sentence: str) -> Iterator[str]:
    for clause in _BREAKS.split(sentence.casefold()):
        words = clause.split()
        for start, first in enumerate(words):
            for end in range(start + 1, min(start + MAX_WORDS, len(words)) + 1):
                # What stands just before a word for a person describes that person.
                is_personal = any(word in _PEOPLE or is_withheld(word) for word in words[start : end + 1])
                if not is_personal and SMALL_WORDS.isdisjoint((first, words[end - 1])):
                    yield " ".join(words[start:end])


@cache
def _withheld() -> frozenset[str]:
    lines = (DATA / "withheld.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(stem for line in lines if not line.startswith("#") for stem in stems(line))
