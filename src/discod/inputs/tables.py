"""Tables of images, as programs and spreadsheets save them: CSV, TSV or Parquet."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from discod.arrays import Array
from discod.errors import DiscodError
from discod.inputs.find import MAX_IMAGES

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq")
MAX_BYTES = 1_000_000_000
_PATH = ("path", "file", "filename", "file_name", "filepath", "file_path", "image_path", "img_path", "img_filename")
_VAGUE_PATH = ("image", "img", "image_id")  # often a number, so a plainer name goes first
PATH_NAMES = (*_PATH, *_VAGUE_PATH)
_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 50  # rows


def plain(text: str) -> str:
    """The form in which names are matched: "Image Path", "image_path" and "image-path" are one."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", text).removesuffix(".")


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # trimmed text; the index holds the row numbers that a spreadsheet shows

    def where(self, position: int, column: str | None = None) -> str:
        return f"{self.path}, row {self.cells.index[position]}" + (f", column {column!r}" if column else "")

    def find(self, wanted: str | None, usual: Sequence[str] = (), option: str = "") -> str | None:
        """The column that the user named, or else the one with a usual name, if there is one."""
        names = {plain(name) for name in (usual if wanted is None else [wanted])}
        matches = [column for column in self.cells.columns if plain(column) in names]
        if len(matches) > 1 and wanted in matches and matches.count(wanted) == 1:
            return wanted
        if len(matches) > 1:
            advice = f"name one with {option}" if len(set(matches)) > 1 and option else "rename one"
            raise DiscodError(f"{self.path} has the columns {' and '.join(map(repr, matches))}: {advice}.")
        if wanted is not None and not matches:
            raise DiscodError(f"{self.path} has no column {wanted!r}; it has {self._listing()}.")
        return matches[0] if matches else None

    def require(self, wanted: str | None, usual: Sequence[str], option: str) -> str:
        if (column := self.find(wanted, usual, option)) is None:
            raise DiscodError(
                f"{self.path} has no column {usual[0]!r}; it has {self._listing()}. Name the right one with {option}."
            )
        return column

    def texts(self, column: str, may_be_empty: Iterable[bool] = ()) -> list[str]:
        values = self.cells[column].tolist()
        excuses = itertools.chain(may_be_empty, itertools.repeat(False))
        for position, (value, excused) in enumerate(zip(values, excuses, strict=False)):
            if not value and not excused:
                raise DiscodError(f"{self.where(position, column)} is empty.")
        return values

    def numbers(self, column: str, may_be_empty: Iterable[bool] = ()) -> Array:
        """NaN where a cell may be empty and is. A comma is a decimal comma: scores have no thousands."""
        texts = pd.Series(self.texts(column, may_be_empty), dtype=str)
        digits = (
            texts.str.normalize("NFKC")
            .str.removesuffix("%")
            .str.strip()
            .str.replace("\N{MINUS SIGN}", "-")
            .str.replace(",", ".")
        )
        values = pd.to_numeric(digits, errors="coerce").to_numpy(float) / np.where(texts.str.endswith("%"), 100, 1)
        for position in np.flatnonzero(~np.isfinite(values) & (texts != "")).tolist():
            raise DiscodError(f"{self.where(position, column)}: {texts[position]!r} is not a finite number.")
        return values

    def _listing(self) -> str:
        names = [repr(name) for name in self.cells.columns if name]
        return ", ".join(names[:20]) + (" and more" if names[20:] else "")


def read_table(path: Path, known_names: Iterable[str]) -> Table:
    """The header is the early row that holds most of `known_names`; titles above it and empty rows are dropped."""
    known = set(map(plain, known_names))
    if path.suffix.lower() not in SUFFIXES:
        raise DiscodError(f"{path} is not a table that can be read: save it as .csv, .tsv or .parquet.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DiscodError(f"{path} is larger than {MAX_BYTES // 10**9} GB, the limit for a table.")
        if path.suffix.lower() in (".parquet", ".pq"):
            cells = _read_parquet(path)
        else:
            cells = _parse(read_text(path), lambda row: len(known.intersection(map(plain, row))), path)
    except OSError as error:
        raise DiscodError(f"Cannot read {path}: {error.strerror or error}.") from error
    if cells.empty:
        raise DiscodError(f"{path} has no rows.")
    return Table(path, cells)


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DiscodError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DiscodError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    if "\0" in text:
        raise DiscodError(f"{path} is not UTF-8 text; save it as UTF-8.")
    return text


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        _within_limit(file.metadata.num_rows, path)
        # Lists, records and bytes can be no column of ours, and are often most of the file.
        unusable = (pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary)
        table = file.read([field.name for field in file.schema_arrow if not any(is_(field.type) for is_ in unusable)])
        columns = [column.cast(pa.string()).fill_null("").to_pandas().str.strip() for column in table.columns]
    except pa.ArrowException as error:
        raise DiscodError(f"{path} is not a readable Parquet file: {error}") from error
    cells = pd.DataFrame(dict(zip(table.column_names, columns, strict=True)))
    return cells.set_axis(cells.index + 1)[(cells != "").any(axis=1).to_numpy()]


def _parse(text: str, count_known: Callable[[list[str]], int], path: Path) -> pd.DataFrame:
    def rows(separator: str) -> Iterable[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        return ((number, [cell.strip() for cell in row]) for number, row in enumerate(reader, 1))

    try:
        early = [(mark, *row) for mark in _SEPARATORS for row in itertools.islice(rows(mark), _HEADER_WITHIN)]
        if not early:
            return pd.DataFrame()
        separator, start, header = max(early, key=lambda entry: (count_known(entry[2]), sum(map(bool, entry[2]))))
        body = {}
        for number, row in itertools.islice(rows(separator), start, None):
            if any(row[len(header) :]):
                raise DiscodError(f"{path}, row {number} has more cells than the header: is a {separator!r} unquoted?")
            if any(row) and row != header:  # files joined end to end repeat their header
                body[number] = row[: len(header)] + [""] * (len(header) - len(row))
                _within_limit(len(body), path)
    except csv.Error as error:
        raise DiscodError(f"{path} is not a readable table: {error}.") from error
    return pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=str)


def _within_limit(rows: int, path: Path) -> None:
    if rows > MAX_IMAGES:
        raise DiscodError(f"{path} has more than {MAX_IMAGES:,} rows, the limit for a table.")


def find_path_column(table: Table, wanted: str | None) -> str:
    return table.find(wanted, _PATH, "--path-column") or table.require(None, PATH_NAMES, "--path-column")


def image_paths(table: Table, column: str, image_folder: Path | None) -> list[Path]:
    root = image_folder.expanduser() if image_folder else table.path.parent
    paths = []
    for position, text in enumerate(table.texts(column)):
        # A table written on Windows has backslashes.
        tried = [os.path.join(root, os.path.expanduser(form)) for form in (text, text.replace("\\", "/"))]
        if (found := next(filter(os.path.isfile, tried), None)) is None:
            advice = " If the images are elsewhere, give their folder with --image-folder." * (position == 0)
            raise DiscodError(f"{table.where(position, column)}: no such image: {tried[-1]}.{advice}")
        paths.append(Path(found).absolute())
    return paths


def spreadsheet(rows: Sequence[Mapping[str, object]], columns: Sequence[str]) -> bytes:
    """CSV in which no text can be taken for a formula. The mark at its start tells Excel that it is UTF-8."""

    def inert(value: object) -> object:
        is_risky = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r\n]", value)
        return f"'{value}" if is_risky else value

    # Quoted throughout, or a spreadsheet that splits at semicolons would start a new cell inside a text.
    text = pd.DataFrame(rows, columns=columns, dtype=object).map(inert).to_csv(index=False, quoting=csv.QUOTE_ALL)
    return text.encode("utf-8-sig", "backslashreplace")
