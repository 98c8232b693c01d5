"""Tables as programs and spreadsheets save them: CSV, TSV, JSON Lines, Excel or Parquet."""

import csv
import io
import itertools
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.images.archives import PARQUET_SUFFIXES
from discod.inputs.images.packed import open_file
from discod.inputs.tables import Table, plain, require_few_rows

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".jsonl", *PARQUET_SUFFIXES)
MAX_BYTES = 1_000_000_000
_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 50  # rows
_IMAGE_NAME = re.compile(r"\w\.(jpe?g|png|webp|tiff?|bmp|gif|avif|heic)\b", re.IGNORECASE)

Rows = Iterator[tuple[int, list[str]]]  # each with the number that a spreadsheet shows


def recognises(source: DataSource) -> bool:
    return source.suffix in SUFFIXES


def read(source: DataSource) -> Table:
    return read_table(source.path, source.known_names)


def read_table(path: Path, known_names: Iterable[str]) -> Table:
    """The header is the early row that holds most of `known_names`; titles above it and empty rows are dropped."""
    from discod.inputs.formats.arrow import parquet_table

    known, suffix = set(map(plain, known_names)), path.suffix.lower()
    if suffix not in SUFFIXES:
        raise DiscodError(f"{path} is not a table that can be read: save it as .csv, .tsv, .xlsx or .parquet.")
    if suffix in PARQUET_SUFFIXES:
        return parquet_table(path, [path])
    if suffix == ".jsonl":
        return _json_lines(path)
    try:
        cells = _cells(_sheets(path) if suffix == ".xlsx" else _splittings(read_text(path)), known, path)
    except csv.Error as error:
        raise DiscodError(f"{path} is not a readable table: {error}.") from error
    if cells.empty:
        raise DiscodError(f"{path} has no rows.")
    return Table(path, cells)


def _json_lines(path: Path) -> Table:
    import pandas as pd

    rows, lists = {}, set[str]()
    for number, line in ((number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()):
        try:
            fields = json.loads(line).items()
        except (ValueError, AttributeError, RecursionError) as error:
            raise DiscodError(f"{path}, line {number} is not a JSON object.") from error
        rows[number] = {name: str(value).strip() for name, value in fields if isinstance(value, str | int | float)}
        lists.update(name for name, value in fields if isinstance(value, list))
        require_few_rows(len(rows), path)
    if not rows:
        raise DiscodError(f"{path} has no rows.")
    return Table(path, pd.DataFrame(list(rows.values()), list(rows), dtype=str).fillna(""), list_columns=sorted(lists))


def read_text(path: Path) -> str:
    try:
        text = io.TextIOWrapper(_content(path), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise DiscodError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    if "\0" in text:
        raise DiscodError(f"{path} is not UTF-8 text; save it as UTF-8.")
    return text


def _content(path: Path) -> io.BytesIO:
    try:
        with open_file(path) as file:
            _require_small(file.seek(0, io.SEEK_END), path)
            file.seek(0)
            return io.BytesIO(file.read())
    except OSError as error:
        raise DiscodError(f"Cannot read {path}: {error.strerror or error}.") from error


def _require_small(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise DiscodError(f"{path} is larger than {MAX_BYTES // 10**9} GB, the limit for a table.")


def _splittings(text: str) -> dict[str, Callable[[], Rows]]:
    """The rows by each separator."""
    csv.field_size_limit(MAX_BYTES)

    def rows_by(separator: str) -> Callable[[], Rows]:
        def rows() -> Rows:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            return ((number, [cell.strip() for cell in row]) for number, row in enumerate(reader, 1))

        return rows

    return {separator: rows_by(separator) for separator in _SEPARATORS}


def _sheets(path: Path) -> dict[str, Callable[[], Rows]]:
    import pandas as pd

    content = _content(path)
    try:
        _require_small(sum(member.file_size for member in zipfile.ZipFile(content).infolist()), path)
        sheets = pd.read_excel(content, None, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise DiscodError(f"{path} is not a readable Excel workbook: {error}") from error

    def rows_of(sheet: pd.DataFrame) -> Callable[[], Rows]:
        return lambda: enumerate(([cell.strip() for cell in row] for row in sheet.fillna("").to_numpy()), 1)

    return {name: rows_of(sheet) for name, sheet in sheets.items()}


def _cells(readings: dict[str, Callable[[], Rows]], known: set[str], path: Path) -> "pd.DataFrame":
    """From the reading, a separator or a sheet, that has the best header."""
    import pandas as pd

    early = [(key, *row) for key, rows in readings.items() for row in itertools.islice(rows(), _HEADER_WITHIN)]
    if not early:
        return pd.DataFrame()
    key, start, header = max(
        early, key=lambda entry: (len(known.intersection(map(plain, entry[2]))), sum(map(bool, entry[2])))
    )
    body = {}
    for number, row in itertools.islice(readings[key](), start, None):
        if any(row[len(header) :]):
            raise DiscodError(f"{path}, row {number} has more cells than the header: is a {key!r} unquoted?")
        if key in _SEPARATORS and any(_holds_rows(cell, key, len(header)) for cell in row if "\n" in cell):
            raise DiscodError(f"{path}, line {number}: a quotation mark is not closed, and swallows the rows below it.")
        if any(row) and row != header:  # files joined end to end repeat their header
            body[number] = row[: len(header)] + [""] * (len(header) - len(row))
            require_few_rows(len(body), path)
    return pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=str)


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return any((width == 1 or separator in line) and _IMAGE_NAME.search(line) for line in cell.split("\n")[1:])
