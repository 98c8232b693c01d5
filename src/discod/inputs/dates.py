"""Dates as people and programs write them. A time is taken as it is written, whatever its time zone."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from warnings import catch_warnings

from dateutil import parser

from discod.errors import DiscodError
from discod.inputs.text import is_missing

_TWO_NUMBERS = re.compile(
    r"(?<![\d/.:-])(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d\d)(?!\d)"
)  # a day and a month, then a year
_IN_FOLDERS = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_./ ](\d\d?)(?:[-_./ ](\d\d?))?|(\d\d)(\d\d))"  # a year, a month and a day
    r"(?:/(\d\d)$|[T_ -]?([01]\d|2[0-3])(?:[-_.:h]?[0-5]\d){0,2})?(?!\d)"  # an hour
)
_PARTITION_KEY = re.compile(r"(?<![^/])\w+=")  # as in year=2026/month=03
# The year first, then the time with any separators or none: 20260304_103015, 2026-03-04_10-30-15, 2026030415.
_YEAR_FIRST = re.compile(
    r"((?:19|20)\d\d)([-:_.]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])"
    r"(?:[T_ -]?([01]\d|2[0-3])(?:[-_.:]?([0-5]\d)(?:[-_.:]?([0-5]\d))?)?)?"
)
_UNSET = re.compile(r"[0\W_T]*")  # what a camera or a database writes for no date
_EXCEL_DAYS, _EPOCH = range(20_000, 80_000), datetime(1970, 1, 1)


def parse_dates(texts: Sequence[str], day_first: bool | None, where: Callable[[int], str]) -> list[datetime | None]:
    """None for an empty one. `where` names a position, for messages."""
    firsts = {text: position for position, text in reversed(list(enumerate(texts))) if _is_set(text)}
    unclear = {text: found for text in firsts if not text[:4].isdigit() and (found := _TWO_NUMBERS.search(text))}
    if day_first is None:
        day_first = _is_day_first(unclear, firsts, where)
    dates = {}
    for text, position in reversed(firsts.items()):
        try:
            dates[text] = _parsed(text, day_first and text in unclear)
        except (ValueError, OverflowError) as error:
            raise DiscodError(f"{where(position)}: {text!r} is not a date with a year, such as 2026-03-04.") from error
    return [dates.get(text) for text in texts]


def date_in_folders(folders: str) -> str:
    """The text of the date in a path such as "2026/03/04" or "north/04.03.2026 storm", or nothing."""
    folders = _PARTITION_KEY.sub("", folders)
    found, day_or_month_first = _IN_FOLDERS.search(folders), _TWO_NUMBERS.search(folders.replace("/", " "))
    # Whichever starts first, since the time after one date can look like another.
    if day_or_month_first and not (found and found.start() < day_or_month_first.start() and (found[3] or found[5])):
        return day_or_month_first[0]
    if found:
        year, month, day, hour = found[1], found[2] or found[4], found[3] or found[5], found[6] or found[7]
        return f"{year}-{month:0>2}-{day or 1:0>2} {hour or 0:0>2}:00"
    return next(
        (
            name
            for name in folders.split("/")
            if re.search(r"(?i)[a-z]{3}\W.*\d{4}|\d{4}\W+[a-z]{3}", name) and _is_date(name)
        ),
        "",
    )


def _is_set(text: str) -> bool:
    return not is_missing(text) and not _UNSET.fullmatch(text)


def _is_day_first(found: dict[str, re.Match[str]], positions: dict[str, int], where: Callable[[int], str]) -> bool:
    """One date that can be read only one way decides for all. Points are written only after a day."""
    days = [
        text for text, numbers in found.items() if int(numbers[1]) > 12 or (numbers[2] == "." and int(numbers[3]) <= 12)
    ]
    months = [text for text, numbers in found.items() if int(numbers[3]) > 12]
    if days and months:
        raise DiscodError(f"{where(positions[months[0]])}: {months[0]!r} has the month first, and {days[0]!r} the day.")
    if not days and not months and (unclear := [text for text, n in found.items() if int(n[1]) != int(n[3])]):
        raise DiscodError(
            f"{where(positions[unclear[-1]])}: {unclear[-1]!r} is ambiguous: the day or the month may come first. "
            "Give --day-first or --month-first, or write the year first."
        )
    return bool(days)


def _parsed(text: str, day_first: bool) -> datetime:
    text = _PARTITION_KEY.sub("", text)
    if found := _YEAR_FIRST.fullmatch(re.sub(r"^(\d+)[.,]0$", r"\1", text)):
        year, _, month, day, hour, minute, second = found.groups("0")
        return datetime(int(year), int(month), int(day), int(hour), int(minute), int(second))
    if re.fullmatch(r"\d+([.,]\d+)?", text):
        number = float(text.replace(",", "."))
        if int(number) in _EXCEL_DAYS:
            return datetime(1899, 12, 30) + timedelta(days=number)
        if (digits := len(str(int(number)))) in (10, 13, 16, 19):  # Unix time, from seconds to nanoseconds
            return _EPOCH + timedelta(seconds=number / 10 ** (digits - 10))
        text = str(int(number))
    text = re.sub(r"^(\d{4})[:_](\d\d)[:_](\d\d)", r"\1-\2-\3", text)  # as EXIF has it
    with catch_warnings(action="ignore"):
        first, second = (
            parser.parse(text, default=datetime(year, 1, 1), dayfirst=day_first, ignoretz=True) for year in (2000, 2004)
        )
    if first != second:
        raise ValueError("it has no year")
    return first


def _is_date(text: str) -> bool:
    try:
        return bool(_parsed(text, False))
    except (ValueError, OverflowError):
        return False
