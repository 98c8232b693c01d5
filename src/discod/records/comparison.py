"""The result of a comparison: plain data, with the same fields as its JSON form. See docs/run-folder.md."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Verdict = Literal["different", "no_difference_found", "too_few_images"]
Direction = Literal["new", "gone", "more common", "less common"]
LIKELY = 0.5  # a label with less confidence than this is a guess
MAP_AXES = ("map-x", "map-y")  # the ids of the two scores that place an image on the map


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    tokenizer: str
    pieces: list[str] = field(default_factory=list)  # each id's entry in that tokenizer's vocabulary


@dataclass(frozen=True)
class Part:
    """The images of a set that have a concept, where the rest do not."""

    share: float
    p_value: float  # of the set having any such part
    rows: list[int] = field(repr=False)  # see `ImageRecord.row`


@dataclass(frozen=True)
class Concept:
    """One idea. Lists with an entry for each set are in the order of `Comparison.sets`."""

    id: str
    label: str
    kind: str
    coverage: list[float]  # the share of each set that shows it
    examples: list[list[int]]  # for each set, the positions of the images that show it most
    separation: float | None = None  # distinct concepts: the AUC of this label's scores
    stability: float | None = None  # distinct concepts: the share of searches on fewer images that also list it
    tokens: Tokens | None = None  # PEZ's concepts
    part: Part | None = None
    confidence: float | None = None  # the chance that the label is right; None in a run saved without it
    # Of the images, in any set, that show it. Images in memory get theirs when saved, and the concept stays the same.
    files: list[str] = field(default_factory=list, repr=False, compare=False)
    is_counted: bool = False  # whether `coverage` and `files` are sure enough to print


@dataclass(frozen=True)
class Change:
    """A kind of image that one set has more of than the others."""

    id: str
    label: str
    set: str  # the name of the set that has more of it
    share: float  # of that set
    other_share: float  # of the other sets together
    trend: Direction  # seen from the first set
    p_value: float
    confidence: float | None  # that the label is right; None if it is measured on the pixels
    also: list[str]  # other words for the same images
    examples: list[int]  # positions in that set's `images`
    files: list[str] = field(repr=False)  # of the images that have it; those given in memory have only `rows`
    rows: list[int] = field(repr=False)  # see `ImageRecord.row`
    concept: str | None = None  # the id of the distinct concept that is the same thing


@dataclass(frozen=True)
class Check:
    """The user's own idea, tested against the sets."""

    id: str
    label: str
    strongest_in: int  # the position of a set
    separation: float
    p_value: float | None
    examples: list[list[int]]
    holds: bool | None = None  # whether it is seen in that set and sets it apart; None in a run saved without it
    seen: float | None = None  # the chance that the set shows it at all
    adjusted_p_value: float | None = None  # corrected for the number of checks
    coverage: list[float] = field(default_factory=list)  # these three are as a concept's
    files: list[str] = field(default_factory=list, repr=False, compare=False)
    is_counted: bool = False


@dataclass(frozen=True)
class ImageRecord:
    path: str | None  # None for an image given in memory and not yet saved
    sha256: str
    width: int
    height: int
    file_type: str
    scores: dict[str, float]  # by the id of a concept, a check, a change or an axis of the map
    kept_in_run: bool = False  # given in memory, so the run folder holds the only copy
    row: int = 0  # its position among the images of its set, or in the file of embeddings
    shows: list[str] | None = None  # the ids of the concepts and checks that it shows; None in a run saved without them


@dataclass(frozen=True)
class Skipped:
    path: str | None
    reason: str


@dataclass(frozen=True)
class ImageSet:
    name: str
    image_count: int
    distinct: list[Concept]
    images: list[ImageRecord] = field(repr=False)
    skipped: list[Skipped]
    scores_file: str | None = None  # in the run folder, for a set too large to list
    telling: list[int] = field(default_factory=list)  # the positions of the images least like the other sets
    blank_count: int = 0  # of images that show nothing


@dataclass(frozen=True)
class Model:
    name: str
    revision: str | None
    fingerprint: str
    precision: str


@dataclass(frozen=True)
class Comparison:
    """What sets of images share and what sets each apart. Lists of concepts are ranked, best first."""

    verdict: Verdict
    p_value: float | None
    shared: list[Concept]
    shared_is_notable: bool
    sets: list[ImageSet]
    checks: list[Check]
    notes: list[str]
    model: Model
    settings: dict[str, Any]
    seed: int
    _in_memory: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # to save: images and tables
    changes: list[Change] = field(default_factory=list)  # the surest first

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False, thumbnails: bool = True) -> None:
        """Write the record, the report and the lists of files. An earlier run is replaced only with `overwrite`."""
        from discod.store.runs import save

        save(self, Path(folder).expanduser(), overwrite, thumbnails)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each image, with its set, its scores, what it shows and the changes it has."""
        from discod.store.exports import to_pandas

        return to_pandas(self)

    def _repr_html_(self) -> str:
        from discod.store.runs import notebook_view

        return notebook_view(self)


def ideas_of(comparison: Comparison) -> list[Concept | Check]:
    return [*comparison.shared, *(entry for found in comparison.sets for entry in found.distinct), *comparison.checks]


def shows_column(key: str) -> str:
    return f"shows {key}"


def set_letter(position: int) -> str:
    return chr(ord("a") + position)


def scores_file(position: int) -> str:
    return f"scores-{set_letter(position)}.parquet"
