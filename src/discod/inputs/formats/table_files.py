"""Tables as programs and spreadsheets save them: CSV, TSV, JSON Lines, Excel or Parquet."""

import csv
import io
import itertools
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.vectors import EMBEDDING_NAMES, with_text_embeddings
from discod.inputs.images.archives import PARQUET_SUFFIXES
from discod.inputs.images.packed import is_file, open_file
from discod.inputs.table import ImageTable, require_few_rows, unique_headings
from discod.inputs.text import plain, unescape_formula

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".jsonl", *PARQUET_SUFFIXES)
_UNREAD_SUFFIXES = (".pkl", ".pickle", ".xls", ".ods", ".numbers", ".feather")  # refused, with advice
MAX_BYTES = 1_000_000_000
_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 50  # rows
_IMAGE_NAME = re.compile(r"\w\.(jpe?g|png|webp|tiff?|bmp|gif|avif|heic)\b", re.IGNORECASE)

Rows = Iterator[tuple[int, list[str]]]  # each with the number that a spreadsheet shows


def recognises(source: DataSource) -> bool:
    return source.suffix in (*SUFFIXES, *_UNREAD_SUFFIXES)


def read(source: DataSource) -> ImageTable:
    return read_table(source.path, source.known_names)


def read_table(path: Path, known_names: Iterable[str]) -> ImageTable:
    """The header is the early row that holds most of `known_names`; titles above it and empty rows are dropped."""
    known, suffix = set(map(plain, [*known_names, *EMBEDDING_NAMES])), path.suffix.lower()
    if suffix not in SUFFIXES:
        raise DiscodError(f"{path} is not a table that can be read: save it as .csv, .tsv, .xlsx or .parquet.")
    if suffix in PARQUET_SUFFIXES:
        from discod.inputs.formats.arrow import parquet_table

        return parquet_table(path, [path])
    if suffix == ".jsonl":
        return with_text_embeddings(_json_lines(path))
    try:
        table = _best_reading(_sheets(path) if suffix == ".xlsx" else _splittings(read_text(path)), known, path)
    except csv.Error as error:
        raise DiscodError(f"{path} is not a readable table: {error}.") from error
    return with_text_embeddings(table)


def _json_lines(path: Path) -> ImageTable:
    rows, lists, nested = {}, set[str](), []
    for number, line in (
        (number, line) for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1) if line.strip()
    ):
        try:
            fields = json.loads(line).items()
        except (ValueError, AttributeError, RecursionError) as error:
            raise DiscodError(f"{path}, line {number} is not a JSON object.") from error
        rows[number] = {
            name: str(value).strip()
            for name, value in fields
            if isinstance(value, str | int | float) or (isinstance(value, list) and plain(name) in EMBEDDING_NAMES)
        }
        lists.update(name for name, value in fields if isinstance(value, list))
        nested.append(
            {name: value for name, value in fields if isinstance(value, list | dict) and name not in rows[number]}
        )
        require_few_rows(len(rows), path)
    columns = {name: [row.get(name) for row in nested] for name in dict.fromkeys(chain(*nested))}
    return ImageTable.of_rows(path, rows, list_columns=sorted(lists), read_nested=columns.copy, inputs=[path])


def read_text(path: Path) -> str:
    try:
        text = io.TextIOWrapper(_content(path), encoding="utf-8-sig", newline="").read()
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
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            return ((number, [unescape_formula(cell.strip()) for cell in row]) for number, row in enumerate(reader, 1))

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


def _best_reading(readings: dict[str, Callable[[], Rows]], known: set[str], path: Path) -> ImageTable:
    """Return the table by the separator, or from the sheet, that has the best header."""
    early = [(key, *row) for key, rows in readings.items() for row in itertools.islice(rows(), _HEADER_WITHIN)]
    if not any(any(row) for _, _, row in early):
        raise DiscodError(f"{path} has no rows.")
    # pandas leaves the heading of its first column empty.
    key, start, header = max(
        (entry for entry in early if any(entry[2])),
        key=lambda entry: (len(known.intersection(map(plain, entry[2]))), sum(map(bool, entry[2][1:]))),
    )
    body = {}
    for number, row in itertools.islice(readings[key](), start, None):
        if any(row[len(header) :]):
            raise DiscodError(f"{path}, row {number} has more cells than the header: is a {key!r} unquoted?")
        if key in _SEPARATORS and any(
            _holds_rows(cell, key, len(header), path.parent) for cell in row if not cell.isprintable()
        ):
            raise DiscodError(f"{path}, line {number}: a quotation mark is not closed, and swallows the rows below it.")
        if any(row) and row != header:  # files joined end to end repeat their header
            body[number] = row[: len(header)] + [""] * (len(header) - len(row))
            require_few_rows(len(body), path)
    columns = zip(unique_headings(header), header, zip(*body.values(), strict=True), strict=False)
    kept = {name: cells for name, heading, cells in columns if heading or any(cells)}
    return ImageTable.of_columns(path, kept, list(body), inputs=[path])


def _holds_rows(cell: str, separator: str, width: int, folder: Path) -> bool:
    """Return whether a cell's later lines are rows of the table. A file's name may have a line break too."""
    are_rows = any((width == 1 or separator in line) and _IMAGE_NAME.search(line) for line in cell.splitlines()[1:])
    return are_rows and not is_file(folder / cell)
