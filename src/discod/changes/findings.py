"""Stage 1 as a whole: the changes, the words for the sets, and the verdict."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from discod.changes.groups import Pool
from discod.changes.names import NamedGroup, name_group, subgroup_words, whole_set_changes, with_subgroups
from discod.changes.samples import Samples
from discod.changes.search import find_groups
from discod.changes.setting_aside import set_aside
from discod.changes.verdict import CHANGE_LEVEL, overall_p_value, verdict_of
from discod.naming.candidates import Candidates
from discod.naming.namer import Namer
from discod.records.comparison import LIKELY
from discod.stats.permutation import LEVEL, permutation_p_value
from discod.vocabulary.steering import Steering

Method = Callable[[Samples, Namer], Candidates]


@dataclass(frozen=True)
class Findings:
    candidates: Candidates
    changes: list[NamedGroup]
    pool: Pool
    p_value: float | None
    notes: list[str]


def discover(
    samples: Samples,
    namer: Namer,
    steering: Steering,
    method: Method,
    generator: np.random.Generator,
) -> Findings:
    pool, directions = Pool.of(samples), namer.book.test_directions(samples.embeddings)
    groups = find_groups(pool, namer.book.vocabulary, directions, generator)
    named = [name_group(group, pool, namer) for group in groups]
    left = set_aside(samples, pool, named, namer, steering)

    sets = left.samples.embeddings
    directions = left.namer.book.test_directions(sets) if steering else directions
    whole = permutation_p_value([images @ directions.T for images in sets], generator, left.samples.units)
    found = method(left.samples, left.namer)
    # Without a calibration, confidences are halved.
    least = LIKELY if namer.judge.calibration.is_fitted else LIKELY / 2
    if whole and left.needs_a_word and all(ranked[0].confidence < least for ranked in found.distinct if ranked):
        whole = 1.0
    p_value = overall_p_value(whole, [entry.group.p_value for entry in left.groups], min(map(len, sets)))

    changes = [entry for entry in left.groups if entry.group.p_value <= CHANGE_LEVEL]
    if whole and whole <= LEVEL:
        changes += whole_set_changes(changes, found.distinct, pool, whole)
    if found.steps_done is None:  # PEZ's lists hold its tokens alone
        found = replace(found, distinct=with_subgroups(found.distinct, subgroup_words(left.groups, pool)))
    return Findings(found, changes if verdict_of(p_value) == "different" else [], pool, p_value, left.notes)
