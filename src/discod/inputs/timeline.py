"""The period of each image: from a table's column, from dated folders, or from the files' own tags."""

import os
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from discod.arrays import Mask, as_objects
from discod.errors import DiscodError
from discod.inputs.dates import date_in_folders, parse_dates
from discod.inputs.images.decode import time_taken
from discod.inputs.images.packed import is_folder
from discod.inputs.table import ImageTable

EVERY = ("hour", "day", "week", "month")
MAX_PERIODS = 2000
DATE_NAMES = ("date", "taken", "time", "timestamp", "datetime", "created", "created_at", "date_taken", "day")
UNDATED, MISDATED = "Images with no date", "Images whose date lies far from all the others"
_LONGEST = {"hour": timedelta(days=3), "day": timedelta(days=100), "week": timedelta(days=731)}  # spans that each suits
# Distances from the median date. An unusual one has no say in the periods' length, and an unbelievable one is left out.
_UNUSUAL_DAYS, _UNBELIEVABLE_DAYS = 180, 5 * 365
_FAR_DEVIATIONS = 20  # median absolute deviations, which either must also pass
_MAX_MISDATED = 0.2  # of the images; more are a part of the data


def with_periods(
    table: ImageTable, by: str | None, every: str | None, day_first: bool | None
) -> tuple[ImageTable, str]:
    """Return the rows that have a believable date, each with its period, and the periods' length."""
    if every not in (None, *EVERY):
        raise DiscodError(f"--every is one of {', '.join(EVERY)}, not {every!r}.")
    times = as_objects(_times(table, by, day_first))
    is_undated = np.array([time is None for time in times])
    if is_undated.all():
        raise DiscodError(f"No image of {table.name} has a date: name a column (--by), or use dated folders.")
    example = f", such as {os.path.basename(table.names()[int(is_undated.argmax())])}"
    table, times = table.without(is_undated, UNDATED, example), times[~is_undated]

    every = every or _suiting(times[~_are_far(times.tolist(), _UNUSUAL_DAYS)].tolist())
    is_far = _are_far(times.tolist(), _UNBELIEVABLE_DAYS)
    if is_far.mean() <= _MAX_MISDATED:
        example = (
            f", such as {os.path.basename(table.names()[int(is_far.argmax())])} on {times[is_far.argmax()].date()}"
        )
        table, times = table.without(is_far, MISDATED, example), times[~is_far]

    periods = as_objects(_period(time, every) for time in times)
    if (count := len(set(periods))) > MAX_PERIODS:
        raise DiscodError(
            f"There are {count:,} periods, and the limit is {MAX_PERIODS:,}: choose longer ones (--every)."
        )
    return replace(table, periods=periods), every


def _times(table: ImageTable, by: str | None, day_first: bool | None) -> list[datetime | None]:
    has_own_columns = bool(set(table.columns) - table.made_columns)
    if column := table.find(by if has_own_columns else None, [by] if by else DATE_NAMES, "--by"):
        return parse_dates(table.columns[column].tolist(), day_first, lambda position: table.place(position, column))

    # Dated folders, if most images lie in one and they differ; or else each file's own tag.
    names = table.names()
    folders = [os.path.dirname(name) for name in names]
    if not all(map(os.path.isabs, names)):
        root = None
    elif table.inputs and is_folder(table.inputs[-1]):
        root = table.inputs[-1]
    else:
        root = Path(os.path.commonpath(folders))
    dates = {folder: date_in_folders(Path(os.path.relpath(folder, root)).as_posix()) for folder in set(folders) if root}
    texts = [dates.get(folder, "") for folder in folders]
    if 2 * texts.count("") >= len(texts) or len(set(texts) - {""}) < 2 or (by or "").lower() == "exif":
        texts = [""] * len(names) if table.sources is None else list(map(time_taken, table.sources))
    return parse_dates(texts, day_first, names.__getitem__)


def _are_far(times: list[datetime], min_days: int) -> Mask:
    """Return the dates of a clock that was reset, or with a mistyped year: a few days that lie far from the rest."""
    days = np.array([time.toordinal() for time in times])
    distances = np.abs(days - np.median(days))
    is_far = distances > max(min_days, _FAR_DEVIATIONS * float(np.median(distances)))
    are_few = len(set(days[is_far])) <= max(2, len(set(days)) / 10)
    return is_far & (are_few and len(set(np.array(times, object)[~is_far])) > 1)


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
