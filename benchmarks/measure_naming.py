"""Cross-validate the search by source, beside a plain baseline, and remove each feature in turn.

    python benchmarks/measure_naming.py FILE ... [--ablate]

The files are those that `discod calibrate` is given. A label is right by the `everyday` rule, or by its own file's
if that is `strict`. Each source weighs as the root of its number of pairs.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from discod.arrays import unit
from discod.encoders.pretrained import open_encoder
from discod.evaluation.answers import read_pairs
from discod.evaluation.calibrate import choices_for, fit_ranking, folds_of
from discod.evaluation.trials import Case, Trial, embed_pairs, trials_of
from discod.naming.calibration import Calibration, calibration_for
from discod.naming.namer import Namer
from discod.naming.search import search
from discod.progress import silent
from discod.vocabulary.phrasebook import load_phrasebook
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import EVERYDAY, PERSONAL, USUAL

choices = cache(lambda trial, name: list(choices_for(trial, name)))
Answer = tuple[Case, int, list[str]]  # with its role and its ranked labels


def difference_of_means(cases: Sequence[Case], vocabulary: Vocabulary) -> list[Answer]:
    """Only plain words take part, which suits this baseline better than all phrases do."""
    is_plain = (vocabulary.is_core | vocabulary.marked(EVERYDAY)) & ~vocabulary.marked(PERSONAL)
    words = vocabulary.only(np.flatnonzero(is_plain & ~vocabulary.marked(USUAL)).tolist())
    directions, answers = unit(words.directions), []
    for case in cases:
        a, b = (directions @ images.mean(0) for images in case.sets)
        for role, scores in enumerate((np.minimum(a, b), a - b, b - a)):
            answers.append((case, role, [words.words[n].label for n in np.argsort(-scores)[:3]]))
    return answers


def cross_validated(trials: Sequence[Trial], calibration: Calibration, without: Sequence[str] = ()) -> list[Answer]:
    """Each pair is answered by weights that its source had no part in."""
    folds, answers = folds_of(trials), []
    firsts = {trial.case.pair: trial for trial in reversed(trials)}
    for fold in set(folds.values()):
        weights = {}
        for name in ("shared", "distinct"):
            made = [c for t in trials if folds[t.case.pair] != fold for c in choices(t, name)]
            kept = [key for key in made[0].measures if key.split()[0] not in without]
            fitted = fit_ranking([replace(c, measures={key: c.measures[key] for key in kept}) for c in made], {})
            weights[name] = dict.fromkeys(made[0].measures, 0.0) | fitted
        for trial in (trial for pair, trial in firsts.items() if folds[pair] == fold):
            found = search(trial.questions, trial.vocabulary, replace(calibration, **weights))
            labels = [[trial.vocabulary.words[word].label for word in ranking.words] for ranking in found]
            answers += [(trial.case, role, ranked) for role, ranked in enumerate(labels)]
    return answers


def summary(answers: Sequence[Answer], by_source: bool = False) -> str:
    rows = defaultdict(list)
    for case, role, labels in (answer for answer in answers if answer[0].pair.accepted[answer[1]]):
        hits = [case.pair.credit(label, role) for label in labels[:3]] or [0]
        for name in ("all", "distinct" if role else "shared", *[case.pair.source] * by_source):
            rows[name].append((hits[0] > 0, any(hits), hits[0] == 1, case.weight))
    means = {name: np.average(np.array(of)[:, :3], 0, np.array(of)[:, 3]) for name, of in rows.items()}
    return "; ".join("{} {:.3f}, top-3 {:.3f}, whole {:.3f}".format(name, *mean) for name, mean in means.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--ablate", action="store_true")
    arguments, encoder = parser.parse_args(), open_encoder()
    cases = embed_pairs([pair for file in arguments.files for pair in read_pairs(file)], encoder, silent)
    calibration, _ = calibration_for(encoder.record)
    namer = Namer.of(load_phrasebook(encoder), calibration)
    print("Difference of means:", summary(difference_of_means(cases, namer.book.vocabulary), by_source=True))
    trials = [trial for number in range(len(cases)) for trial in trials_of(number, cases, namer)]
    print("Cross-validated:", summary(cross_validated(trials, calibration), by_source=True))
    features = dict.fromkeys(key.split()[0] for key in (*calibration.shared, *calibration.distinct))
    for feature in features if arguments.ablate else ():
        print(f"Without {feature}:", summary(cross_validated(trials, calibration, [feature])), flush=True)


if __name__ == "__main__":
    main()
