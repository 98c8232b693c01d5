"""The card that shows a finding. `card_lines` prints it, and the macro `card` draws it in reports and in the app."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from discod.arrays import Array
from discod.results.finding import Finding
from discod.results.text import p_text, printable

_WIDTH, _HEIGHT, _LETTER_WIDTH, _TICKS = 600, 150, 11, 5
_GAP = 3.5  # usual steps between periods; a weekend is no gap
_BARS, _MAX_BARS = "▁▂▃▄▅▆▇█", 60


@dataclass(frozen=True)
class Shot:
    """One picture of a card."""

    path: str | None
    sha256: str
    name: str
    caption: str = ""
    split: str | None = None  # where one file may be a row of several
    heat: tuple[float, ...] = ()  # to lay over it: a square of probabilities, row by row


@dataclass(frozen=True)
class Gallery:
    caption: str
    groups: Sequence[Sequence[Shot]]  # of pictures that stand together
    across: int | None = None  # how many fit in a strip; None gives each picture its name and its caption


@dataclass(frozen=True)
class Meter:
    name: str
    share: float
    tone: str  # a colour of the style sheet
    text: str = ""  # in place of the percentage


@dataclass(frozen=True)
class Chart:
    """A share over time or along a column, in the units of its picture."""

    caption: str
    shares: list[float]
    stretches: list[tuple[str, str]]  # the points of the band and of the line, between one gap and the next
    dots: list[tuple[float, float, str]]
    since: float | None
    levels: list[tuple[float, str]]
    ticks: list[tuple[float, str]]

    @classmethod
    def of(
        cls,
        caption: str,
        places: Array,
        names: Sequence[str],
        shares: list[float],
        intervals: Sequence[Sequence[float]],
        image_counts: Sequence[int],
        marked: str | None = None,
    ) -> "Chart":
        """`places` rise from 0 in any unit. A line is drawn at the `marked` name."""
        xs, (low, high) = places / max(places[-1], 1) * _WIDTH, np.transpose(intervals)
        top = min(step for step in (0.02, 0.1, 0.2, 0.4, 0.6, 0.8, 1) if step >= max(*shares, np.median(high)))

        def heights(values: Array) -> Array:
            return (_HEIGHT * (1 - np.minimum(values / top, 1))).round(1)

        def points(across: Array, values: Array) -> str:
            return " ".join(f"{x:.1f},{y}" for x, y in zip(across, heights(values), strict=True))

        titles = [f"{name}: {share:.0%} of {n:,}" for name, share, n in zip(names, shares, image_counts, strict=True)]
        spacing, ticks = max(_LETTER_WIDTH * (max(map(len, names)) + 2), _WIDTH / _TICKS), [0]
        for position, x in enumerate(xs):
            if x - xs[ticks[-1]] >= spacing:
                ticks.append(position)
        steps = np.diff(places)
        parts = np.split(np.arange(len(xs)), np.flatnonzero(steps > _GAP * np.median(steps if len(steps) else 0)) + 1)
        return cls(
            caption=caption,
            shares=shares,
            stretches=[
                (
                    points(np.append(xs[part], xs[part][::-1]), np.append(high[part], low[part][::-1])),
                    points(xs[part], np.array(shares)[part]),
                )
                for part in parts
            ],
            dots=list(zip(xs.round(1), heights(np.array(shares)), titles, strict=True)),
            since=xs[names.index(marked)] if marked else None,
            levels=[(_HEIGHT * (1 - part), f"{top * part:.0%}") for part in (0, 0.5, 1)],
            ticks=[(xs[n], names[n]) for n in ticks],
        )


@dataclass(frozen=True, kw_only=True)
class Card:
    id: str
    title: str = ""  # without one, the sentence leads
    sentence: str
    details: Sequence[str] = ()
    meters: Sequence[Meter] = ()
    galleries: Sequence[Gallery] = field(default=(), repr=False)
    files: Sequence[str] = field(default=(), repr=False)
    chart: Chart | None = field(default=None, repr=False)

    @classmethod
    def of(cls, finding: Finding, details: Sequence[str] = (), **fields: Any) -> "Card":
        """Return a finding's card, whose details end with what every finding has."""
        evidence = [] if finding.p_value is None else [p_text(finding.p_value)]
        if finding.confidence is not None and not finding.is_unnamed:
            evidence.append(f"confidence in the word: {finding.confidence_text}")
        lines = list(details)
        if evidence:
            text = "; ".join(evidence)
            lines.append(f"{text if finding.p_value is not None else text.capitalize()}.")
        if finding.also and not finding.is_unnamed:
            lines.append(f"Other words for it: {', '.join(finding.also[:3])}.")
        fields.setdefault("files", finding.files)
        return cls(details=lines, **fields)


def card_lines(card: Card, name_of: Callable[[str], str]) -> Iterator[RenderableType]:
    yield Text(printable(card.sentence), "bold")
    if card.chart:
        yield Text(f"  {_sparkline(card.chart.shares)}")
    details = [*(f"{meter.name}: {meter.text}." for meter in card.meters if meter.text), *card.details]
    if card.files:
        details.append(f"Files: {len(card.files):,}, such as {name_of(card.files[0])}")
    if details:
        yield Padding(Text(printable(" ".join(details)), "dim"), (0, 0, 0, 2), expand=False)


def _sparkline(shares: list[float]) -> str:
    """Where periods share a bar, it has the highest, so that one bad day still shows."""
    values = np.array([part.max() for part in np.array_split(shares, min(len(shares), _MAX_BARS))])
    return "".join(_BARS[int(value)] for value in values / max(values.max(), 0.05) * (len(_BARS) - 0.01))
