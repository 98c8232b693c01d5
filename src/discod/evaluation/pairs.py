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

_NULL_SET_SIZE = 10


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
