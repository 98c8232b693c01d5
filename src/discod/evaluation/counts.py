"""Score the lists of files and the checks against people's labels, in sets where only some images have a phrase."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from discod.evaluation.answers import Pair
from discod.evaluation.ideas import absent_ideas
from discod.evaluation.pairs import Compare, files_of, mean_of
from discod.progress import Progress, counted

_SET_SIZE, _SHARES = 30, (0.4, 0.8)


def score_counts(pairs: Sequence[Pair], compare: Compare, seed: int, progress: Progress) -> dict[str, Any]:
    """The first set has a pair's first phrase in 40% to 80% of its images. A second of 30 has it in one."""
    generator, rows = np.random.default_rng(seed), list[dict[str, Any]]()
    for pair in counted([pair for pair in pairs if pair.phrases[1]], "Counts", progress):
        having, lacking = ([files[n] for n in generator.permutation(len(files))] for files in map(files_of, pair.sets))
        share = generator.uniform(*_SHARES)
        size = int(min(_SET_SIZE, (len(having) - 1) / share, len(lacking) / (2 - share)))
        count, outliers = round(share * size), int(size == _SET_SIZE)
        if not count:
            continue
        first = having[:count] + lacking[: size - count]
        second = having[count : count + outliers] + lacking[size - count : 2 * size - count - outliers]
        true, absent = compare(first, second, check=[pair.phrases[1], *absent_ideas(pair, 1, generator)]).checks
        truth = {str(file.absolute()) for file in having[: count + outliers]}
        rows.append(
            {
                "phrase": pair.phrases[1],
                "f1": 2 * len(truth.intersection(true.files)) / (len(truth) + len(true.files)),
                "error": abs(true.coverage[0] - count / size),
                "counted": true.is_counted,
                "true_hold": true.holds and true.strongest_in == 0 if outliers else None,
                "absent_hold": absent.holds,
            }
        )
    by_phrase = defaultdict(list)
    for row in rows:
        by_phrase[row["phrase"]].append(row["f1"])
    names = ("f1", "error", "counted", "true_hold", "absent_hold")
    figures = {name: mean_of([row[name] for row in rows if row[name] is not None]) for name in names}
    return figures | {"mixtures": len(rows), "phrases": {phrase: mean_of(f1) for phrase, f1 in by_phrase.items()}}
