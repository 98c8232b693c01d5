"""One list of images for each label of a comparison, and which change is which concept over again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Mask
from discod.changes.findings import Findings
from discod.changes.groups import MAX_PARTIAL
from discod.changes.names import NamedGroup, subgroup_of
from discod.changes.samples import Samples
from discod.curation.traits import TRAITS
from discod.inputs.embedded import EmbeddedSet
from discod.naming.candidates import Candidate
from discod.naming.namer import Namer
from discod.naming.presence import Tally
from discod.vocabulary.grammar import stems

_KINDS_ON_THE_PIXELS = ("quality", "lighting", "style")
_MAX_UNEXPLAINED = 0.25  # of a word's separation: where its scores part the sets, its counts must differ by half


@dataclass(frozen=True)
class CountedChange:
    members: Mask  # of all the images of its set
    other_share: float
    twin: Candidate | None  # the distinct concept that is the same thing


@dataclass(frozen=True)
class Counts:
    tallies: dict[str, Tally]  # by label, in lower case
    changes: list[CountedChange]

    def of(self, label: str) -> Tally:
        return self.tallies[label.casefold()]


def count(
    sets: Sequence[EmbeddedSet], samples: Samples, findings: Findings, checks: Sequence[str], namer: Namer
) -> Counts:
    """Over all images. Encoders are trained to ignore faults, so a fault that the pixels show is counted on them."""
    found, pool = findings.candidates, findings.pool
    named: list[Candidate | NamedGroup] = [
        *found.shared,
        *(word for ranked in found.distinct for word in ranked),
        *findings.changes,
    ]
    labels = list(dict.fromkeys(label.casefold() for label in (*(entry.label for entry in named), *checks)))
    tallies = dict(zip(labels, namer.tallies(sets, labels), strict=True))

    def counted(change: NamedGroup) -> CountedChange:
        group, twin = change.group, _twin(change, findings)
        if group.trait is not None:
            masks = [group.members_of(n, sets[n], samples.sets[n], pool) for n in range(len(sets))]
            tally = Tally([mask.astype(np.float32) for mask in masks], is_trusted=True)
            tallies.update((entry.label.casefold(), tally) for entry in (change, twin or change))
        else:
            tally = tallies[change.label.casefold()]
            if group.shares(pool)[0] <= MAX_PARTIAL or not is_counted(tally, group.set, separation=1):
                members = group.members_of(group.set, sets[group.set], samples.sets[group.set], pool)
                return CountedChange(members, group.shares(pool)[1], twin)
        others = [shown for position, shown in enumerate(tally.shown) if position != group.set]
        return CountedChange(tally.shown[group.set], float(np.concatenate(others).mean()), twin)

    return Counts(tallies, list(map(counted, findings.changes)))


def is_counted(tally: Tally, home: int, separation: float | None, is_guess: bool = False) -> bool:
    """For a distinct concept. Near twins score apart, though the word is seen in both or in neither."""
    if not tally.is_sure or not tally.leads_in(home):
        return False
    others = np.concatenate([shown for position, shown in enumerate(tally.shown) if position != home])
    if is_guess and others.mean() > 0.5:
        return False
    explained = (1 + tally.coverage[home] - others.mean()) / 2  # the AUC of the judgements themselves
    return bool((separation or 0) - explained <= _MAX_UNEXPLAINED)


def _twin(change: NamedGroup, findings: Findings) -> Candidate | None:
    group, concepts = change.group, findings.candidates.distinct[change.group.set]
    alike = [word for word in concepts if word.label == change.label]
    if group.trait is not None:
        terms = set(stems(f"{change.label} {TRAITS[group.trait].words}"))
        of_pixels = [word for word in concepts if word.kind in _KINDS_ON_THE_PIXELS]
        alike += [word for word in of_pixels if terms & set(stems(word.label)) or subgroup_of(word) is group]
    else:
        alike += [word for word in concepts if subgroup_of(word) is group or any(map(word.is_like, change.words[:1]))]
        alike += concepts[:1] * (group.shares(findings.pool)[0] > MAX_PARTIAL)
    return next(iter(alike), None)
