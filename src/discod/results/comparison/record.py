"""A comparison as plain data, with the fields of its JSON form. See docs/formats.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from discod.diffusion.prompts import SHARED
from discod.errors import DiscodError
from discod.inputs.embedded import Skipped
from discod.naming.candidates import Tokens
from discod.results.finding import Finding, Row
from discod.results.result import Result
from discod.settings import Model, set_letter
from discod.slices.verdict import Verdict

Direction = Literal["new", "gone", "more common", "less common"]

MAP_AXES = ("map-x", "map-y")  # the ids of the two scores that place an image on the map


@dataclass(frozen=True)
class Part:
    """The images of a set that have a concept, where the rest do not."""

    share: float
    p_value: float  # of the set having any such part
    rows: list[int] = field(repr=False)  # see `ImageRecord.row`


@dataclass(frozen=True)
class Axis:
    """The column of numbers whose low and high values are the two sets, in bins of about equal size."""

    column: str
    ranges: list[list[str]]  # each bin's lowest and highest value, as the table spells them
    image_counts: list[int]


@dataclass(frozen=True, kw_only=True)
class Idea(Finding):
    """A word that every image is judged for. Lists with an entry for each set are in the order of the sets."""

    id: str
    coverage: list[float] = field(default_factory=list)  # the share of each set that shows it
    examples: list[list[int]]  # for each set, the positions of the images that show it most
    separation: float | None = None  # the AUC of its scores for the set that it is said of
    is_counted: bool = False  # whether the shares and `files` are sure enough to print
    along: list[float] = field(default_factory=list, repr=False)  # its share of each bin of the `axis`
    # Of the images, in any set, that show it. Images in memory get theirs when saved, and the idea stays the same.
    files: list[str] = field(default_factory=list, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Concept(Idea):
    """What the sets share, or what sets one apart."""

    kind: str
    stability: float | None = None  # distinct concepts: the share of searches on fewer images that also list it
    tokens: Tokens | None = None  # PEZ's concepts
    part: Part | None = None


@dataclass(frozen=True, kw_only=True)
class Check(Idea):
    """The user's own idea, tested against the sets."""

    strongest_in: int  # the position of a set
    holds: bool | None = None  # whether it is seen in that set and sets it apart; None if that was not judged
    seen: float | None = None  # the probability that the set shows it at all
    adjusted_p_value: float | None = None  # corrected for the number of checks


@dataclass(frozen=True, kw_only=True)
class Change(Finding):
    """A kind of image that one set has more of than the others. `share` and `files` are of that set."""

    id: str
    set: str  # its name
    other_share: float
    trend: Direction  # seen from the first set
    examples: list[int]  # positions in that set's `images`
    rows: list[int] = field(repr=False)  # see `ImageRecord.row`; images in memory have these and no `files`
    concept: str | None = None  # the id of the distinct concept that is the same thing
    kind: str = ""  # of its word; or "pixels", "column" or "cluster"
    along: list[float] = field(default_factory=list, repr=False)  # its share of each bin of the `axis`


@dataclass(frozen=True, kw_only=True)
class ImageRecord(Row):
    """Its path is None if it was given in memory and is not yet saved."""

    width: int
    height: int
    file_type: str
    scores: dict[str, float]  # by the id of a concept, a check, a change or an axis of the map
    kept_in_run: bool = False  # given in memory, so the run folder holds the only copy
    row: int = 0  # its position among the images of its set, or in the file of embeddings
    shows: list[str] | None = None  # the ids of the concepts and checks that it shows; None if that was not judged


@dataclass(frozen=True, kw_only=True)
class ImageSet:
    name: str
    image_count: int
    distinct: list[Concept]
    images: list[ImageRecord] = field(repr=False)
    skipped: list[Skipped]
    scores_file: str | None = None  # in the run folder, for a set too large to list
    telling: list[int] = field(default_factory=list)  # the positions of the images least like the other sets
    blank_count: int = 0  # of images that show nothing
    repeat_count: int = 0  # of images that repeat the set's commonest picture


@dataclass(frozen=True, kw_only=True)
class ComparisonRecord(Result):
    KIND = "comparison"

    verdict: Verdict
    p_value: float | None
    shared: list[Concept]
    shared_is_notable: bool
    sets: list[ImageSet]
    checks: list[Check]
    changes: list[Change] = field(default_factory=list)  # the surest first
    axis: Axis | None = None
    model: Model
    settings: dict[str, Any]


def ideas_of(comparison: ComparisonRecord) -> list[Concept | Check]:
    return [*comparison.shared, *(entry for found in comparison.sets for entry in found.distinct), *comparison.checks]


def ranked_concepts(comparison: ComparisonRecord) -> dict[str, list[Concept]]:
    """Return the concepts behind each placeholder of a prompt."""
    lists = {SHARED: comparison.shared} | {set_letter(n): found.distinct for n, found in enumerate(comparison.sets)}
    if empty := [name for name, ranked in lists.items() if not ranked]:
        raise DiscodError(f"The run has no concept for {{{empty[0]}}}.")
    return lists


def first_concepts(comparison: ComparisonRecord) -> dict[str, Concept]:
    return {name: ranked[0] for name, ranked in ranked_concepts(comparison).items()}


def shares_of(coverage: Sequence[float], sizes: Sequence[int], home: int | None) -> dict[str, Any]:
    """Return an idea's `share` and `other_share`. `home` is the position of the set that it is said of, if any."""
    if not coverage:
        return {"share": 0.0}
    others = [position for position in range(len(sizes)) if position != home]
    pooled = round(float(np.average([coverage[n] for n in others], weights=[sizes[n] for n in others])), 4)
    return {"share": pooled} if home is None else {"share": coverage[home], "other_share": pooled}
