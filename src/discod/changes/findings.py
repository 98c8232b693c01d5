"""Stage 1 as a whole: the changes, the words for the sets, and the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, at_most
from discod.changes.groups import Group, Pool
from discod.changes.names import NamedGroup, name_group, subgroup_words, whole_set_changes, with_subgroups
from discod.changes.samples import SAMPLE_SIZE, Samples
from discod.changes.scan import scan
from discod.changes.search import find_groups
from discod.changes.setting_aside import set_aside
from discod.changes.subjects import Subjects
from discod.changes.verdict import overall_p_value, verdict_of
from discod.inputs.embedded import EmbeddedSet
from discod.naming.candidates import Candidates
from discod.naming.namer import Namer
from discod.settings import LIKELY
from discod.stats.design import Design
from discod.stats.permutation import ALPHA, PERMUTATIONS, permutation_p_value
from discod.vocabulary.steering import Steering

Method = Callable[[Samples, Namer], Candidates]
_NAMED_BY = 50  # images of a rare group


@dataclass(frozen=True)
class Findings:
    candidates: Candidates
    changes: list[NamedGroup]
    pool: Pool
    p_value: float | None
    notes: list[str]


def discover(
    images: Sequence[EmbeddedSet],
    samples: Samples,
    namer: Namer,
    steering: Steering,
    method: Method,
    generator: np.random.Generator,
) -> Findings:
    order, pool = samples.order, Pool.of(samples)
    directions = namer.book.test_directions([samples.embeddings[n] for n in order])
    groups = find_groups(pool, namer.book.vocabulary, directions, generator)
    if is_scanned := any(
        np.sum(pool.sets == n) < len(sample.positions) or len(sample.positions) == SAMPLE_SIZE
        for n, sample in enumerate(samples.sets)
    ):
        pool, groups = _with_rare_groups(images, samples, pool, groups, namer, directions)
    named = [name_group(group, pool, namer) for group in groups]
    left = set_aside(samples, pool, named, namer, steering)

    sets, units = [left.samples.embeddings[n] for n in order], left.samples.units
    directions = left.namer.book.test_directions(sets) if steering else directions
    whole = permutation_p_value([rows @ directions.T for rows in sets], generator, units and [units[n] for n in order])
    found = method(left.samples, left.namer)
    # Without a calibration, confidences are halved.
    least = LIKELY if namer.presence.calibration.is_fitted else LIKELY / 2
    if whole and left.needs_a_word and all(ranked[0].confidence < least for ranked in found.distinct if ranked):
        whole = 1.0
    sampled, scanned = (
        [e.group.p_value for e in left.groups if bool(e.group.everyone) == side] for side in (False, True)
    )
    outcomes = Design.of(list(map(len, sets)), units and [units[n] for n in order]).outcomes(PERMUTATIONS)
    p_value = overall_p_value(whole, sampled, scanned if is_scanned else None, min(map(len, sets)), outcomes)

    changes = [entry for entry in left.groups if entry.group.p_value <= ALPHA]
    if whole and whole <= ALPHA:
        changes += whole_set_changes(changes, found.distinct, pool, whole)
    if found.steps_done is None:  # PEZ's lists hold its tokens alone
        found = replace(found, distinct=with_subgroups(found.distinct, subgroup_words(left.groups, pool)))
    return Findings(found, changes if verdict_of(p_value) == "different" else [], pool, p_value, left.notes)


def _with_rare_groups(
    images: Sequence[EmbeddedSet], samples: Samples, pool: Pool, groups: list[Group], namer: Namer, directions: Array
) -> tuple[Pool, list[Group]]:
    """The pool gains some images of each rare group, to name it by."""
    taken = [np.zeros(len(found.embeddings), bool) for found in images]
    for group in (group for group in groups if group.p_value <= ALPHA):
        for position, mask in enumerate(taken):
            mask |= group.members_of(position, images[position], samples.sets[position], pool)
    for group in (rare := scan(images, samples, np.concatenate(taken), directions)):
        members = np.flatnonzero(group.members_of(group.set, images[group.set], samples.sets[group.set], pool))
        rows = at_most(_NAMED_BY, np.setdiff1d(members, pool.positions[pool.sets == group.set]))
        pool = pool.with_images(group.set, rows, images[group.set], samples.sets[group.set])
    subjects, starts = Subjects(pool, namer.book.vocabulary), np.cumsum([0, *map(len, taken)])
    groups = [
        replace(group, members=np.pad(group.members, (0, len(pool.sets) - len(group.members)))) for group in groups
    ]
    for group in rare:
        group = replace(group, members=np.concatenate(group.everyone or [])[starts[pool.sets] + pool.positions])
        groups = [other for other in groups if other.p_value <= ALPHA or not np.any(other.members & group.members)]
        groups.append(replace(group, trait=subjects.trait_of(*group.sides(pool), group.trait)))
    return pool, sorted(groups, key=lambda group: group.p_value)
