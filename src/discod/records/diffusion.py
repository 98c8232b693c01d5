"""What a diffusion model adds to a run, as plain data in a subfolder for that model. See docs/run-folder.md."""

import hashlib
import json
from dataclasses import dataclass, field

from discod.records.comparison import Comparison
from discod.settings import EditSettings, RefineSettings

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


@dataclass(frozen=True)
class Refinement:
    """The outcome of stage 2."""

    embeddings: list[Embedding]
    settings: RefineSettings
    seed: int
    losses: list[float] = field(repr=False)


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


def digest(comparison: Comparison) -> str:
    """Changes with the first concepts or the images, as when a new comparison overwrites the run."""
    firsts = [ranked[:1] for ranked in (comparison.shared, *(found.distinct for found in comparison.sets))]
    words = [[(concept.label, concept.tokens and concept.tokens.ids) for concept in first] for first in firsts]
    images = [[image.sha256 for image in found.images] for found in comparison.sets]
    return hashlib.sha256(json.dumps([words, images]).encode()).hexdigest()
