"""What diffusion models added to a run, arranged for its report."""

from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from discod.results.comparison.diffusion_record import FOLDER, Record, digest
from discod.results.comparison.record import ComparisonRecord, first_concepts
from discod.results.page import data_url

_PICTURES_A_ROW = 12


@dataclass(frozen=True)
class Figure:
    caption: str
    pictures: list[tuple[str, str | None]]  # each file's name and data URL


@dataclass(frozen=True)
class Sheet:
    record: Record
    folder: str
    labels: dict[str, str]  # by placeholder
    drawings: dict[str, list[Figure]]  # by prompt
    attention: dict[str, list[Figure]]  # by set
    edits: list[tuple[str, Figure]]


def sheets(comparison: ComparisonRecord, records: dict[Path, Record], thumbnails: bool) -> list[Sheet]:
    wanted = digest(comparison)
    return [
        _sheet(comparison, folder, record, thumbnails)
        for folder, record in records.items()
        if record.comparison == wanted
    ]


def _sheet(comparison: ComparisonRecord, folder: Path, record: Record, thumbnails: bool) -> Sheet:
    labels = {name: concept.label for name, concept in first_concepts(comparison).items()}

    def figure(caption: str, refined: bool, files: list[str], is_shown: bool = True) -> Figure:
        pictures = [(file, data_url(folder / file) if is_shown else None) for file in files[:_PICTURES_A_ROW]]
        return Figure(f"{'Refined' if refined else 'Plain words'} · {caption}", pictures)

    drawings: dict[str, list[Figure]] = {row.prompt: [] for row in record.drawings}
    for row in sorted(record.drawings, key=lambda row: row.refined):
        drawings[row.prompt].append(figure(f"seed {row.seed}", row.refined, row.files))
    attention: dict[str, list[Figure]] = {}
    entries = sorted(record.attention, key=lambda entry: (entry.set, entry.placeholder != "shared"))
    for (position, name, refined), group in groupby(entries, attrgetter("set", "placeholder", "refined")):
        # The overlays show the user's photos, so a report without thumbnails leaves them out.
        maps = figure(labels[name], refined, [entry.file for entry in group], thumbnails)
        attention.setdefault(comparison.sets[position].name, []).append(maps)
    edits = []
    for edit in record.edits:
        strengths = ", ".join(f"{strength:g}" for strength in edit.strengths)
        caption = f"{edit.photo or f'seed {edit.seed}'}, then at strength {strengths}"
        strip = figure(caption, edit.refined, edit.files, thumbnails or edit.photo is None)
        edits.append((f"{edit.prompt} → {edit.to}", strip))
    return Sheet(record, f"{FOLDER}/{folder.name}", labels, drawings, attention, edits)
