"""Fit an encoder's calibration on pairs with known answers, by five regressions with a ridge penalty.

- `seen`: logistic, on each set's images for its own phrase, the other set's, and random absent words.
- `distinct`, `shared`: conditional logit, on the pairs, some made small or given outliers or a user's word list.
- `distinct_confidence`, `shared_confidence`: logistic, on sources that the ranking was not fitted on, and on searches
  with no right answer.

A source weighs as the root of its number of pairs. The shipped weights come from `discod calibrate --from-scratch` on
the tuning pairs of benchmarks/make_labelled_pairs.py, make_everyday_pairs.py and make_pairs.py, and ../shared/pairs.
SigLIP 2's start from those, and are fitted on ../shared/wild alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from discod.errors import DiscodError
from discod.evaluation.answers import ROLES, Pair
from discod.evaluation.presence_labels import choices_of, labelled_images
from discod.evaluation.trials import Case, Trial, embed_pairs, trials_of
from discod.naming.calibration import Calibration, Weights, default_calibration
from discod.naming.namer import Namer
from discod.naming.ranking import wording
from discod.naming.search import Ranking, search
from discod.progress import Progress, counted
from discod.stats.logit import Choice, Outcome, fit_choices, fit_outcomes
from discod.vocabulary.phrasebook import Phrasebook, load_phrasebook

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

MIN_PAIRS = 20
_FOLDS = 5
_SEEN_PENALTY, _RANKING_PENALTY, _CONFIDENCE_PENALTY = 0.03, 0.3, 0.1
_RUNNER_UP_WEIGHT = 0.25
_ROLES_OF = {"shared": [0], "distinct": [1, 2]}


def calibrate(
    pairs: Sequence[Pair], encoder: "PretrainedEncoder", progress: Progress, from_scratch: bool = False
) -> Calibration:
    """The penalty draws the weights towards the default encoder's shipped ones, or `from_scratch` towards zero."""
    if len(pairs) < MIN_PAIRS:
        raise DiscodError(f"A calibration needs at least {MIN_PAIRS} pairs with known answers; these are {len(pairs)}.")
    if not all(any(pair.accepted[role] for pair in pairs) for role in range(len(ROLES))):
        raise DiscodError("A calibration needs pairs with shared words, and pairs with distinct words for each set.")
    prior = Calibration("", "", 0, {}, {}, {}, {}, {}) if from_scratch else default_calibration()
    prior = replace(prior, encoder=encoder.files.name, fingerprint=encoder.fingerprint, pairs=len(pairs))
    cases, book = embed_pairs(pairs, encoder, progress), load_phrasebook(encoder, progress)

    namer = Namer.of(book, fit_presence(cases, book, prior, progress))
    trials = [trial for n in counted(range(len(cases)), "Searching", progress) for trial in trials_of(n, cases, namer)]
    return fit_naming(trials, namer.presence.calibration)


def fit_presence(cases: Sequence[Case], book: Phrasebook, prior: Calibration, progress: Progress) -> Calibration:
    means = [np.vstack(case.sets).mean(0) for case in cases]
    typical = np.average(means, axis=0, weights=[case.weight for case in cases])
    namer = Namer.of(book, replace(prior, typical_image=typical.astype(float).round(5).tolist()))
    choices = [
        choice
        for seen in counted(labelled_images(cases, namer), "Judging", progress)
        for choice in choices_of(seen, namer)
    ]
    return replace(namer.presence.calibration, seen=fit_choices(choices, _SEEN_PENALTY, prior.seen))


def fit_naming(trials: Sequence[Trial], prior: Calibration) -> Calibration:
    """Confidence is fitted on answers for sources that their ranking has not seen, since a user's is such a source."""
    choices = {name: [(trial, choice) for trial in trials for choice in choices_for(trial, name)] for name in _ROLES_OF}
    folds = folds_of(trials)

    def ranking_without(fold: int | None) -> Calibration:
        shared, distinct = (
            fit_ranking(
                [choice for trial, choice in made if folds[trial.case.pair] != fold] or [choice for _, choice in made],
                getattr(prior, name),
            )
            for name, made in choices.items()
        )
        return replace(prior, shared=shared, distinct=distinct)

    unseen, confidence = {fold: ranking_without(fold) for fold in set(folds.values())}, dict[str, dict[str, float]]()
    for name, roles in _ROLES_OF.items():  # the shared word goes first, since a likely one is kept out of the others
        outcomes = []
        for trial in (trial for trial in trials if set(roles) & set(trial.roles)):
            weights = replace(
                unseen[folds[trial.case.pair]], shared_confidence=confidence.get("shared", {}), distinct_confidence={}
            )
            found = search(trial.questions, trial.vocabulary, weights)
            outcomes += [
                outcome for role in roles if role in trial.roles for outcome in _outcomes(trial, role, found[role])
            ]
        confidence[name] = fit_outcomes(outcomes, _CONFIDENCE_PENALTY, getattr(prior, f"{name}_confidence"))
    return replace(
        ranking_without(None), shared_confidence=confidence["shared"], distinct_confidence=confidence["distinct"]
    )


def fit_ranking(choices: Sequence[Choice], prior: Weights) -> Weights:
    return fit_choices(choices, _RANKING_PENALTY, prior)


def folds_of(trials: Sequence[Trial]) -> dict[Pair, int]:
    """By source, or by pair if there are too few sources."""
    pairs = list(dict.fromkeys(trial.case.pair for trial in trials))
    sources = sorted({pair.source for pair in pairs})
    return {
        pair: (sources.index(pair.source) if len(sources) >= _FOLDS else n) % _FOLDS for n, pair in enumerate(pairs)
    }


def choices_for(trial: Trial, name: str) -> Iterator[Choice]:
    plainness = wording(trial.vocabulary)
    for role in (role for role in _ROLES_OF[name] if role in trial.roles and trial.has_answer):
        question = trial.questions[role]
        eligible = np.flatnonzero(question.eligible)
        credit = np.array([trial.case.pair.credit(trial.vocabulary.words[word].label, role) for word in eligible])
        yield Choice(
            {key: values[eligible] for key, values in (question.features | plainness).items()}, credit, trial.weight
        )


def _outcomes(trial: Trial, role: int, ranking: Ranking) -> Iterator[Outcome]:
    for place, word in enumerate(ranking.listed):
        features = {name: values[place] for name, values in ranking.evidence.items()}
        yield Outcome(features, trial.is_right(word, role), trial.weight * (_RUNNER_UP_WEIGHT if place else 1))
