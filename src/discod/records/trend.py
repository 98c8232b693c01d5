"""The result of `trend`: plain data, with the fields of its JSON form. See docs/trend.md."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from discod.records.comparison import Model, Skipped


@dataclass(frozen=True)
class TrendChange:
    """A kind of image whose share changes over time. Lists with an entry for each period follow `Trend.periods`."""

    label: str
    shape: Literal["step", "slow", "episode"]
    since: str | None  # the period in which it began; None if it was under way in the first
    until: str | None  # an episode's last period
    usual_share: float  # before it began, or outside the episode
    reached_share: float  # in the last period, or during the episode, by the fitted shape
    p_value: float  # it allows for every group and every run of periods that was tried
    confidence: float | None  # that the label is right; None if it is measured on the pixels, or is the user's
    also: list[str]
    shares: list[float] = field(repr=False)
    intervals: list[list[float]] = field(repr=False)  # 95%
    files: list[str] = field(repr=False)  # of the images that have it, in any period, the oldest first
    holds: bool = True  # False for a check whose share does not change


@dataclass(frozen=True)
class DatedImage:
    path: str  # "row 12" for an image that has no file
    sha256: str  # empty for an embedding
    period: str
    is_blank: bool


@dataclass(frozen=True)
class Trend:
    """What changed over time. The surest change comes first."""

    name: str
    every: str
    periods: list[str] = field(repr=False)  # those that have images, such as "2026-03-04"
    image_counts: list[int] = field(repr=False)
    changes: list[TrendChange]
    checks: list[TrendChange]
    images: list[DatedImage] = field(repr=False)
    skipped: list[Skipped]
    reference: str | None  # its name
    notes: list[str]
    model: Model
    seed: int
    _in_memory: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # images, by their paths

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False, thumbnails: bool = True) -> None:
        """Write the record, the report, shares.csv and changes.csv."""
        from discod.store.trends import save

        save(self, Path(folder).expanduser(), overwrite, thumbnails)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each image: its path, its period, and the changes and checks that it shows."""
        from discod.store.trends import to_pandas

        return to_pandas(self)

    def _repr_html_(self) -> str:
        from discod.store.trends import notebook_view

        return notebook_view(self)
