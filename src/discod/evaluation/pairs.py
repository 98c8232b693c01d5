"""Score stage 1 on pairs of sets with known answers. The file format and the rule are in docs/benchmarks.md."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from discod.errors import DiscodError
from discod.inputs.find import find_images
from discod.progress import Progress
from discod.records.comparison import Comparison
from discod.vocabulary.built_in import core_words

ROLES = ("shared", "only_a", "only_b")
_NULL_SET_SIZE = 10


@dataclass(frozen=True)
class Pair:
    name: str
    folders: tuple[Path, Path]
    accepted: tuple[frozenset[str], ...]  # for each of ROLES
    source: str  # the top folder of its first set


def read_pairs(path: Path) -> list[Pair]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise DiscodError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DiscodError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    pairs = [_parse(line, path, number) for number, line in enumerate(lines, 1) if line.strip()]
    if not pairs:
        raise DiscodError(f"{path} holds no pairs.")
    return pairs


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
    accepted = tuple(frozenset(word.strip().lower() for word in fields[key]) for key in ROLES)
    folders = path.parent / fields["a"], path.parent / fields["b"]
    return Pair(f"{fields['a']} | {fields['b']}", folders, accepted, "".join(Path(fields["a"]).parent.parts[:1]))


def is_right(label: str, accepted: Sequence[frozenset[str]], role: int) -> bool:
    words = label.lower().split()
    # For each word, the roles whose lists hold it.
    roles = [
        {
            other
            for other, listed in enumerate(accepted)
            if listed & {word, word.removesuffix("s"), word.removesuffix("es")}
        }
        for word in words
    ]
    named, leaked = any(role in found for found in roles), any(found and role not in found for found in roles)
    return named and not leaked and _is_one_idea(words)


def _is_one_idea(words: list[str]) -> bool:
    if len(words) > 3 or {"or", "and"} & set(words) or set(",/;") & set("".join(words)):
        return False
    return len(words) == 1 or len({_HUES[word] for word in words if word in _HUES}) < 2


_HUES = {word.label: word.parents or word.label for word in core_words() if word.kind == "colour"}


def score_labels(pairs: Sequence[Pair], labels: Sequence[list[list[str]]]) -> dict[str, Any]:
    """`labels` holds, for each pair and role, the ranked labels."""

    def hits(depth: int) -> np.ndarray:  # [pairs, roles]
        return np.array(
            [
                [
                    any(is_right(label, pair.accepted, role) for label in ranked[:depth])
                    for role, ranked in enumerate(lists)
                ]
                for pair, lists in zip(pairs, labels, strict=True)
            ]
        )

    first, three, sources = hits(1), hits(3), np.array([pair.source for pair in pairs])
    return {
        "top1": first.mean(),
        "top3": three.mean(),
        "all_three": first.all(1).mean(),
        "shared_top1": first[:, 0].mean(),
        "distinct_top1": first[:, 1:].mean(),
        "sources": {
            str(source): {"top1": first[sources == source].mean(), "top3": three[sources == source].mean()}
            for source in dict.fromkeys(sources)
        },
        "answers": [
            {"pair": pair.name, "labels": lists, "right": right.tolist()}
            for pair, lists, right in zip(pairs, labels, first, strict=True)
        ],
    }


def score_method(pairs: Sequence[Pair], compare: Callable[..., Comparison], progress: Progress) -> dict[str, Any]:
    start, results = time.perf_counter(), []
    for pair in pairs:
        results.append(compare(*pair.folders))
        progress("Pairs", len(results), len(pairs))
    labels = [
        [
            [concept.label for concept in ranked]
            for ranked in (result.shared, *(found.distinct for found in result.sets))
        ]
        for result in results
    ]
    return {
        "pairs": len(pairs),
        "called_different": sum(result.verdict == "different" for result in results),
        "seconds_per_pair": (time.perf_counter() - start) / len(pairs),
    } | score_labels(pairs, labels)


def null_splits(pairs: Sequence[Pair], trials: int, seed: int) -> Iterator[tuple[list[Any], list[Any]]]:
    """Twenty of the pairs' photos, split at random in two: sets that differ by chance alone."""
    folders = dict.fromkeys(folder for pair in pairs for folder in pair.folders)
    pool = find_images(list(folders), "pool").sources
    generator = np.random.default_rng(seed)
    for _ in range(trials):
        drawn = [pool[index] for index in generator.permutation(len(pool))[: 2 * _NULL_SET_SIZE]]
        yield drawn[::2], drawn[1::2]
