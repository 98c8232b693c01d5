"""`Trend`: its tables and its gate."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from discod.inputs.embedded import Skipped
from discod.inputs.timeline import MISDATED, UNDATED
from discod.results import gate
from discod.results.cards import Card
from discod.results.folder import CHANGES, SHARES
from discod.results.gate import Gate, Move
from discod.results.tables import Cells, names_in, spreadsheet
from discod.results.text import counted
from discod.results.trend import view
from discod.results.trend.record import DatedImage, TrendRecord
from discod.stats.intervals import Share
from discod.stats.permutation import ALPHA

MIN_IMAGES = 5  # that a gate judges; a smaller latest period is joined by those before it


@dataclass(frozen=True, kw_only=True)
class Trend(TrendRecord):
    """What changed over time. The surest change comes first."""

    def gate(self, *, fail_above: float | str) -> Gate:
        """Return whether a share of the latest period lies further than this from what is usual."""
        limit, counts = gate.share_of(fail_above), self.image_counts
        start = next((n for n in reversed(range(len(counts))) if sum(counts[n:]) >= MIN_IMAGES), 0)
        where = self.periods[start] if start == len(counts) - 1 else f"the images since {self.periods[start]}"
        moves = self._moves(start, where)
        if start < len(counts) - 1:  # one image of so few is no evidence
            moves = [move for move in moves if move.size * sum(counts[start:]) > 1.5]
        judged = gate.judge_moves(moves, limit, f"no change was found in {where}")
        return gate.decide([judged, *self._obstacles(start, where, limit)])

    def _moves(self, start: int, where: str) -> list[Move]:
        """Return how each change stands in the periods from `start`. A blank frame needs no test."""
        counts, moves = np.array(self.image_counts), []
        for change in (change for change in (*self.changes, *self.checks) if change.holds):
            share = float(np.average(change.shares[start:], weights=counts[start:]))
            # An episode that has ended counts again if the latest images cannot be put down to chance.
            low, high = Share(share, sum(self.power.independent_counts[start:])).interval()
            if change.until in (None, self.periods[-1]) or not low <= change.other_share <= high:
                moves.append(Move(change.label, share, where, change.other_share, "what is usual"))
        by_period = Counter(image.period for image in self.images if image.is_blank)
        blanks = np.array([by_period[period] for period in self.periods])
        now, usual = (
            blanks[start:].sum() / counts[start:].sum(),
            np.median(blanks[:start] / counts[:start]) if start else 0,
        )
        if now > usual:
            moves.append(Move("blank", float(now), where, float(usual), "the earlier periods"))
        return moves

    def _obstacles(self, start: int, where: str, limit: float) -> Iterator[Gate]:
        """Yield what the test could not see of the latest images."""
        power, counts, latest = self.power, self.image_counts, self.periods[-1]
        read = dict(zip(self.periods, counts, strict=True))
        for period, unread in power.unread_counts.items():
            if period >= latest:
                yield from gate.judge_unread(unread, read.get(period, 0), period, limit)
        undated = sum(entry.count for entry in self.left_out if entry.what in (UNDATED, MISDATED))
        if undated > max(1, np.median(counts) / 2):
            yield gate.not_checked(f"{undated:,} files have no believable date, and may be the latest")

        usual = np.median(np.divide(power.repeat_counts, counts)[:-1]) if len(counts) > 1 else 0
        yield from gate.judge_repeats(power.repeat_counts[-1], counts[-1], float(usual), latest, limit)
        independent, total = (
            sum(power.independent_counts[start:]),
            sum(power.independent_counts) + power.reference_count,
        )
        # Fisher's p-value if every latest image were of a new kind.
        if math.comb(total, min(independent, total - independent, 100)) * ALPHA < power.tests:
            yield gate.not_checked(f"{where} has too few unrelated images for a test ({independent:,} of {total:,})")
        if counts[-1] < MIN_IMAGES and any(
            move.share > move.other_share and gate.is_over(move.size, limit) and move.share * counts[-1] > 0.5
            for move in self._moves(len(counts) - 1, latest)
        ):
            yield gate.not_checked(f"{latest} looks unusual, but has only {counted(counts[-1], 'image')}")

    def _rows(self) -> list[DatedImage]:
        return self.images

    def _skipped(self) -> list[Skipped]:
        return self.skipped

    def _columns(self) -> tuple[Mapping[str, Sequence[Any]], Sequence[Cells]]:
        paths = [image.path for image in self.images]
        columns: dict[str, Any] = {"path": paths, "period": [image.period for image in self.images]}
        for change in (*self.changes, *self.checks):
            columns[f"shows {change.label}"] = list(map(set(change.files).__contains__, paths))
        return columns, [image.columns for image in self.images]

    def _tables(self, stored: Self) -> dict[str, bytes]:
        periods, changes = {image.path: image.period for image in self.images}, (*self.changes, *self.checks)
        files = (
            {"label": change.label, "period": periods[file], "file": file, "columns": self._cells[file]}
            for change in changes
            for file in change.files
        )
        shares = (
            {"label": change.label, "period": period, "images": count, "share": share, "low": low, "high": high}
            for change in changes
            for period, count, share, (low, high) in zip(
                self.periods, self.image_counts, change.shares, change.intervals, strict=True
            )
        )
        return {
            SHARES: spreadsheet(shares, ("label", "period", "images", "share", "low", "high")),
            CHANGES: spreadsheet(files, ("label", "period", "file"), names_in(self._cells.values())),
        }

    def _terminal(self, folder: Path | None) -> Iterator[Card | RenderableType]:
        if not self.changes:
            yield Text("No change was found.", "bold")
        yield from view.cards(self)
        yield ""
        yield view.summary(self)

    def _page(self, thumbnails: bool, folder: Path | None) -> dict[str, Any]:
        return {"view": view}

    @classmethod
    def _migrate(cls, fields: dict[str, Any]) -> None:
        counts = fields["image_counts"]
        fields.setdefault("power", {"independent_counts": counts, "repeat_counts": [0] * len(counts)})

    def _damage(self) -> str | None:
        lists = [values for change in (*self.changes, *self.checks) for values in (change.shares, change.intervals)]
        lengths = {len(values) for values in (self.image_counts, self.power.independent_counts, *lists)}
        return None if self.images and lengths == {len(self.periods)} else "its shares do not match its periods"
