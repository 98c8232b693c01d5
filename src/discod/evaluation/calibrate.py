"""Fit an encoder's calibration on pairs with known answers. docs/method.md explains the five regressions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from discod.discovery.checks import seen_measures
from discod.discovery.search import Ranking, search
from discod.encoders.embed import embed_set
from discod.errors import DiscodError
from discod.evaluation.answers import Pair
from discod.evaluation.ideas import absent_ideas
from discod.evaluation.trials import Case, Trial, answerable_trials, unanswerable_trials
from discod.inputs.find import find_images
from discod.progress import Progress
from discod.stats.logit import Choice, fit_choices, fit_outcomes
from discod.vocabulary.calibration import Calibration, default_calibration
from discod.vocabulary.phrasebook import Phrasebook, load_phrasebook

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

LEAST_PAIRS = 20
_RANKING_PENALTY, _CONFIDENCE_PENALTY = 0.1, 0.03
_WRONG_IDEAS = 2  # of each sort, for each set
_SHARED, _DISTINCT = [0], [1, 2]


def calibrate(
    files: Sequence[Sequence[Pair]], encoder: "PretrainedEncoder", progress: Progress, from_scratch: bool = False
) -> Calibration:
    """Each file counts the same, however many pairs it has.

    The penalty draws the weights towards the default encoder's shipped ones, or `from_scratch` towards zero.
    """
    if (count := sum(map(len, files))) < LEAST_PAIRS:
        raise DiscodError(f"A calibration needs at least {LEAST_PAIRS} pairs with known answers; these are {count}.")
    cases = [
        Case(
            pair,
            [embed_set(find_images(folder, folder.name), encoder, progress).embeddings for folder in pair.folders],
            count / len(files) / len(pairs),
        )
        for pairs in files
        for pair in pairs
    ]
    if not all(any(case.pair.accepted[role] for case in cases) for role in (*_SHARED, *_DISTINCT)):
        raise DiscodError("A calibration needs pairs with shared words, and pairs with distinct words for each set.")
    book = load_phrasebook(encoder, progress)
    prior = Calibration("", "", 0, {}, {}, {}, {}, {}) if from_scratch else default_calibration()
    # With no confidence weights, every shared word counts as notable.
    fitted = Calibration(encoder.files.name, encoder.fingerprint, count, {}, {}, {}, {}, {})

    def rankings(stage: str, with_unanswerable: bool = False) -> Iterator[tuple[Trial, int, Ranking]]:
        for number, case in enumerate(cases):
            trials = list(answerable_trials(number, case, book))
            trials += unanswerable_trials(number, case, cases, book) if with_unanswerable else []
            for trial in trials:
                found = search(trial.sets, trial.vocabulary, fitted)
                yield from ((trial, role, [found.shared, *found.distinct][role]) for role in trial.roles)
            progress(stage, number + 1, count)

    choices = [_choice(*asked) for asked in rankings("Ranking shared words") if asked[1] in _SHARED]
    fitted = replace(fitted, shared=fit_choices(choices, _RANKING_PENALTY, prior.shared))
    choices = [_choice(*asked) for asked in rankings("Ranking distinct words") if asked[1] in _DISTINCT]
    fitted = replace(fitted, distinct=fit_choices(choices, _RANKING_PENALTY, prior.distinct))
    outcomes = [
        (role, _outcome(trial, role, ranking))
        for trial, role, ranking in rankings("Confidence", True)
        if ranking.listed
    ]
    shared, distinct = ([outcome for role, outcome in outcomes if role in roles] for roles in (_SHARED, _DISTINCT))
    return replace(
        fitted,
        shared_confidence=fit_outcomes(shared, _CONFIDENCE_PENALTY, prior.shared_confidence),
        distinct_confidence=fit_outcomes(distinct, _CONFIDENCE_PENALTY, prior.distinct_confidence),
        seen=fit_outcomes(list(_sightings(cases, book, progress)), _CONFIDENCE_PENALTY, prior.seen),
    )


def _choice(trial: Trial, role: int, ranking: Ranking) -> Choice:
    eligible = np.flatnonzero(ranking.eligible)
    right = np.array([trial.is_right(trial.vocabulary.words[position].label, role) for position in eligible], bool)
    return Choice({name: values[eligible] for name, values in ranking.measures.items()}, right, trial.weight)


def _outcome(trial: Trial, role: int, ranking: Ranking) -> Choice:
    right = [trial.is_right(trial.vocabulary.words[position].label, role) for position in ranking.listed]
    return Choice(ranking.evidence, np.array(right), trial.weight)


def _sightings(cases: Sequence[Case], book: Phrasebook, progress: Progress) -> Iterator[Choice]:
    """For each set: its plainest words, against everyday things and other pairs' plainest words."""
    plainest = sorted({listed[0] for case in cases for listed in case.pair.accepted if listed})
    generator = np.random.default_rng(1)
    for number, case in enumerate(cases):
        accepted = case.pair.accepted
        elsewhere = [word for word in plainest if not any(word in listed for listed in accepted)]
        for role, images in enumerate(case.sets, 1):
            true = [*accepted[0][:1], *accepted[role][:1]]
            wrong = (
                absent_ideas(case.pair, _WRONG_IDEAS, generator)
                + generator.permutation(elsewhere)[:_WRONG_IDEAS].tolist()
            )
            measures = seen_measures(images, book.ideas(true + wrong), book)
            yield Choice(measures, np.arange(len(true) + len(wrong)) < len(true), case.weight)
        progress("Checks", number + 1, len(cases))
