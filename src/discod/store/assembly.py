"""Score every image for what was found, and put the `Comparison` together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from discod.arrays import Mask
from discod.discovery.candidates import Candidate, Candidates
from discod.discovery.checks import CheckedIdea
from discod.discovery.evidence import Evidence, verdict_of
from discod.discovery.samples import Sample, Samples
from discod.inputs.embedded import EmbeddedSet
from discod.records.comparison import Check, Comparison, Concept, ImageSet, Model, Part, scores_file, set_letter
from discod.stats.auc import direction_apart
from discod.store.listing import Listing, project


@dataclass(frozen=True)
class Findings:
    candidates: Candidates
    evidence: Evidence
    checks: list[CheckedIdea]
    notes: list[str]


def assemble(
    sets: Sequence[EmbeddedSet], samples: Samples, findings: Findings, model: Model, settings: dict[str, Any], seed: int
) -> Comparison:
    shared, checks = _by_id("shared", findings.candidates.shared), _by_id("check", findings.checks)
    distinct = [_by_id(set_letter(position), ranked) for position, ranked in enumerate(findings.candidates.distinct)]
    directions = {key: found.direction for ranked in (shared, *distinct, checks) for key, found in ranked.items()}
    members = list(map(_subgroup_members, sets, samples.sets, distinct))
    listings = [
        Listing(images, directions, members[position], direction_apart(samples.embeddings, position))
        for position, images in enumerate(sets)
    ]
    tables = {scores_file(position): table for position, listing in enumerate(listings) if (table := listing.table())}

    def examples(key: str) -> list[list[int]]:
        return [listing.examples[key] for listing in listings]

    def image_set(position: int) -> ImageSet:
        images, listing = sets[position], listings[position]
        concepts = [_concept(key, candidate, examples(key)) for key, candidate in distinct[position].items()]
        for rank, concept in enumerate(concepts):
            if concept.id in members[position]:
                rows = listing.rows[members[position][concept.id]].tolist()
                part = Part(concept.coverage[position], findings.evidence.subgroup_p_values[position], rows)
                concepts[rank] = replace(concept, part=part)
        file = scores_file(position) if scores_file(position) in tables else None
        return ImageSet(images.name, listing.count, concepts, listing.records(), images.skipped, file, listing.telling)

    pictures = [picture for images in sets for picture in images.pictures]
    unsaved = {picture.sha256: picture.source for picture in pictures if isinstance(picture.source, Image.Image)}
    return Comparison(
        verdict=verdict_of(findings.evidence.p_value),
        p_value=findings.evidence.p_value,
        shared=[_concept(key, candidate, examples(key)) for key, candidate in shared.items()],
        shared_is_notable=findings.candidates.shared_is_notable,
        sets=[image_set(position) for position in range(len(sets))],
        checks=[_check(key, checked, examples(key)) for key, checked in checks.items()],
        notes=findings.notes,
        model=model,
        settings=settings,
        seed=int(seed),
        _in_memory={**tables, **unsaved},
    )


def _by_id(prefix: str, ranked: Sequence[Any]) -> dict[str, Any]:
    return {f"{prefix}-{rank}": found for rank, found in enumerate(ranked, 1)}


def _subgroup_members(images: EmbeddedSet, sample: Sample, candidates: Mapping[str, Candidate]) -> dict[str, Mask]:
    members = {}
    for key, candidate in candidates.items():
        if subgroup := candidate.subgroup:
            members[key] = project(images, [subgroup.weights])[0] > subgroup.cut
            members[key][sample.positions] = subgroup.members
    return members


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
