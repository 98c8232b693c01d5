"""What a diffusion model adds to a run, as plain data in a subfolder for that model. See docs/formats.md."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from discod.errors import DiscodError
from discod.files import write_atomically
from discod.results.comparison.record import ComparisonRecord
from discod.settings import EditSettings, RefineSettings

FORMAT = 1
FOLDER, RECORD = "diffusion", "record.json"


@dataclass(frozen=True)
class ModelRecord:
    name: str  # a hub name, or a path from the run folder, which then starts with a dot
    base: str | None
    family: str
    widths: list[int]
    fingerprint: str


@dataclass(frozen=True)
class Embedding:
    placeholder: str
    label: str
    token: str
    file: str
    # The share by which it lowers the loss of held-out images, against its word. 0 if it stayed the word, and None if
    # that was not measured.
    gain: float | None = None

    @property
    def outcome(self) -> str:
        """Whether it moved, and what that gained, in words."""
        if self.gain is None:
            return "moved"
        return (
            f"moved, for {self.gain:.1%} less loss on held-out images" if self.gain else "stayed: moving gained nothing"
        )


@dataclass(frozen=True)
class Refinement:
    """The outcome of stage 2."""

    embeddings: list[Embedding]
    settings: RefineSettings
    seed: int
    losses: list[float] = field(repr=False)
    former_settings: dict[str, float | bool] = field(default_factory=dict)  # an earlier release's, which are gone


@dataclass(frozen=True)
class Drawing:
    prompt: str
    refined: bool
    seed: int  # of the first file; each later one adds 1
    steps: int
    guidance: float
    files: list[str]


@dataclass(frozen=True)
class Attention:
    set: int
    image: int
    placeholder: str
    refined: bool
    file: str


@dataclass(frozen=True)
class Edit:
    prompt: str
    to: str
    photo: str | None  # its file name; None for a picture drawn from the seed
    refined: bool
    seed: int
    settings: EditSettings
    weights: dict[str, float]
    only: list[str]
    strengths: list[float]
    files: list[str]  # the picture before, then one for each strength


@dataclass
class Record:
    """File names are relative to the folder of the record."""

    comparison: str  # `digest` of the comparison that it was made from
    model: ModelRecord
    order: int = 0  # the run's most recently used model has the highest
    refinement: Refinement | None = None
    drawings: list[Drawing] = field(default_factory=list)
    attention: list[Attention] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)


def digest(comparison: ComparisonRecord) -> str:
    """Changes with the first concepts or the images, as when a new comparison overwrites the run."""
    firsts = [ranked[:1] for ranked in (comparison.shared, *(found.distinct for found in comparison.sets))]
    words = [[(concept.label, concept.tokens and concept.tokens.ids) for concept in first] for first in firsts]
    images = [[image.sha256 for image in found.images] for found in comparison.sets]
    return hashlib.sha256(json.dumps([words, images]).encode()).hexdigest()


def read_records(run: Path) -> dict[Path, Record]:
    """By folder, the most recently used first."""
    records = {path.parent: _read(path) for path in sorted((run / FOLDER).glob(f"*/{RECORD}"))}
    return dict(sorted(records.items(), key=lambda entry: -entry[1].order))


def write_record(folder: Path, record: Record) -> None:
    fields = {"format": FORMAT, "kind": "diffusion", **asdict(record)}
    if refinement := fields["refinement"]:
        refinement["settings"] |= refinement.pop("former_settings")
    write_atomically(folder / RECORD, json.dumps(fields, indent=1).encode())


def _read(path: Path) -> Record:
    import pydantic

    try:
        fields = dict(json.loads(path.read_bytes()))
        if fields.get("format") != FORMAT:
            raise DiscodError(f"{path} is in format {fields.get('format')!r}; this discod reads format {FORMAT}.")
        if refinement := fields.get("refinement"):
            settings = {"adaptive": False} | refinement["settings"]
            former = {name: value for name, value in settings.items() if not hasattr(RefineSettings, name)}
            fields["refinement"] = refinement | {"settings": settings, "former_settings": former}
        record = pydantic.TypeAdapter(Record).validate_python(fields)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise DiscodError(f"{path} is damaged: move its folder out of the run.") from error
    # A run may come from someone else, and the files that it names end up in the report.
    files = [file for row in record.drawings for file in row.files] + [entry.file for entry in record.attention]
    files += [file for edit in record.edits for file in edit.files]
    files += [embedding.file for embedding in record.refinement.embeddings] if record.refinement else []
    if any(Path(file).is_absolute() or ".." in Path(file).parts for file in files):
        raise DiscodError(f"{path} names a file outside its folder.")
    return record
