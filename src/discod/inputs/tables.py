"""A table of images, from whatever format, and the ways in which its names and values are matched."""

import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from discod.arrays import Array, Mask
from discod.errors import DiscodError
from discod.inputs.images.find import MAX_IMAGES, Source
from discod.inputs.images.packed import is_file

if TYPE_CHECKING:
    import pandas as pd  # slow to import, and plain folders do without

SPLIT_COLUMNS = ("split", "partition")
_PATH = ("path", "file", "filename", "file_name", "filepath", "file_path", "image_path", "img_path", "img_filename")
_VAGUE_PATH = ("image", "img", "image_id")  # often a number, so a plainer name goes first
PATH_NAMES = (*_PATH, *_VAGUE_PATH)
# "None" is not among these, since it is often a class: no defect.
_MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "nat", "null"}


def plain(text: str) -> str:
    """The form in which names are matched: "Image Path", "image_path" and "image-path" are one."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", text).removesuffix(".")


def canonical(value: str) -> str:
    """One form for a value however it was typed or saved: "Land_Bird" is "land bird", and "1.0" is "1"."""
    whole, point, decimals = value.strip().replace(",", ".").partition(".")
    is_whole = whole.removeprefix("-").isdigit() and point and not decimals.strip("0")
    return whole if is_whole else plain(value)


def is_missing(value: str) -> bool:
    return value.casefold() in _MISSING


@dataclass(frozen=True)
class Table:
    path: Path  # for a table in memory a bare name, so that its paths start from the working folder
    cells: "pd.DataFrame"  # trimmed text; the index holds the row numbers that the user sees
    image_columns: list[str] = field(default_factory=list)  # known by their type to hold images
    held: Mapping[str, Mapping[int, Source]] = field(default_factory=dict)  # images at hand, by column and row
    embeddings: Callable[[], Iterator[Any]] | None = None  # of all rows, as Arrow arrays of lists
    first_row: int = 1
    unit: str | None = None  # a column that marks related images in this format
    notes: list[str] = field(default_factory=list)
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # of each `ClassLabel` column, in its order
    list_columns: list[str] = field(default_factory=list)  # which are not among the cells
    name: str = ""  # where it is not the path's
    image_root: Path | None = None  # where its paths start, if not in its own folder
    published: str | None = None
    makes_splits: bool = False  # whether they come from names, so that an odd or empty one is no typing mistake
    gap_notes: list[str] = field(default_factory=list)  # what to say if its rows with no label are left out

    @classmethod
    def of_images(cls, origin: Path, rows: Sequence[tuple[Any, ...]], columns: Sequence[str], **fields: Any) -> "Table":
        """Each row is an image, then its text for each of `columns`. An empty column is dropped."""
        import pandas as pd

        table = cls(origin, pd.DataFrame(), ["path"], makes_splits=True, **fields)
        index = range(table.first_row, table.first_row + len(rows))
        texts = [(str(image) if isinstance(image, Path) else "", *rest) for image, *rest in rows]
        cells = pd.DataFrame(texts, index, ["path", *columns], dtype=str)
        cells = cells.drop(columns=[column for column in columns if (cells[column] == "").all()])
        return replace(table, cells=cells, held={"path": {n: row[0] for n, row in zip(index, rows, strict=True)}})

    def where_true(self, kept: Mask) -> "Table":
        return replace(self, cells=self.cells[kept])

    def matching(self, wanted: Mapping[str, Sequence[str]]) -> "Table":
        """The rows that have, in each of these columns, one of its values."""
        kept = np.ones(len(self.cells), bool)
        for name, values in wanted.items():
            column = self.cells[self.require(name, (), "--where")]
            forms = column.map({text: canonical(text) for text in column.unique()})
            for value in (value for value in values if not (forms == canonical(value)).any()):
                some = ", ".join(map(repr, column.unique()[:20]))
                raise DiscodError(f"No row of {self.path} has the {name} {value!r}; its values include {some}.")
            kept &= forms.isin(list(map(canonical, values))).to_numpy()
        if not kept.any():
            raise DiscodError(f"No row of {self.path} meets all the conditions of --where.")
        return self.where_true(kept)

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
            advice = " Other columns belong to a table." * bool(self.makes_splits and self.held)
            raise DiscodError(f"{self.path} has no column {wanted!r}; it has {self._listing()}.{advice}")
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
        import pandas as pd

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


def require_few_rows(rows: int, path: Path) -> None:
    if rows > MAX_IMAGES:
        raise DiscodError(f"{path} has more than {MAX_IMAGES:,} rows, the limit for a table.")


def find_path_column(table: Table, wanted: str | None) -> str:
    typed = table.image_columns
    if wanted is None and len(typed) > 1:
        return table.find(None, _VAGUE_PATH, "--path-column") or table.require(None, typed, "--path-column")
    if wanted is None and typed:
        return typed[0]
    return table.find(wanted, _PATH, "--path-column") or table.require(None, PATH_NAMES, "--path-column")


def image_sources(table: Table, column: str, image_folder: Path | None, may_lack: bool = False) -> list[Source]:
    root = image_folder.expanduser() if image_folder else table.image_root or table.path.parent
    held = table.held.get(column, {})
    rows, sources = table.cells.index, list[Source]()
    for position, text in enumerate(table.texts(column, (row in held for row in rows))):
        if rows[position] in held:
            sources.append(held[rows[position]])
            continue
        # A table written on Windows has backslashes.
        tried = [root / os.path.expanduser(form) for form in (text, text.replace("\\", "/"))]
        if (found := next(filter(is_file, tried), tried[-1] if may_lack else None)) is None:
            advice = " If the images are elsewhere, give their folder with --image-folder." * (position == 0)
            raise DiscodError(f"{table.where(position, column)}: no such image: {tried[-1]}.{advice}")
        sources.append(found.absolute())
    return sources


def units_in(table: Table, wanted: str | None, notes: list[str]) -> list[str] | None:
    """Each row's unit. A row with none is a unit by itself, which `notes` is told."""
    if (column := table.find(wanted or table.unit, (), "--unit")) is None:
        return None
    texts = table.cells[column].tolist()
    forms = {text: canonical(text) for text in dict.fromkeys(texts) if not is_missing(text)}
    if missing := [position for position, text in enumerate(texts) if text not in forms]:
        first = table.where(missing[0])
        notes.append(f"Rows with no {column} count as unrelated to all others ({len(missing)} in all, first {first}).")
    return [forms[text] if text in forms else table.where(position) for position, text in enumerate(texts)]
