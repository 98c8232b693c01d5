"""Score every image for what was found, and put the `Comparison` together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from discod.api.listing import Listing
from discod.arrays import Mask, principal_axes, unit
from discod.changes.counts import CountedChange, Counts, is_counted
from discod.changes.findings import Findings
from discod.changes.names import NamedGroup, subgroup_of
from discod.changes.samples import Samples, is_blank
from discod.changes.search import RARE
from discod.changes.verdict import verdict_of
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.table import ImageTable
from discod.naming.candidates import Candidate
from discod.naming.checks import CheckedIdea
from discod.results.comparison.record import MAP_AXES, Change, Check, Concept, Direction, ImageSet, Part, shares_of
from discod.results.comparison.result import Comparison
from discod.results.folder import scores_file
from discod.settings import LIKELY, Model, set_letter
from discod.stats.auc import direction_apart
from discod.vocabulary.grammar import plain_label
from discod.vocabulary.phrasebook import thinned


def assemble(
    tables: Sequence[ImageTable],
    sets: Sequence[EmbeddedSet],
    samples: Samples,
    findings: Findings,
    counts: Counts,
    checked: Sequence[CheckedIdea],
    model: Model,
    settings: dict[str, Any],
    seed: int,
) -> Comparison:
    shared, checks = _by_id("shared", findings.candidates.shared), _by_id("check", checked)
    distinct = [_by_id(set_letter(position), ranked) for position, ranked in enumerate(findings.candidates.distinct)]
    ideas = {key: found for ranked in (shared, *distinct, checks) for key, found in ranked.items()}
    changes, pool = _by_id("change", list(zip(findings.changes, counts.changes, strict=True))), findings.pool

    directions = {key: found.direction for key, found in ideas.items()}
    for key, (entry, _) in changes.items():
        directions[key] = unit(direction_apart([pool.embeddings[side] for side in entry.group.sides(pool)], 0))
    directions |= zip(MAP_AXES, principal_axes(np.concatenate(list(map(thinned, samples.embeddings)))), strict=True)

    def listing_of(position: int) -> Listing:
        shown = {key: counts.of(found.label).shown[position] for key, found in ideas.items()}
        members = {key: counted.members for key, (entry, counted) in changes.items() if entry.group.set == position}
        return Listing(
            tables[position], sets[position], directions, shown, members, direction_apart(samples.embeddings, position)
        )

    listings = list(map(listing_of, range(len(sets))))
    files = {scores_file(position): file for position, listing in enumerate(listings) if (file := listing.file())}
    sizes = [listing.count for listing in listings]

    def evidence(key: str, home: int | None) -> dict[str, Any]:
        return {
            **shares_of(counts.of(ideas[key].label).coverage, sizes, home),
            "is_counted": is_label_counted[plain_label(ideas[key].label)],
            "examples": [listing.examples[key] for listing in listings],
            "coverage": counts.of(ideas[key].label).coverage,
            "files": [file for listing in listings for file in listing.files(listing.shown[key])],
        }

    def part_of(found: Candidate) -> Part | None:
        if not (group := subgroup_of(found)):
            return None
        known = (counted.members for entry, counted in changes.values() if entry.group is group)
        members: Mask | None = next(known, None)
        if members is None:
            members = group.members_of(group.set, sets[group.set], samples.sets[group.set], pool)
        return Part(round(float(members.mean()), 4), group.p_value, listings[group.set].rows[members].tolist())

    # A check with a concept's label has that concept's files, so it is counted just when the concept is.
    is_label_counted = {plain_label(found.label): counts.of(found.label).is_sure() for found in ideas.values()}
    for home, ranked in enumerate(distinct):
        for found in ranked.values():
            is_label_counted[plain_label(found.label)] = is_counted(
                counts.of(found.label), home, found.separation, found.confidence < LIKELY
            )

    def concept(key: str, home: int | None) -> Concept:
        found = ideas[key]
        return Concept(
            id=key,
            label=found.label,
            kind=found.kind,
            separation=_rounded(found.separation),
            stability=_rounded(found.stability),
            tokens=found.tokens,
            part=part_of(found),
            confidence=_rounded(found.confidence),
            **evidence(key, home),
        )

    def image_set(position: int) -> ImageSet:
        images, listing = sets[position], listings[position]
        concepts = [concept(key, position) for key in distinct[position]]
        file = scores_file(position) if scores_file(position) in files else None
        blank = int(is_blank(samples.sets[position].set_levels).sum())
        return ImageSet(
            name=images.name,
            image_count=listing.count,
            distinct=concepts,
            images=listing.records(),
            skipped=images.skipped,
            scores_file=file,
            telling=listing.most_distinctive,
            blank_count=blank,
            repeat_count=samples.largest_repeat(position, images),
        )

    first = counts.of(shared["shared-1"].label) if shared else None
    is_in_all = first is not None and (all(first.coverage) or not first.is_trusted)
    pictures = [picture for images in sets if images.model is None for picture in images.pictures]
    unsaved = {picture.sha256: picture.source for picture in pictures if not isinstance(picture.source, Path)}
    ids = {found: key for key, found in ideas.items()}
    return Comparison(
        verdict=verdict_of(findings.p_value),
        p_value=findings.p_value,
        shared=[concept(key, None) for key in shared],
        shared_is_notable=findings.candidates.shared_is_likely and is_in_all,
        sets=[image_set(position) for position in range(len(sets))],
        checks=[_check(key, checked, evidence(key, checked.strongest_in)) for key, checked in checks.items()],
        notes=findings.notes,
        model=model,
        settings=settings,
        seed=int(seed),
        left_out=[entry for table in tables for entry in table.left_out],
        _held=unsaved,
        _attachments=files,
        _inputs=tuple(file for table in tables for file in table.inputs),
        changes=[
            _change(key, entry, counted, listings[entry.group.set], ids.get(counted.twin))
            for key, (entry, counted) in changes.items()
        ],
    )


def _by_id(prefix: str, ranked: Sequence[Any]) -> dict[str, Any]:
    return {f"{prefix}-{rank}": found for rank, found in enumerate(ranked, 1)}


def _change(key: str, found: NamedGroup, counted: CountedChange, listing: Listing, concept: str | None) -> Change:
    share = float(counted.members.mean())
    is_rare_elsewhere = share >= RARE * counted.other_share
    trends: tuple[Direction, Direction] = ("new", "gone") if is_rare_elsewhere else ("more common", "less common")
    return Change(
        id=key,
        label=found.label,
        set=listing.images.name,
        share=round(share, 4),
        other_share=round(counted.other_share, 4),
        trend=trends[found.group.set == 0],
        p_value=found.group.p_value,
        confidence=_rounded(found.confidence),
        also=found.also,
        examples=listing.examples[key],
        files=listing.files(counted.members),
        rows=listing.rows[counted.members].tolist(),
        concept=concept,
    )


def _check(key: str, checked: CheckedIdea, evidence: dict[str, Any]) -> Check:
    return Check(
        id=key,
        label=checked.label,
        strongest_in=checked.strongest_in,
        separation=round(checked.separation, 4),
        p_value=checked.p_value,
        holds=checked.holds,
        seen=round(checked.seen, 4),
        adjusted_p_value=checked.adjusted_p_value,
        **evidence,
    )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
