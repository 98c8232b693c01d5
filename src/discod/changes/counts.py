"""One list of images for each label of a comparison, and which change is which concept over again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Mask
from discod.changes.findings import Findings
from discod.changes.groups import MAX_PARTIAL
from discod.changes.names import NamedGroup, subgroup_of
from discod.changes.samples import Samples
from discod.curation.traits import TRAITS
from discod.inputs.embedded import EmbeddedSet
from discod.naming.candidates import Candidate, Candidates
from discod.naming.namer import Namer
from discod.naming.presence import MAX_DOUBT, MAX_DOUBT_IF_FOUND, Tally
from discod.naming.search import NOTABLE
from discod.vocabulary.grammar import plain_label, stems

_KINDS_ON_THE_PIXELS = ("quality", "lighting", "style")
_MIN_OVERLAP = 0.5  # the Jaccard index of a group and its word
_MIN_SHARED = 0.5  # of a shared word's largest share of a set, that it must have of every other
_MAX_UNEXPLAINED = 0.25  # of a word's separation: where its scores part the sets, its counts must differ by half


@dataclass(frozen=True)
class CountedChange:
    members: Mask  # of all the images of its set
    other_share: float
    twin: Candidate | None  # the distinct concept that is the same thing


@dataclass(frozen=True)
class Counts:
    tallies: dict[str, Tally]  # by `plain_label`
    changes: list[CountedChange]

    def of(self, label: str) -> Tally:
        return self.tallies[plain_label(label)]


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
    labels = list(dict.fromkeys(plain_label(label) for label in (*(entry.label for entry in named), *checks)))
    tallies = dict(zip(labels, namer.tallies(sets, labels), strict=True))

    def settle(change: NamedGroup) -> Candidate | None:
        """Give the label one list of files, the word's or else the group's, and return the change's twin."""
        group, twin, label = change.group, _twin(change, findings), plain_label(change.label)
        masks = [group.members_of(n, sets[n], samples.sets[n], pool) for n in range(len(sets))]
        # A group that fills its set may be only the word's own scores, cut in half.
        is_trusted = group.trait is not None or group.shares(pool)[0] <= MAX_PARTIAL
        by_group = Tally([mask.astype(np.float32) for mask in masks], is_trusted)
        if group.trait is not None:
            tallies.update((plain_label(entry.label), by_group) for entry in (change, twin or change))
        elif not _stands_for(tallies[label], by_group, group.set):
            tallies[label] = by_group
        return twin

    twins = list(map(settle, findings.changes))
    changes = []
    for change, twin in zip(findings.changes, twins, strict=True):
        shown, home = tallies[plain_label(change.label)].shown, change.group.set
        changes.append(CountedChange(shown[home], float(np.concatenate(shown[:home] + shown[home + 1 :]).mean()), twin))
    return Counts(tallies, changes)


def _stands_for(word: Tally, group: Tally, home: int) -> bool:
    """Return whether a word's images are counted surely, are about those of the group it names, and do as well."""

    def lead(tally: Tally) -> float:
        return tally.coverage[home] - tally.max_coverage_outside(home)

    both, either = np.sum(word.shown[home] & group.shown[home]), np.sum(word.shown[home] | group.shown[home])
    if both < _MIN_OVERLAP * either:
        return False
    if group.is_trusted:
        return is_counted(word, home, separation=None) and lead(word) >= lead(group)
    return is_counted(word, home, separation=1)


def true_of_all(found: Candidates, counts: Counts) -> Candidates:
    """Return the lists with no word both shared and distinct, and no trust in a shared word that a set lacks."""
    firsts = {stems(ranked[0].label) for ranked in found.distinct if ranked}

    def is_true(word: Candidate) -> bool:
        tally = counts.of(word.label)
        is_seen_alike = not tally.is_sure() or min(tally.coverage) >= _MIN_SHARED * max(tally.coverage)
        return is_seen_alike and stems(word.label) not in firsts

    # A diffusion model needs some shared word to start from, so the best one stays if none is true.
    shared = list(filter(is_true, found.shared))
    is_likely = (
        found.shared_is_likely and bool(shared) and (shared[0] is found.shared[0] or shared[0].confidence >= NOTABLE)
    )
    shared = shared or [replace(word, confidence=0.0) for word in found.shared[:1]]
    taken = {stems(word.label) for word in shared} - firsts
    distinct = [[word for word in ranked if stems(word.label) not in taken] for ranked in found.distinct]
    return replace(found, shared=shared, distinct=distinct, shared_is_likely=is_likely)


def is_counted(tally: Tally, home: int, separation: float | None, is_guess: bool = False) -> bool:
    """For a distinct concept. Near twins score apart, though the word is seen in both or in neither."""
    if not tally.is_sure(MAX_DOUBT if is_guess else MAX_DOUBT_IF_FOUND) or not tally.leads_in(home):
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
