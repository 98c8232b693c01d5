"""Images with the time of each: from a table's column, from dated folders, or from the files' own tags."""

import os
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Indices
from discod.errors import DiscodError
from discod.inputs.collection import Collection, collection_of, tables_in
from discod.inputs.dates import date_in_folders, parse_dates
from discod.inputs.formats.source import DataSource
from discod.inputs.images.decode import time_taken
from discod.inputs.images.find import FoundSet, with_frames
from discod.inputs.layouts import LayoutOptions
from discod.inputs.tables import Table

EVERY = ("hour", "day", "week", "month")
MAX_PERIODS = 2000
_DATE_NAMES = ("date", "taken", "time", "timestamp", "datetime", "created", "created_at", "date_taken", "day")
_LONGEST = {"hour": timedelta(days=3), "day": timedelta(days=100), "week": timedelta(days=731)}  # spans that each suits


@dataclass(frozen=True)
class Timeline:
    collection: Collection
    rows: Indices  # those that have a time
    periods: list[str]  # those that have images, in order
    period_of: Indices  # for each of `rows`
    every: str
    notes: list[str]

    def files(self) -> FoundSet:
        """With a video's frames in its place. Its `rows` are positions in `rows`."""
        collection, units = self.collection, self.collection.units
        sources, own = [collection.sources[row] for row in self.rows], units and [units[row] for row in self.rows]
        return with_frames(FoundSet(collection.name, collection.name, sources, own, np.arange(len(sources))))


def read_timeline(
    data: Any, by: str | None, every: str | None, day_first: bool | None, options: LayoutOptions
) -> Timeline:
    if every not in (None, *EVERY):
        raise DiscodError(f"--every is one of {', '.join(EVERY)}, not {every!r}.")
    tables = tables_in(data, replace(options, more_columns=(by,) if by else _DATE_NAMES))
    collection, source = collection_of(data, tables, options, with_labels=False), DataSource(data, "")
    times = _in_column(tables, by, day_first, source) if tables else None
    if times is None:
        times = _of_files(collection, source, day_first, by)
    rows = np.flatnonzero([time is not None for time in times])
    dated, notes = [time for time in times if time], list(collection.notes)
    if not dated:
        raise DiscodError(f"No image of {collection.name} has a date: name a column (--by), or use dated folders.")
    if missing := len(times) - len(dated):
        first = collection.names[times.index(None)]
        notes.append(f"Images with no date were left out ({missing:,} in all, such as {os.path.basename(first)}).")
    every = every or _suiting(dated)
    periods, period_of = np.unique([_period(time, every) for time in dated], return_inverse=True)
    if len(periods) > MAX_PERIODS:
        raise DiscodError(
            f"There are {len(periods):,} periods, and the limit is {MAX_PERIODS:,}: choose longer ones (--every)."
        )
    return Timeline(collection, rows, periods.tolist(), period_of, every, notes)


def _in_column(
    tables: list[Table], by: str | None, day_first: bool | None, source: DataSource
) -> list[datetime | None] | None:
    """None where there is no such column, and the files may tell."""
    may_lack = source.is_folder and tables[0].path == source.path and bool(tables[0].held)  # no table of the user's
    if tables[0].find(None if may_lack else by, [by] if by else _DATE_NAMES, "--by") is None:
        return None
    columns = [(table, table.require(by, _DATE_NAMES, "--by")) for table in tables]
    return [
        time
        for table, column in columns
        for time in parse_dates(table.cells[column].tolist(), day_first, lambda n: table.where(n, column))  # noqa: B023
    ]


def _of_files(
    collection: Collection, source: DataSource, day_first: bool | None, by: str | None
) -> list[datetime | None]:
    """Dated folders, if most images lie in one and they differ; or else each file's own tag."""
    names = collection.names
    folders = [os.path.dirname(name) for name in names]
    root = source.path if source.is_folder else os.path.commonpath(folders) if all(map(os.path.isabs, names)) else ""
    in_folder = {
        folder: date_in_folders(Path(os.path.relpath(folder, root)).as_posix()) for folder in set(folders) if root
    }
    texts = [in_folder.get(folder, "") for folder in folders]
    if 2 * texts.count("") >= len(texts) or len(set(texts) - {""}) < 2 or (by or "").lower() == "exif":
        texts = list(map(time_taken, collection.sources)) or [""] * len(names)
    return parse_dates(texts, day_first, names.__getitem__)


def _suiting(times: list[datetime]) -> str:
    span, has_hours = max(times) - min(times), len({time.time() for time in times}) > 1
    if not has_hours and all(time.day == 1 for time in times):
        return "month"
    return next((name for name, most in _LONGEST.items() if span <= most and (has_hours or name != "hour")), "month")


def _period(time: datetime, every: str) -> str:
    """A week is named by its Monday."""
    start = time - timedelta(days=time.weekday() * (every == "week"))
    return (
        start.isoformat(" ", "hours") + ":00" if every == "hour" else start.isoformat()[: 7 if every == "month" else 10]
    )
