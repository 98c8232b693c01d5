"""Measure rare changes, false alarms and trends on people's everyday photos.

    python benchmarks/measure_drift.py ../shared rare sets large null trends quiet periods [--trials N]

The photos of ../shared/captioned are embedded once. New things come from ../shared/pairs and ../shared/wild.
"""

import argparse
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from make_labelled_pairs import caption_ideas

import discod
from discod.arrays import unit
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.read import table_of
from discod.settings import DEFAULT_MODEL
from discod.vocabulary.grammar import stems

THINGS = (
    *(f"pairs/clothing/*_{name}" for name in ("dress", "shoes", "tshirt")),
    *(f"pairs/grocery/*{name}" for name in ("pepper", "apple")),
    "wild/steel/*",
    "scenes/forest",
    "awkward/washers_*",
)
IDEAS = ("snow", "beach", "swimming pool", "bicycle", "water")
SHAPES = ((10, 10), (40, 40), (30, 300), (200, 200), (50, 50, 50, 50))
A_DAY, DAYS, REACHED = 40, 30, 0.2

compare, trend = (partial(call, encoder=DEFAULT_MODEL) for call in (discod.compare, discod.trend))


@cache
def embedded(pattern: Path) -> np.ndarray:
    return np.array(embed_set(table_of(f"{pattern}/*.jpg", ""), open_encoder()).embeddings)


def perturbed(rows: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """There are only so many photos. A copy has a cosine of 0.93 with its source."""
    return unit(generator.choice(rows, count) + generator.standard_normal((count, rows.shape[1]), np.float32) / 70)


def is_listed(result: discod.Comparison, name: str, count: int) -> bool:
    """Whether a change of that set is its first rows, with an F1 of 0.8."""
    changes = (change.rows for change in result.changes if change.set == name)
    return any(2 * np.sum(np.array(rows) < count) / (len(rows) + count) >= 0.8 for rows in changes)


def planted(shared: Path, trials: int, sizes: tuple[int, ...], count: int) -> None:
    usual, outcomes, seconds, others = embedded(shared / "captioned/images"), [], [], 0
    for trial in range(trials):
        generator, new = np.random.default_rng(trial), embedded(shared / THINGS[trial % len(THINGS)])
        if sum(sizes) > len(usual):
            sets, new = [perturbed(usual, size, generator) for size in sizes], perturbed(new, count, generator)
        else:
            sets, new = (
                np.split(generator.permutation(usual)[: sum(sizes)], np.cumsum(sizes)[:-1]),
                generator.permutation(new)[:count],
            )
        sets[-1][: len(new)], start = new, time.perf_counter()
        result = compare(*sets, seed=trial)
        seconds.append(time.perf_counter() - start)
        outcomes.append(is_listed(result, result.sets[-1].name, len(new)))
        others += len(result.changes) - outcomes[-1]
        print(
            " ",
            THINGS[trial % len(THINGS)],
            [(c.label, len(c.rows), round(c.p_value, 4)) for c in result.changes],
            flush=True,
        )
    print(
        f"{count} in {sizes}: listed in {sum(outcomes)} of {trials}; {others} other changes; {np.median(seconds):.1f} s"
    )


def rare(shared: Path, trials: int) -> None:
    planted(shared, trials, (1000, 1000), 12)


def sets(shared: Path, trials: int) -> None:
    planted(shared, trials, (300,) * 10, 20)
    planted(shared, trials, (20_000, 20_000), 200)


def large(shared: Path, trials: int) -> None:
    planted(shared, trials, (100_000, 100_000), 100)


def null(shared: Path, trials: int) -> None:
    usual = embedded(shared / "captioned/images")
    for sizes in SHAPES:
        draws = (np.random.default_rng([trial, *sizes]).permutation(usual)[: sum(sizes)] for trial in range(trials))
        runs = [compare(*np.split(rows, np.cumsum(sizes)[:-1]), seed=n).verdict for n, rows in enumerate(draws)]
        print(f"{sizes}: different in {runs.count('different')} of {trials}", flush=True)


def dated(rows: np.ndarray) -> pd.DataFrame:
    days = pd.date_range("2026-01-01", periods=len(rows) // A_DAY).strftime("%Y-%m-%d")
    return pd.DataFrame({"embedding": list(rows), "taken": np.repeat(days, A_DAY)})


def trends(shared: Path, trials: int) -> None:
    """From a random day on, at once or over four days, a fifth of the photos have a word in their captions."""
    usual, files = embedded(shared / "captioned/images"), sorted((shared / "captioned/images").glob("*.jpg"))
    ideas, outcomes = {idea.answer.partition(":")[0]: idea for idea in caption_ideas(shared / "captioned")}, []
    for trial in range(trials):
        generator, idea = np.random.default_rng(trial), ideas[IDEAS[trial % len(IDEAS)]]
        has, lacks = (
            generator.permutation(usual[[file in side for file in files]]) for side in (idea.usual, idea.lacks)
        )
        start, length = int(generator.integers(15, 26)), (1, 4)[trial % 2]
        shares = 0.005 + REACHED * np.clip((np.arange(DAYS) - start + 1) / length, 0, 1)
        is_new, rows = generator.random(DAYS * A_DAY) < shares.repeat(A_DAY), lacks[: DAYS * A_DAY]
        rows[is_new] = np.resize(has, (is_new.sum(), has.shape[1]))
        result = trend(dated(rows), "taken", seed=trial)
        named = [
            change for change in result.changes if set(stems(change.label)) & set(stems(idea.answer.replace(":", "")))
        ]
        is_timed = any(change.since and abs(result.periods.index(change.since) - start) <= 2 for change in named)
        outcomes.append((bool(named), is_timed, len(result.changes) > 1))
        print(
            " ",
            idea.answer[:12],
            start + 1,
            [(c.label, c.shape, c.since and c.since[-2:]) for c in result.changes],
            flush=True,
        )
    print("named {}; and its start within two days {}; with another change {}; of".format(*np.sum(outcomes, 0)), trials)


def quiet(shared: Path, trials: int) -> None:
    months = (
        np.random.default_rng(n).permutation(embedded(shared / "captioned/images"))[: DAYS * A_DAY]
        for n in range(trials)
    )
    print(f"a change in {sum(bool(trend(dated(rows), 'taken').changes) for rows in months)} of {trials} months")


def periods(shared: Path, _: int) -> None:
    seconds = []
    for days in (36, 36, 365):
        table = dated(perturbed(embedded(shared / "captioned/images"), days * A_DAY, np.random.default_rng(0)))
        start = time.perf_counter()
        trend(table, "taken", every="day")
        seconds.append(time.perf_counter() - start)
    print(f"36 days {seconds[1]:.1f} s, 365 days {seconds[2]:.1f} s: {seconds[2] / seconds[1]:.1f} times")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (rare, sets, large, null, trends, quiet, periods)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    for chosen in arguments.measures:
        measures[chosen](arguments.shared.resolve(), arguments.trials)
