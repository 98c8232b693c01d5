"""Score every image for what was found, and put the `Comparison` together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from discod.api.listing import Listing
from discod.arrays import Mask, principal_axes, unit
from discod.changes.findings import Findings
from discod.changes.groups import Group
from discod.changes.names import NamedGroup
from discod.changes.samples import Samples
from discod.changes.search import RARE
from discod.changes.verdict import verdict_of
from discod.inputs.decode import path_of
from discod.inputs.embedded import EmbeddedSet
from discod.naming.candidates import Candidate
from discod.naming.checks import CheckedIdea
from discod.records.comparison import (
    MAP_AXES,
    Change,
    Check,
    Comparison,
    Concept,
    ImageSet,
    Model,
    Part,
    Trend,
    scores_file,
    set_letter,
)
from discod.stats.auc import direction_apart
from discod.vocabulary.phrasebook import thinned


def assemble(
    sets: Sequence[EmbeddedSet],
    samples: Samples,
    findings: Findings,
    checked: Sequence[CheckedIdea],
    model: Model,
    settings: dict[str, Any],
    seed: int,
) -> Comparison:
    shared, checks = _by_id("shared", findings.candidates.shared), _by_id("check", checked)
    distinct = [_by_id(set_letter(position), ranked) for position, ranked in enumerate(findings.candidates.distinct)]
    directions = {key: found.direction for ranked in (shared, *distinct, checks) for key, found in ranked.items()}
    changes, pool = _by_id("change", findings.changes), findings.pool

    for key, entry in changes.items():
        directions[key] = unit(direction_apart([pool.embeddings[side] for side in entry.group.sides(pool)], 0))
    directions |= zip(MAP_AXES, principal_axes(np.concatenate(list(map(thinned, samples.embeddings)))), strict=True)

    @cache
    def members(group: Group) -> Mask:
        return group.members_of(group.set, sets[group.set], samples.sets[group.set], pool)

    def listing_of(position: int) -> Listing:
        groups = {key: found.subgroup for key, found in distinct[position].items() if found.subgroup}
        changed = {key: entry.group for key, entry in changes.items() if entry.group.set == position}
        masks = {key: members(group) for key, group in (groups | changed).items()}
        return Listing(sets[position], directions, masks, direction_apart(samples.embeddings, position))

    listings = list(map(listing_of, range(len(sets))))
    tables = {scores_file(position): table for position, listing in enumerate(listings) if (table := listing.table())}

    def examples(key: str) -> list[list[int]]:
        return [listing.examples[key] for listing in listings]

    def image_set(position: int) -> ImageSet:
        images, listing, concepts = sets[position], listings[position], []
        for key, candidate in distinct[position].items():
            concepts.append(_concept(key, candidate, examples(key)))
            if group := candidate.subgroup:
                part = Part(concepts[-1].coverage[position], group.p_value, listing.rows[members(group)].tolist())
                concepts[-1] = replace(concepts[-1], part=part)
        file = scores_file(position) if scores_file(position) in tables else None
        return ImageSet(images.name, listing.count, concepts, listing.records(), images.skipped, file, listing.telling)

    pictures = [picture for images in sets if images.model is None for picture in images.pictures]
    unsaved = {picture.sha256: picture.source for picture in pictures if not isinstance(picture.source, Path)}
    return Comparison(
        verdict=verdict_of(findings.p_value),
        p_value=findings.p_value,
        shared=[_concept(key, candidate, examples(key)) for key, candidate in shared.items()],
        shared_is_notable=findings.candidates.shared_is_notable,
        sets=[image_set(position) for position in range(len(sets))],
        checks=[_check(key, checked, examples(key)) for key, checked in checks.items()],
        notes=findings.notes,
        model=model,
        settings=settings,
        seed=int(seed),
        _in_memory={**tables, **unsaved},
        changes=[
            _change(key, entry, members(entry.group), listings[entry.group.set], entry.group.shares(pool)[1])
            for key, entry in changes.items()
        ],
    )


def _by_id(prefix: str, ranked: Sequence[Any]) -> dict[str, Any]:
    return {f"{prefix}-{rank}": found for rank, found in enumerate(ranked, 1)}


def _change(key: str, found: NamedGroup, members: Mask, listing: Listing, other_share: float) -> Change:
    pictures, share = listing.images.pictures, float(members.mean())
    trends: tuple[Trend, Trend] = ("new", "gone") if share >= RARE * other_share else ("more common", "less common")
    paths = (path_of(pictures[position].source) for position in np.flatnonzero(members)) if pictures else ()
    return Change(
        id=key,
        label=found.label,
        set=listing.images.name,
        share=round(share, 4),
        other_share=round(other_share, 4),
        trend=trends[found.group.set == 0],
        p_value=found.group.p_value,
        confidence=_rounded(found.confidence),
        also=found.also,
        examples=listing.examples[key],
        files=list(filter(None, paths)),
        rows=listing.rows[members].tolist(),
    )


def _concept(key: str, found: Candidate, examples: list[list[int]]) -> Concept:
    coverage = [round(share, 4) for share in found.coverage]
    separation, stability = _rounded(found.separation), _rounded(found.stability)
    confidence = _rounded(found.confidence)
    return Concept(
        key, found.label, found.kind, coverage, examples, separation, stability, found.tokens, None, confidence
    )


def _check(key: str, checked: CheckedIdea, examples: list[list[int]]) -> Check:
    return Check(
        id=key,
        label=checked.label,
        strongest_in=checked.strongest_in,
        separation=round(checked.separation, 4),
        p_value=checked.p_value,
        examples=examples,
        holds=checked.holds,
        seen=round(checked.seen, 4),
        adjusted_p_value=checked.adjusted_p_value,
    )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
