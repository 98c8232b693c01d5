"""Pairs of sets with known answers, and the rules by which a label is right. docs/benchmarks.md has the file format.

A right label names one thing and has an accepted word, with or without a plural's ending. Besides, by the rule

- `strict`, it has at most three words, none of which belongs only to another of the three lists;
- `everyday`, it has at most four with no such leak, though a distinct label may repeat what is shared;
- `whole`, it is right by `everyday`, and each of its words is accepted or among the pair's `neutral` ones.
"""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from discod.errors import DiscodError
from discod.vocabulary.built_in import core_words
from discod.vocabulary.grammar import SMALL_WORDS

ROLES = ("shared", "only_a", "only_b")
RULES = {"strict": 3, "everyday": 4, "whole": 4}  # and the most words in a label
_PART_CREDIT = 0.3


@dataclass(frozen=True, eq=False)
class Pair:
    name: str
    sets: tuple[Path | tuple[Path, ...], ...]  # each a folder, or files
    accepted: tuple[tuple[str, ...], ...]  # for each of ROLES, the plainest word first; an empty one is not scored
    source: str
    rule: str
    neutral: tuple[str, ...] = ()  # words that make a label neither right nor wrong
    phrases: tuple[str, ...] = ()  # for each of ROLES, what people saw in the images, or ""

    def is_right(self, label: str, role: int) -> bool:
        words = label.lower().split()
        if self.rule != "strict" and words[:1] in (["a"], ["an"], ["the"]):
            words = words[1:]
        listed_in = [self._roles_of(word) for word in words]
        # But for the strict rule, a distinct label may repeat what is shared: "field hockey" against "ice hockey".
        harmless = {role} if self.rule == "strict" else {role, 0}
        for word, roles in zip(words, listed_in, strict=True):
            may_be_unlisted = self.rule != "whole" or word in SMALL_WORDS or word in self.neutral
            if roles.isdisjoint(harmless) and (roles or not may_be_unlisted):
                return False
        return any(role in roles for roles in listed_in) and _is_one_idea(words, RULES[self.rule])

    def has_leak(self, label: str, role: int) -> bool:
        """Whether a label has a word that belongs only to another of the three concepts."""
        return any(roles and role not in roles for roles in map(self._roles_of, label.lower().split()))

    def credit(self, label: str, role: int) -> float:
        """What a fit should learn from. A label with one accepted word may be wrong in its others."""
        if not replace(self, rule="everyday" if self.rule == "whole" else self.rule).is_right(label, role):
            return 0.0
        return 1.0 if replace(self, rule="whole").is_right(label, role) else _PART_CREDIT

    def _roles_of(self, word: str) -> set[int]:
        forms = {word, word.removesuffix("s"), word.removesuffix("es")}
        return {role for role, listed in enumerate(self.accepted) if not forms.isdisjoint(listed)}


def _is_one_idea(words: list[str], most: int) -> bool:
    if len(words) > most or {"or", "and"} & set(words) or set(",/;") & set("".join(words)):
        return False
    return len({_hues()[word] for word in words if word in _hues()}) < 2


@cache
def _hues() -> dict[str, str]:
    return {word.label: (*word.parents, word.label)[0] for word in core_words() if word.kind == "colour"}


def read_pairs(path: Path, rule: str | None = None) -> list[Pair]:
    if rule not in (None, *RULES):
        raise DiscodError(f"Unknown rule {rule!r}: use one of {', '.join(RULES)}.")
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise DiscodError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DiscodError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    pairs = [_parse(line, path, number) for number, line in enumerate(lines, 1) if line.strip()]
    if not pairs:
        raise DiscodError(f"{path} holds no pairs.")
    # Only the everyday rule knows empty lists, so they mark a file as written for it.
    usual = "strict" if all(all(pair.accepted) for pair in pairs) else "everyday"
    return [replace(pair, rule=rule or pair.rule or usual) for pair in pairs]


def _parse(line: str, path: Path, number: int) -> Pair:
    where = f"{path}, line {number}"
    try:
        fields = json.loads(line)
    except ValueError as error:
        raise DiscodError(f"{where}: not a JSON object ({error}).") from error
    if not isinstance(fields, dict):
        raise DiscodError(f"{where}: not a JSON object.")

    def texts(key: str, what: str, default: list[str] | None = None) -> list[str]:
        if not isinstance(value := fields.get(key, default), list) or not all(isinstance(text, str) for text in value):
            raise DiscodError(f"{where}: {key!r} must be {what}.")
        return value

    def images(key: str) -> Path | tuple[Path, ...]:
        is_folder = isinstance(fields.get(key), str)
        if not all(names := [fields[key]] if is_folder else texts(key, "a folder or a list of files") or [""]):
            raise DiscodError(f"{where}: {key!r} must be a folder or a list of files.")
        paths = tuple(path.parent / name for name in names)
        if missing := next((found for found in paths if not found.exists()), None):
            raise DiscodError(f"{where}: no such {'folder' if is_folder else 'file'}: {missing}")
        return paths[0] if is_folder else paths

    def words(key: str, default: list[str] | None = None) -> tuple[str, ...]:
        return tuple(word.strip().lower() for word in texts(key, "a list of words", default))

    sets, accepted = (images("a"), images("b")), tuple(map(words, ROLES))
    if (rule := fields.get("rule", "")) not in ("", *RULES):
        raise DiscodError(f"{where}: 'rule' must be one of {', '.join(RULES)}.")
    if len(phrases := words("phrases", ["".join(listed[:1]) for listed in accepted])) != len(ROLES):
        raise DiscodError(f"{where}: 'phrases' must have one entry each for {', '.join(ROLES)}.")
    name, source = f"line {number}", path.stem
    if all(isinstance(found, Path) for found in sets):
        name, source = f"{fields['a']} | {fields['b']}", "".join(Path(fields["a"]).parent.parts[:1])
    name, source = str(fields.get("name", name)), str(fields.get("source", source))
    return Pair(name, sets, accepted, source, rule, words("neutral", []), phrases)
