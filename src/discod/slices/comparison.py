"""Stage 1 as a whole: the changes between sets, the words for the sets, and the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Indices
from discod.curation.pixel_statistics import is_blank
from discod.curation.related import joined, related_groups
from discod.naming.candidates import Candidate, Candidates
from discod.naming.namer import Namer
from discod.settings import LIKELY
from discod.slices.clusters import by_clusters
from discod.slices.measured import by_columns, by_pixels
from discod.slices.phrases import MAX_SEARCHED, Phrases
from discod.slices.population import Population
from discod.slices.samples import SAMPLE_SIZE, Samples
from discod.slices.select import MAX_PARTIAL, NEW, select
from discod.slices.setting_aside import set_aside
from discod.slices.significance import SliceTest
from discod.slices.slice import Selected, Source, Variable
from discod.slices.verdict import overall_p_value, verdict_of
from discod.stats.design import Design
from discod.stats.permutation import ALPHA, PERMUTATIONS, can_reach_alpha, permutation_p_value
from discod.vocabulary.relations import LIST_LENGTH
from discod.vocabulary.steering import Steering

Method = Callable[[Samples, Namer], Candidates]
_MAX_CHANGES = 12  # for each set
_LEADING_SEPARATION = 0.85  # a word below it is not true of the whole set, and goes after the set's subgroups
_MIN_BESIDE_SUBGROUPS = 0.6


@dataclass(frozen=True)
class Findings:
    candidates: Candidates
    changes: list[Selected]  # each contrast is a set
    p_value: float | None
    notes: list[str]


def discover(
    population: Population,
    samples: Samples,
    namer: Namer,
    steering: Steering,
    method: Method,
    generator: np.random.Generator,
) -> Findings:
    phrases, order = Phrases(population, namer, np.arange(len(population))), samples.order
    changes, of_slices = _changes(phrases, samples)
    left = set_aside(samples, phrases, changes, steering)
    if steering:
        of_slices = min((change.p_value for change in left.changes), default=1)

    sets, units = [left.samples.embeddings[n] for n in order], left.samples.units
    units, directions = units and [units[n] for n in order], left.namer.book.test_directions(sets)
    whole = permutation_p_value([rows @ directions.T for rows in sets], generator, units)
    found = method(left.samples, left.namer)
    least = namer.presence.calibration.believed(LIKELY)
    if whole and left.needs_a_word and all(ranked[0].confidence < least for ranked in found.distinct if ranked):
        whole = 1.0
    outcomes = Design.of(list(map(len, sets)), units).outcomes(PERMUTATIONS)
    p_value = overall_p_value(whole, of_slices, min(map(len, sets)), outcomes)

    changes = (
        sorted(left.changes, key=lambda one: (one.p_value, one.contrast)) if verdict_of(p_value) == "different" else []
    )
    if found.steps_done is None:  # PEZ's lists hold its tokens alone
        changes = [_with_word(change, phrases) for change in changes]
        distinct = [_with_subgroups(words, changes, position) for position, words in enumerate(found.distinct)]
        found = replace(found, distinct=distinct)
    return Findings(found, changes, p_value, left.notes)


def _changes(phrases: Phrases, samples: Samples) -> tuple[list[Selected], float]:
    """Return the slices that one set has more of, and the p-value of there being any."""
    population = phrases.population
    if not can_reach_alpha(Design.of(list(map(len, samples.embeddings)), samples.units)):
        return [], 1.0
    slices = [*by_columns(population.columns, population.owners), *by_pixels(population.levels)]
    slices += phrases.propose() if len(population) <= MAX_SEARCHED else []
    slices += by_clusters(population, phrases.namer.book)

    def search(units: Indices) -> tuple[list[Selected], float]:
        test = SliceTest(slices, Variable.of_sets(population.owners, units))
        return select(test, ALPHA, _MAX_CHANGES * len(population.sets), phrases.name), test.min_p_value

    changes, p_value = search(units := samples.units_of_all(population.sets))
    is_sampled = any(len(images.embeddings) > SAMPLE_SIZE and images.units is None for images in population.sets)
    if changes and is_sampled and samples.related == "auto":
        refined = _with_clips(units, changes, population)
        return search(refined) if refined.max() < units.max() else (changes, p_value)
    return changes, p_value


def _with_clips(units: Indices, changes: Sequence[Selected], population: Population) -> Indices:
    """Return the units with the clips among the changes' images, which the samples were too small to show."""
    is_changed, clips = np.any([change.slice.members for change in changes], axis=0), np.arange(len(units))
    for position, images in enumerate(population.sets):
        is_own = (population.owners == position) & ~is_blank(population.levels)
        # The other images show how alike this set's usually are.
        sides = [population.sample(SAMPLE_SIZE, np.flatnonzero(is_own & side)) for side in (is_changed, ~is_changed)]
        if len(sides[0]):
            rows, start = np.concatenate(sides), np.argmax(population.owners == position)
            clips[rows] = clips.max() + 1 + related_groups(images.only(rows - start))
    return joined(units, clips)


def is_subgroup(change: Selected) -> bool:
    """Return whether a change is a part of its set, and rare in the others."""
    return NEW * change.other_share <= change.share <= MAX_PARTIAL


def _with_word(change: Selected, phrases: Phrases) -> Selected:
    """Return a subgroup of the pixels with its word, if the model calls it the same, so that it can be a concept."""
    named = phrases.name(change.slice) if change.slice.source == Source.PIXELS and is_subgroup(change) else None
    if named is None or named.label != change.slice.label:
        return change
    return replace(change, slice=replace(change.slice, candidate=named.candidate))


def _with_subgroups(whole: list[Candidate], changes: Sequence[Selected], position: int) -> list[Candidate]:
    """Return the words that are true of the whole set, then each subgroup's word, then the other words."""
    own = (change for change in changes if change.contrast == position and is_subgroup(change))
    if not (names := [change.slice.candidate for change in own if change.slice.candidate]):
        return whole
    leading = [word for word in whole if (word.separation or 0) >= _LEADING_SEPARATION]
    by_label = {word.label: word for word in whole}
    for name in (name for name in names if not any(map(name.is_like, leading))):
        leading.append(replace(by_label.get(name.label, name), confidence=name.confidence))
    others = [word for word in whole if not any(map(word.is_like, leading))]
    others = [word for word in others if (word.separation or 0) >= _MIN_BESIDE_SUBGROUPS]
    return leading + others[: max(0, LIST_LENGTH - len(leading))]
