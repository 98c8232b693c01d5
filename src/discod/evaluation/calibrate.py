"""Fit an encoder's calibration on pairs with known answers. docs/method.md explains the five regressions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from discod.encoders.embed import embed_set
from discod.errors import DiscodError
from discod.evaluation.answers import Pair
from discod.evaluation.ideas import absent_ideas
from discod.evaluation.trials import Case, Trial, plain_trial, trials_with_users_words, twin_trials, unanswerable_trials
from discod.inputs.find import find_images
from discod.naming.checks import seen_measures
from discod.naming.search import Ranking, search
from discod.progress import Progress, counted
from discod.stats.logit import Choice, Outcome, fit_choices, fit_outcomes
from discod.vocabulary.calibration import Calibration, default_calibration
from discod.vocabulary.phrasebook import Phrasebook, load_phrasebook

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

LEAST_PAIRS = 20
_RANKING_PENALTY, _CONFIDENCE_PENALTY = 0.1, 0.03
_RUNNER_UP_WEIGHT = 0.25
_WRONG_IDEAS = 2  # of each sort, for each set
_NEVER_NOTABLE = {"constant": -10.0}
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
    fitted = Calibration(encoder.files.name, encoder.fingerprint, count, {}, {}, _NEVER_NOTABLE, {}, {})

    plain = [plain_trial(case, book) for case in counted(cases, "Choosing phrases", progress)]

    def rankings(stage: str, with_unanswerable: bool = False) -> Iterator[tuple[Trial, int, Ranking]]:
        for number, usual in enumerate(counted(plain, stage, progress)):
            unanswerable = unanswerable_trials(number, usual, cases, book) if with_unanswerable else ()
            for trial in (usual, *twin_trials(usual), *trials_with_users_words(number, usual), *unanswerable):
                found = search(trial.sets, trial.vocabulary, fitted)
                yield from ((trial, role, [found.shared, *found.distinct][role]) for role in trial.roles)

    def fit_ranking(name: str, roles: list[int]) -> dict[str, float]:
        choices = [_choice(*asked) for asked in rankings(f"Ranking {name} words") if asked[1] in roles]
        return fit_choices(choices, _RANKING_PENALTY, getattr(prior, name))

    # The shared word is ranked by what the distinct ones have in common, and is then kept out of them. So the distinct
    # words are fitted twice: with no shared word, and with it. No confidence weights make every shared word notable.
    fitted = replace(fitted, distinct=fit_ranking("distinct", _DISTINCT))
    fitted = replace(fitted, shared=fit_ranking("shared", _SHARED), shared_confidence={})
    fitted = replace(fitted, distinct=fit_ranking("distinct", _DISTINCT))
    outcomes = [(asked[1], outcome) for asked in rankings("Confidence", True) for outcome in _outcomes(*asked)]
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


def _outcomes(trial: Trial, role: int, ranking: Ranking) -> Iterator[Outcome]:
    for place, position in enumerate(ranking.listed):
        is_right = trial.is_right(trial.vocabulary.words[position].label, role)
        measures = {name: values[place] for name, values in ranking.evidence.items()}
        yield Outcome(measures, is_right, trial.weight * (_RUNNER_UP_WEIGHT if place else 1))


def _sightings(cases: Sequence[Case], book: Phrasebook, progress: Progress) -> Iterator[Outcome]:
    """For each set: its plainest words, against everyday things and other pairs' plainest words."""
    plainest = sorted({listed[0] for case in cases for listed in case.pair.accepted if listed})
    generator = np.random.default_rng(1)
    for case in counted(cases, "Checks", progress):
        accepted = case.pair.accepted
        elsewhere = [word for word in plainest if not any(word in listed for listed in accepted)]
        for role, images in enumerate(case.sets, 1):
            true = [*accepted[0][:1], *accepted[role][:1]]
            wrong = (
                absent_ideas(case.pair, _WRONG_IDEAS, generator)
                + generator.permutation(elsewhere)[:_WRONG_IDEAS].tolist()
            )
            measures = seen_measures(images, book.ideas(true + wrong), book)
            for place in range(len(true) + len(wrong)):
                yield Outcome(
                    {name: values[place] for name, values in measures.items()}, place < len(true), case.weight
                )
