"""A trend as plain data, with the fields of its JSON form. See docs/formats.md."""

from dataclasses import dataclass, field

from discod.inputs.embedded import Skipped
from discod.results.finding import Finding, Row
from discod.results.records import stored_as
from discod.results.result import Result
from discod.settings import Model
from discod.slices.change_point import Shape


@dataclass(frozen=True, kw_only=True)
class TrendChange(Finding):
    """A kind of image whose share changes over time. Its `files` are of all periods, the oldest first."""

    __pydantic_config__ = stored_as(share="reached_share", other_share="usual_share")

    other_share: float
    shape: Shape
    since: str | None  # the period in which it began; None if it was under way in the first
    until: str | None  # an episode's last period
    shares: list[float] = field(repr=False)  # for each period
    intervals: list[list[float]] = field(repr=False)  # 95%
    holds: bool = True  # False for a check whose share does not change

    @property
    def usual_share(self) -> float:
        """Before it began, or outside the episode."""
        return self.other_share

    @property
    def reached_share(self) -> float:
        """In the last period, or during the episode, by the fitted shape."""
        return self.share


@dataclass(frozen=True, kw_only=True)
class DatedImage(Row):
    path: str
    period: str
    is_blank: bool


@dataclass(frozen=True)
class Power:
    """What the test had to go on, from which a gate knows what it could have seen."""

    independent_counts: list[int]  # for each period: its images, with each clip, unit or group of copies as one
    repeat_counts: list[int]  # for each period: the images that repeat its commonest picture
    reference_count: int = 0  # of independent images
    tests: int = 1  # that a p-value allows for
    unread_counts: dict[str, int] = field(default_factory=dict)  # by period, which may have no readable image


@dataclass(frozen=True, kw_only=True)
class TrendRecord(Result):
    KIND = "trend"

    name: str
    every: str
    periods: list[str] = field(repr=False)  # those that have images, such as "2026-03-04"
    image_counts: list[int] = field(repr=False)
    changes: list[TrendChange]
    checks: list[TrendChange]
    images: list[DatedImage] = field(repr=False)
    skipped: list[Skipped]
    reference: str | None  # its name
    model: Model
    power: Power = field(repr=False)
