"""Pairs of sets with known answers, and the rules by which a label is right. See docs/benchmarks.md."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from discod.errors import DiscodError
from discod.vocabulary.built_in import core_words

ROLES = ("shared", "only_a", "only_b")
RULES = {"strict": 3, "everyday": 4}  # and the most words in a label


@dataclass(frozen=True)
class Pair:
    name: str
    folders: tuple[Path, Path]
    accepted: tuple[tuple[str, ...], ...]  # for each of ROLES, the plainest word first; an empty one is not scored
    source: str  # the top folder of its first set
    rule: str

    def is_right(self, label: str, role: int) -> bool:
        words = label.lower().split()
        if self.rule == "everyday" and words[:1] in (["a"], ["an"], ["the"]):
            words = words[1:]
        listed_in = [self._roles_of(word) for word in words]
        # The everyday rule lets a distinct label repeat what is shared: "field hockey" against "ice hockey".
        harmless = {role, 0} if self.rule == "everyday" else {role}
        is_leak = any(roles and not roles & harmless for roles in listed_in)
        return any(role in roles for roles in listed_in) and not is_leak and _is_one_idea(words, RULES[self.rule])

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
        raise DiscodError(f"Unknown rule {rule!r}: use {' or '.join(RULES)}.")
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
    for key in ("a", "b"):
        if not isinstance(fields, dict) or not isinstance(fields.get(key), str) or not fields[key]:
            raise DiscodError(f"{where}: {key!r} must name a folder.")
        if not (path.parent / fields[key]).exists():
            raise DiscodError(f"{where}: no such folder: {path.parent / fields[key]}")
    for key in ROLES:
        if not isinstance(fields.get(key), list) or not all(isinstance(word, str) for word in fields[key]):
            raise DiscodError(f"{where}: {key!r} must be a list of words.")
    if (rule := fields.get("rule", "")) not in ("", *RULES):
        raise DiscodError(f"{where}: 'rule' must be {' or '.join(RULES)}.")
    accepted = tuple(tuple(word.strip().lower() for word in fields[key]) for key in ROLES)
    folders = path.parent / fields["a"], path.parent / fields["b"]
    source = "".join(Path(fields["a"]).parent.parts[:1])
    return Pair(f"{fields['a']} | {fields['b']}", folders, accepted, source, rule)
