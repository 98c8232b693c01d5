"""A search as plain data, with the fields of its JSON form. See docs/formats.md."""

from dataclasses import dataclass, field

from discod.inputs.embedded import Skipped
from discod.results.finding import Row
from discod.results.result import Result
from discod.settings import Model

SHOWN = 48  # matches that have a heat map, and a picture in the report


@dataclass(frozen=True, kw_only=True)
class Match(Row):
    path: str
    score: float  # by a phrase alone, the probability that the image shows it
    shows: bool
    heat: list[float] = field(default_factory=list, repr=False)  # the same for each region, row by row


@dataclass(frozen=True, kw_only=True)
class MatchesRecord(Result):
    KIND = "matches"

    name: str
    text: str | None
    like: list[str]
    unlike: list[str]
    files: list[str] = field(repr=False)  # the images that show it, best first
    is_counted: bool  # whether their number is sure enough to print
    images: list[Match] = field(repr=False)  # all of them, best first
    skipped: list[Skipped]
    model: Model
