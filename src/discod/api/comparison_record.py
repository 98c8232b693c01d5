"""Score every image for what was found, and put the `Comparison` together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from discod.api.listing import Listing
from discod.arrays import Indices, Mask, principal_axes, unit
from discod.curation.pixel_statistics import is_blank
from discod.inputs.numbers import numbers_in
from discod.inputs.table import ImageTable
from discod.naming.candidates import Candidate
from discod.naming.checks import CheckedIdea
from discod.results.comparison.record import (
    MAP_AXES,
    Axis,
    Change,
    Check,
    Concept,
    Direction,
    ImageSet,
    Part,
    shares_of,
)
from discod.results.comparison.result import Comparison
from discod.results.finding import group_label
from discod.results.folder import scores_file
from discod.settings import LIKELY, Model, set_letter
from discod.slices.comparison import Findings, is_subgroup
from discod.slices.counts import Counts, is_counted
from discod.slices.population import Population
from discod.slices.samples import Samples
from discod.slices.select import NEW
from discod.slices.slice import Selected
from discod.slices.verdict import verdict_of
from discod.stats.auc import direction_apart
from discod.vocabulary.grammar import plain_label
from discod.vocabulary.phrasebook import thinned

_BINS, _MIN_IN_A_BIN = 8, 10
_COMPARED = 500  # images of a change, and of the others, for its direction


def assemble(
    tables: Sequence[ImageTable],
    population: Population,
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
    sets, changes = population.sets, _by_id("change", findings.changes)
    axis, bins = _axis(tables, population)

    def along(members: Mask) -> list[float]:
        return (np.bincount(bins, members) / np.bincount(bins)).round(4).tolist() if axis else []

    def members_of(change: Selected) -> Mask:
        return population.split(change.slice.members)[change.contrast]

    directions = {key: found.direction for key, found in ideas.items()}
    for key, change in changes.items():
        sides = (population.sample(_COMPARED, np.flatnonzero(change.slice.members == side)) for side in (True, False))
        directions[key] = unit(direction_apart(list(map(population.embeddings, sides)), 0))
    directions |= zip(MAP_AXES, principal_axes(np.concatenate(list(map(thinned, samples.embeddings)))), strict=True)

    def listing_of(position: int) -> Listing:
        shown = {key: counts.of(found.label).shown[position] for key, found in ideas.items()}
        members = {key: members_of(change) for key, change in changes.items() if change.contrast == position}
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
            "along": along(np.concatenate(counts.of(ideas[key].label).shown)),
            "files": [file for listing in listings for file in listing.files(listing.shown[key])],
        }

    def part_of(found: Candidate, home: int | None) -> Part | None:
        for change in findings.changes:
            if (change.slice.label, change.contrast) == (found.label, home) and is_subgroup(change):
                rows = listings[change.contrast].rows[members_of(change)]
                return Part(round(change.share, 4), change.p_value, rows.tolist())
        return None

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
            part=part_of(found, home),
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
        axis=axis,
        changes=[
            _change(
                key, change, members_of(change), listings[change.contrast], ids.get(twin), along(change.slice.members)
            )
            for (key, change), twin in zip(changes.items(), counts.twins, strict=True)
        ],
    )


def _by_id(prefix: str, ranked: Sequence[Any]) -> dict[str, Any]:
    return {f"{prefix}-{rank}": found for rank, found in enumerate(ranked, 1)}


def _axis(tables: Sequence[ImageTable], population: Population) -> tuple[Axis | None, Indices]:
    """Return the column of numbers that parted the sets, if one did, and each image's bin along it."""
    if (column := tables[0].numeric_column) is None:
        return None, population.owners
    texts = np.concatenate(
        [table.columns[column][one.positions] for table, one in zip(tables, population.sets, strict=True)]
    )
    numbers = numbers_in(texts)
    assert numbers is not None
    count = int(np.clip(len(numbers) // _MIN_IN_A_BIN // 2 * 2, 2, _BINS))
    edges = np.quantile(numbers, np.arange(1, count) / count, method="lower")
    bins = np.unique(np.searchsorted(edges, numbers), return_inverse=True)[1]
    ordered = [texts[bins == n][np.argsort(numbers[bins == n], kind="stable")] for n in range(bins.max() + 1)]
    return Axis(column, [[own[0], own[-1]] for own in ordered], list(map(len, ordered))), bins


def _change(
    key: str, found: Selected, members: Mask, listing: Listing, concept: str | None, along: list[float]
) -> Change:
    is_new = found.share >= NEW * found.other_share
    trends: tuple[Direction, Direction] = ("new", "gone") if is_new else ("more common", "less common")
    return Change(
        id=key,
        label=found.slice.label or group_label(int(members.sum())),
        kind=found.slice.kind,
        set=listing.images.name,
        share=round(found.share, 4),
        other_share=round(found.other_share, 4),
        trend=trends[found.contrast == 0],
        p_value=found.p_value,
        confidence=found.slice.confidence,
        also=list(found.slice.also),
        examples=listing.examples[key],
        files=listing.files(members),
        rows=listing.rows[members].tolist(),
        concept=concept,
        along=along,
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
