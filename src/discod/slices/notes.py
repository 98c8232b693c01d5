"""Notes on the files themselves: copies, and differences that resizing hides from the embeddings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from discod.curation.pixel_statistics import is_blank
from discod.inputs.embedded import EmbeddedSet, Picture
from discod.inputs.images.decode import Header
from discod.slices.samples import SAMPLE_SIZE, Samples
from discod.stats.auc import separation, set_and_rest

# A note is for a gap that a classifier could learn from: most images ordered one way, by a visible margin.
_MIN_SEPARATION = 0.8
_MIN_RATIO = {"Resolution": 1.2, "Aspect ratio": 1.1}
_MIN_TYPE_GAP = 0.4


def notes_on(sets: Sequence[EmbeddedSet], samples: Samples) -> list[str]:
    has_files = all(images.pictures for images in sets)
    return [
        *samples.notes,
        *_blank_notes(sets, samples),
        *_copy_notes(sets),
        *_near_copy_notes(sets, samples),
        *(_file_notes(sets) if has_files else ()),
    ]


def _blank_notes(sets: Sequence[EmbeddedSet], samples: Samples) -> Iterator[str]:
    for images, sample in zip(sets, samples.sets, strict=True):
        if len(blank := np.flatnonzero(is_blank(sample.set_levels))):
            name = f", such as {first.name}" if isinstance(first := images.pictures[blank[0]].source, Path) else ""
            yield f"{images.name} holds blank images ({len(blank):,} in all{name})."


def _copy_notes(sets: Sequence[EmbeddedSet]) -> Iterator[str]:
    hashes = [{picture.sha256 for picture in images.pictures} for images in sets]
    sets_holding = Counter(sha256 for different in hashes for sha256 in different)
    if repeated := {sha256 for sha256, count in sets_holding.items() if count > 1}:
        first = next(picture for images in sets for picture in images.pictures if picture.sha256 in repeated)
        name = f", such as {first.source.name}" if isinstance(first.source, Path) else ""
        yield (
            f"The same image is in {'both sets' if len(sets) == 2 else 'several sets'} ({len(repeated)} in all{name})."
        )
    for images, different in zip(sets, hashes, strict=True):
        if copies := len(images.pictures) - len(different):
            yield f"{images.name} holds exact copies ({copies} in all); each counts once, unless it is blank."


def _near_copy_notes(sets: Sequence[EmbeddedSet], samples: Samples) -> Iterator[str]:
    members: dict[int, list[tuple[int, Picture]]] = {}
    for place, (images, sample, groups) in enumerate(zip(sets, samples.sets, samples.copies or (), strict=False)):
        for position, group in zip(sample.positions, groups.tolist(), strict=True) if images.pictures else ():
            members.setdefault(group, []).append((place, images.pictures[position]))
    ends = [(group[0], group[-1]) for group in members.values()]
    if pairs := [(one, other) for (first, one), (last, other) in ends if first != last and one.sha256 != other.sha256]:
        names = [picture.source.name for picture in pairs[0] if isinstance(picture.source, Path)]
        among = " among the sampled images" if any(len(images.embeddings) > SAMPLE_SIZE for images in sets) else ""
        yield (
            f"Near copies of one picture are in {'both sets' if len(sets) == 2 else 'several sets'} "
            f"({len(pairs)} in all{among}{', such as ' * bool(names)}{' and '.join(names)})."
        )


def _file_notes(sets: Sequence[EmbeddedSet]) -> Iterator[str]:
    headers = [[picture.header for picture in found.pictures] for found in sets]

    def note(what: str, descriptions: list[str]) -> str:
        each = (f"{text} in {found.name}" for text, found in zip(descriptions, sets, strict=True))
        return f"{what} differs: {'; '.join(each)}."

    # Images of one short side and two shapes differ in aspect, not in resolution.
    sides = [np.array([min(header.width, header.height) for header in rows], float) for rows in headers]
    aspects = [np.array([header.width / header.height for header in rows]) for rows in headers]
    for what, measures in (("Resolution", sides), ("Aspect ratio", aspects)):
        if _differ(measures, _MIN_RATIO[what]):
            yield note(what, [_typical_size(rows, values) for rows, values in zip(headers, measures, strict=True)])

    types = [Counter(header.file_type for header in rows if header.file_type != "memory") for rows in headers]
    if all(types):
        gaps = {name: np.ptp([counts[name] / counts.total() for counts in types]) for name in sum(types, Counter())}
        if max(gaps.values()) >= _MIN_TYPE_GAP:
            shares = [
                [f"{count / counts.total():.0%} {name}" for name, count in counts.most_common(3)] for counts in types
            ]
            yield note("File type", [", ".join(parts) for parts in shares])


def _differ(measures: list[np.ndarray], min_ratio: float) -> bool:
    medians = [float(np.median(values)) for values in measures]
    largest = int(np.argmax(medians))
    ordered = separation(*set_and_rest(measures, largest)) >= _MIN_SEPARATION
    return ordered and max(medians) / min(medians) >= min_ratio


def _typical_size(headers: list[Header], values: np.ndarray) -> str:
    middle = headers[int(np.argsort(values, kind="stable")[len(values) // 2])]
    return f"typically {middle.width}×{middle.height}"
