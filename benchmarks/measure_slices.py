"""Measure the error rates of the test of slices.

    python benchmarks/measure_slices.py ../shared null steady

`null` deals real photos into sets at random. `steady` simulates months in which twenty words' daily shares wander.
"""

import argparse
from pathlib import Path

import numpy as np

from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.read import table_of
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.slices.clusters import by_clusters
from discod.slices.history import runs_of
from discod.slices.measured import by_pixels
from discod.slices.phrases import Phrases
from discod.slices.population import Population
from discod.slices.significance import SliceTest
from discod.slices.slice import Slice, Source, Variable
from discod.slices.verdict import overall_p_value
from discod.stats.permutation import ALPHA, PERMUTATIONS, permutation_p_value
from discod.vocabulary.phrasebook import load_phrasebook

SHAPES = ((10, 10), (40, 40), (30, 300), (200, 200), (50, 50, 50, 50))
POOLS, SPLITS = 4, 50  # for each shape; slices do not depend on the split, so a pool's are made once
DAYS, A_DAY, WORDS, MONTHS = 30, 40, 20, 200


def null(shared: Path) -> None:
    encoder, generator = open_encoder(), np.random.default_rng(0)
    namer = Namer.of(load_phrasebook(encoder), calibration_for(encoder.record)[0])
    photos = [sorted(shared.glob(pattern)) for pattern in ("scenes/*/*.jpg", "wild/*/*/*.jpg")]
    for sizes in SHAPES:
        by_slices = verdicts = 0
        for pool in range(POOLS):
            files = list(generator.permutation(photos[pool % 2])[: sum(sizes)])
            population = Population([embed_set(table_of(files, ""), encoder, measure=True)])
            rows = np.arange(len(population))
            slices = [*by_pixels(population.levels), *Phrases(population, namer, rows).propose()]
            slices += by_clusters(population, namer.book)
            scores = population.embeddings(rows) @ namer.book.test_directions([population.embeddings(rows)]).T
            for _ in range(SPLITS):
                sets = generator.permutation(np.repeat(range(len(sizes)), sizes))
                of_slices = SliceTest(slices, Variable.of_sets(sets, rows)).min_p_value
                whole = permutation_p_value([scores[sets == n] for n in range(len(sizes))], generator, count=399)
                by_slices += of_slices <= ALPHA
                verdicts += overall_p_value(whole, of_slices, min(sizes), PERMUTATIONS) <= ALPHA
        print(f"{sizes}: different in {verdicts} of {POOLS * SPLITS}; by the slices alone in {by_slices}", flush=True)


def steady(_: Path) -> None:
    days, generator = np.arange(DAYS).repeat(A_DAY), np.random.default_rng(0)
    variable = Variable(days, runs_of(DAYS), np.arange(len(days)), is_time=True)

    def has_change(shares: np.ndarray, correlation: float) -> bool:
        size = 1 / max(correlation, 1e-9) - 1  # of the beta distribution that gives this correlation within a day
        daily = generator.beta(shares * size, (1 - shares) * size)
        masks = generator.random((WORDS, len(days))) < daily[:, days]
        return SliceTest([Slice(Source.PHRASE, "", "", mask) for mask in masks], variable).min_p_value <= ALPHA

    for correlation in (0, 0.02, 0.1):
        shares = np.full((WORDS, DAYS), 0.2)
        false = np.mean([has_change(shares, correlation) for _ in range(MONTHS)])
        found = []
        for before in (0.01, 0.05):
            shares[0] = np.where(np.arange(DAYS) < 20, before, 0.25)
            found.append(float(np.mean([has_change(shares, correlation) for _ in range(MONTHS // 2)])))
        print(f"correlation {correlation}: a false change in {false:.3f}; a step to 25% from 1% and from 5%: {found}")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (null, steady)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("measures", nargs="+", choices=measures)
    arguments = parser.parse_args()
    for chosen in arguments.measures:
        measures[chosen](arguments.shared.resolve())
