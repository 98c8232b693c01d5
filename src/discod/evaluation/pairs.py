"""Score stage 1 on pairs of sets with known answers. `answers` has the rules."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from discod.evaluation.answers import Pair
from discod.evaluation.ideas import absent_ideas
from discod.inputs.images.find import find_images
from discod.progress import Progress
from discod.results.comparison.record import Concept
from discod.results.comparison.result import Comparison
from discod.settings import LIKELY

_NULL_SET_SIZE = 10
_ABSENT_IDEAS = 3  # for each pair
_CONFIDENCE_EDGES = (0, 0.25, 0.5, 0.75, 0.9, 1)

Compare = Callable[..., Comparison]


def score_method(pairs: Sequence[Pair], compare: Compare, progress: Progress) -> dict[str, Any]:
    start, results = time.perf_counter(), []
    for pair in pairs:
        results.append(compare(*map(files_of, pair.sets)))
        progress("Pairs", len(results), len(pairs))
    return {
        "pairs": len(pairs),
        "called_different": sum(result.verdict == "different" for result in results),
        "seconds_per_pair": (time.perf_counter() - start) / len(pairs),
    } | score_concepts(pairs, [[result.shared, *(found.distinct for found in result.sets)] for result in results])


def score_concepts(pairs: Sequence[Pair], concepts: Sequence[list[list[Concept]]]) -> dict[str, Any]:
    """`concepts` holds, for each pair and role, the ranked concepts."""

    def hits(depth: int) -> np.ndarray:  # [pairs, roles]
        return np.array(
            [
                [any(pair.is_right(found.label, role) for found in ranked[:depth]) for role, ranked in enumerate(lists)]
                for pair, lists in zip(pairs, concepts, strict=True)
            ]
        )

    first, three, sources = hits(1), hits(3), np.array([pair.source for pair in pairs])
    scored = np.array([list(map(bool, pair.accepted)) for pair in pairs])
    is_shared = np.arange(scored.shape[1]) == 0
    confidences = np.array([[(ranked[0].confidence or 0) if ranked else 0 for ranked in lists] for lists in concepts])

    def tops(among: np.ndarray) -> dict[str, float | None]:
        return {"top1": mean_of(first[among]), "top3": mean_of(three[among])}

    return tops(scored) | {
        "concepts": int(scored.sum()),
        "all_three": (first | ~scored).all(1).mean(),
        "shared_top1": mean_of(first[scored & is_shared]),
        "distinct_top1": mean_of(first[scored & ~is_shared]),
        "calibration": score_confidence(confidences[scored], first[scored]),
        "sources": {str(source): tops(scored & (sources == source)[:, None]) for source in dict.fromkeys(sources)},
        "answers": [
            {
                "pair": pair.name,
                "labels": [[found.label for found in ranked] for ranked in lists],
                "confidence": confidences[number].tolist(),
                "right": [
                    bool(hit) if counts else None for hit, counts in zip(first[number], scored[number], strict=True)
                ],
            }
            for number, (pair, lists) in enumerate(zip(pairs, concepts, strict=True))
        ],
    }


def score_confidence(confidences: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """Of first labels. `error` is the expected calibration error: the mean gap between confidence and accuracy."""
    places = np.digitize(confidences, _CONFIDENCE_EDGES[1:-1])
    bins = [
        {
            "from": low,
            "to": high,
            "count": int(inside.sum()),
            "confidence": confidences[inside].mean(),
            "right": right[inside].mean(),
        }
        for place, (low, high) in enumerate(itertools.pairwise(_CONFIDENCE_EDGES))
        if (inside := places == place).any()
    ]
    return {
        "confident": mean_of(confidences >= LIKELY),
        "right_when_confident": mean_of(right[confidences >= LIKELY]),
        "error": sum(entry["count"] * abs(entry["confidence"] - entry["right"]) for entry in bins) / max(len(right), 1),
        "bins": bins,
    }


def score_checks(pairs: Sequence[Pair], compare: Compare, seed: int, progress: Progress) -> dict[str, Any]:
    """How often a check holds: of each set's plainest word, for that set, and of things that are in no photo."""
    generator, true, absent = np.random.default_rng(seed), [], []
    for number, pair in enumerate(pairs, 1):
        wanted = {phrase: position for position, phrase in enumerate(pair.phrases[1:]) if phrase}
        for check in compare(
            *map(files_of, pair.sets), check=[*wanted, *absent_ideas(pair, _ABSENT_IDEAS, generator)]
        ).checks:
            if check.label in wanted:
                true.append(check.holds and check.strongest_in == wanted[check.label])
            else:
                absent.append(check.holds)
        progress("Checks", number, len(pairs))
    return {"true": len(true), "true_hold": mean_of(true), "absent": len(absent), "absent_hold": mean_of(absent)}


def null_splits(pairs: Sequence[Pair], trials: int, seed: int) -> Iterator[tuple[list[Any], list[Any]]]:
    """Twenty of the pairs' photos, split at random in two: sets that differ by chance alone."""
    pool = list(dict.fromkeys(file for pair in pairs for given in pair.sets for file in files_of(given)))
    generator = np.random.default_rng(seed)
    for _ in range(trials):
        drawn = [pool[index] for index in generator.permutation(len(pool))[: 2 * _NULL_SET_SIZE]]
        yield drawn[::2], drawn[1::2]


def files_of(given: Path | Sequence[Path]) -> list[Any]:
    return list(find_images(given if isinstance(given, Path) else list(given), "pairs"))


def mean_of(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None
