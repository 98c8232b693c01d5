"""The table of images that every reader gives and every command takes."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from discod.arrays import Indices, Mask, Texts, as_objects
from discod.errors import DiscodError
from discod.inputs.annotations import Annotations
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.decode import UnreadableImage, decode, describe_source, path_of
from discod.inputs.images.find import MAX_IMAGES, Source
from discod.inputs.images.packed import photo_of
from discod.inputs.text import plain

PLAIN_PATH_NAMES = (
    *("path", "file", "filename", "file_name", "filepath", "file_path"),
    *("image_path", "img_path", "img_filename"),
)
VAGUE_PATH_NAMES = ("image", "img", "image_id")  # often a number, so a plainer name goes first
PATH_NAMES = (*PLAIN_PATH_NAMES, *VAGUE_PATH_NAMES)
LABEL_NAMES = ("label", "class", "y", "target", "y_true", "true_label")
SPLIT_COLUMNS = ("split", "partition")
_REPEAT = re.compile(r" \(\d+\)$")  # which tells apart columns that have one heading
_MAX_NAMED = 20  # in a message


@dataclass(frozen=True)
class LeftOut:
    """Files or rows that are not among a result's images, for one reason."""

    what: str  # such as "Rows with no label"
    count: int
    files: list[str] = field(default_factory=list, repr=False)  # none for what the user's options leave out
    split: str | None = None  # if they belong to it, and nothing of them could be looked at


@dataclass(frozen=True, eq=False)
class ImageTable:
    """A row for each image, or for each box of a detection set. Every array has an entry for each row.

    A reader fills in the columns, and the sources where its format has no column of paths. `read.read_images` adds the
    sources and the units, and `splits.with_splits`, `labels.with_labels` and `timeline.with_periods` the rest.
    """

    name: str
    origin: Path  # for data in memory a bare name, so that its paths start from the working folder
    columns: dict[str, Texts]  # trimmed text; a column of `image_columns` may hold the images themselves
    rows: Indices  # the position in the user's data, from 0
    lines: Indices  # the row number that the user sees

    sources: Texts | None = None  # each a `Source`; None where there are only embeddings
    is_missing: Mask | None = None  # whether a column names a file that is not there
    units: Texts | None = None
    splits: Texts | None = None  # empty for a row of no split
    labels: Indices | None = None  # positions in `classes`; -1 for none
    periods: Texts | None = None
    classes: list[str] = field(default_factory=list)
    given: EmbeddedSet | None = None  # the user's embeddings or a saved reference, by `rows`

    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)  # the files that were read, apart from the images

    # What the format says about its columns.
    made_columns: frozenset[str] = frozenset()  # by the reader, from folders or annotations
    used_columns: frozenset[str] = frozenset()  # that `sources`, `labels` or `splits` stand for in what we write
    path_column: str | None = None
    image_columns: list[str] = field(default_factory=list)  # known by their type to hold images
    list_columns: list[str] = field(default_factory=list)  # which are not among `columns`
    # Returns the columns of lists and of objects, by `rows`. They can be large, and only `clean` needs them.
    read_nested: Callable[[], Mapping[str, Sequence[Any]]] = dict
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # of each `ClassLabel` column, in its order
    image_root: Path | None = None  # where its paths start, if not in its own folder
    published: str | None = None  # "waterbirds" or "celeba"
    numeric_column: str | None = None  # whose low or high values made this table a set
    has_boxes: bool = False
    annotations: Annotations | None = None  # of a detection set
    format: str = ""  # the name of the reader's module
    is_in_memory: bool = False

    @classmethod
    def of_columns(cls, origin: Path, columns: Mapping[str, Iterable[Any]], lines: Sequence[int], **more: Any) -> Self:
        require_few_rows(len(lines), origin)
        if not len(lines):
            raise DiscodError(f"{origin} has no rows.")
        arrays = {name: as_objects(values) for name, values in columns.items()}
        return cls(more.pop("name", origin.name), origin, arrays, np.arange(len(lines)), np.array(lines), **more)

    @classmethod
    def of_rows(cls, origin: Path, rows: Mapping[int, Mapping[str, str]], **more: Any) -> Self:
        """Return a table from each line's cells. A cell that a row lacks is empty."""
        names = dict.fromkeys(name for row in rows.values() for name in row)
        columns = {name: [row.get(name, "") for row in rows.values()] for name in names}
        return cls.of_columns(origin, columns, list(rows), **more)

    @classmethod
    def of_images(
        cls, origin: Path, sources: Sequence[Source], columns: Mapping[str, Sequence[str]] | None = None, **more: Any
    ) -> Self:
        """Return a table whose columns the reader made. An empty one is dropped."""
        made = {name: values for name, values in (columns or {}).items() if any(values)}
        more |= {"sources": as_objects(sources), "is_in_memory": not all(isinstance(s, Path) for s in sources)}
        return cls.of_columns(origin, made, range(len(sources)), made_columns=frozenset(made), **more)

    @classmethod
    def joined(cls, tables: Sequence["ImageTable"], origin: Path) -> "ImageTable":
        """Return the tables one below the other. A column that one lacks is empty there."""
        first, count = tables[0], sum(map(len, tables))
        require_few_rows(count, origin)
        for name, what in (("sources", "images"), ("given", "embeddings")):
            if len({getattr(table, name) is None for table in tables}) > 1:
                raise DiscodError(f"Only some of the splits have {what}; each needs the same columns.")
        columns = {
            name: np.concatenate([table.columns.get(name, np.full(len(table), "", object)) for table in tables])
            for name in dict.fromkeys(name for table in tables for name in table.columns)
        }
        changes: dict[str, Any] = {}
        if first.sources is not None:
            changes["sources"] = np.concatenate([table.images for table in tables])
            changes["is_missing"] = np.concatenate([table.missing for table in tables])
        if first.annotations:
            every = [table.annotations for table in tables if table.annotations]
            photos, upright = ([one for part in every for one in getattr(part, name)] for name in ("photos", "upright"))
            changes["annotations"] = replace(first.annotations, photos=photos, upright=upright)
        if first.given:
            parts = [table.given.embeddings[table.rows] for table in tables if table.given]
            changes["given"] = EmbeddedSet.of_embeddings(origin.name, np.concatenate(parts))

        def read_nested() -> dict[str, list[Any]]:
            parts = [(table.nested_columns(), [None] * len(table)) for table in tables]
            names = dict.fromkeys(name for nested, _ in parts for name in nested)
            return {name: [cell for nested, empty in parts for cell in nested.get(name, empty)] for name in names}

        return replace(
            first,
            read_nested=read_nested,
            name=origin.name,
            origin=origin,
            columns=columns,
            rows=np.arange(count),
            lines=np.concatenate([table.lines for table in tables]),
            left_out=[entry for table in tables for entry in table.left_out],
            notes=[note for table in tables for note in table.notes],
            inputs=[file for table in tables for file in table.inputs],
            made_columns=frozenset().union(*(table.made_columns for table in tables)),
            used_columns=frozenset().union(*(table.used_columns for table in tables)),
            class_names={name: names for table in tables[::-1] for name, names in table.class_names.items()},
            **changes,
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def images(self) -> Texts:
        """The sources of a table that is known to have them."""
        assert self.sources is not None
        return self.sources

    @property
    def missing(self) -> Mask:
        return np.zeros(len(self), bool) if self.is_missing is None else self.is_missing

    @property
    def split_names(self) -> Texts:
        return np.full(len(self), "", object) if self.splits is None else self.splits

    @property
    def class_numbers(self) -> Indices:
        return np.full(len(self), -1) if self.labels is None else self.labels

    def names(self) -> list[str]:
        """Return each image's path, or "row 12" for one that has no file."""
        paths = [None] * len(self) if self.sources is None else map(path_of, self.sources)
        return [path or f"row {row}" for path, row in zip(paths, self.rows, strict=True)]

    def own_columns(self) -> dict[str, Texts]:
        """Return the user's columns, which travel with the images into the result."""
        ours = {*self.made_columns, *self.used_columns, *self.image_columns}
        return {name: values for name, values in self.columns.items() if name not in ours}

    def nested_columns(self) -> dict[str, list[Any]]:
        """Return the user's columns of lists and of objects, with None for an empty cell."""
        return {name: [cells[row] for row in self.rows] for name, cells in self.read_nested().items()}

    def own_cells(self) -> list[dict[str, str]]:
        """Return the same by row."""
        columns = self.own_columns()
        return [{name: values[row] for name, values in columns.items()} for row in range(len(self))]

    def select(self, chosen: Mask | Indices) -> Self:
        """Return these rows. To drop rows for good, use `without`, which accounts for them."""
        arrays: dict[str, Any] = {
            name: values[chosen] for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }
        return replace(self, columns={name: values[chosen] for name, values in self.columns.items()}, **arrays)

    def without(self, dropped: Mask, what: str, detail: str = "") -> Self:
        """Return the other rows. The dropped ones go into `left_out`, and a note says `what` they are."""
        if not dropped.any():
            return self
        gone = self.select(dropped)
        note = f"{what} were left out ({len(gone):,} in all{detail or gone._examples()})."
        left_out = [*self.left_out, LeftOut(what, len(gone), gone.names())]
        return replace(self.select(~dropped), left_out=left_out, notes=[*self.notes, note])

    def only_boxes(self) -> Self:
        """Return a detection set's boxes, and any other table as it is."""
        if not self.has_boxes:
            return self
        return self.without(np.array([photo_of(name) == name for name in self.names()]), "Photos with no boxes")

    def _examples(self) -> str:
        if self.path_column or self.sources is None or self.is_in_memory:
            return f", first {self.place(0)}"
        files = [os.path.relpath(name, self.origin) for name in self.names()]
        folders = dict.fromkeys(os.path.dirname(file) or file for file in files)
        return f": {', '.join(list(folders)[:_MAX_NAMED])}"

    def place(self, position: int, column: str | None = None) -> str:
        """Return where a row or a cell is, for a message."""
        split = self.columns["split"][position] if "split" in self.made_columns else ""
        parts = (str(self.origin), split and f"split {split}", f"row {self.lines[position]}")
        return ", ".join(filter(None, parts)) + (f", column {column!r}" if column else "")

    def find(self, wanted: str | None, usual: Sequence[str] = (), option: str = "") -> str | None:
        """Return the column that the user named, or else the one with a usual name, if there is one."""
        names = {plain(name) for name in (usual if wanted is None else [wanted])}
        matches = [name for name in self.columns if not names.isdisjoint(map(plain, (name, _REPEAT.sub("", name))))]
        is_repeated = any(map(_REPEAT.search, matches))
        if wanted in matches and (not is_repeated or len(matches) == 1):
            return wanted
        if len(matches) > 1:
            advice = f"name one with {option}" if option and not is_repeated else "rename one"
            raise DiscodError(f"{self.origin} has the columns {' and '.join(map(repr, matches))}: {advice}.")
        if wanted is not None and not matches:
            advice = "" if set(self.columns) - self.made_columns else " Other columns belong to a table."
            raise DiscodError(f"{self.origin} has no column {wanted!r}; it has {self._listing()}.{advice}")
        return matches[0] if matches else None

    def require(self, wanted: str | None, usual: Sequence[str], option: str) -> str:
        if (column := self.find(wanted, usual, option)) is None:
            raise DiscodError(
                f"{self.origin} has no column {usual[0]!r}; it has {self._listing()}. Name the right one with {option}."
            )
        return column

    def require_path_column(self, wanted: str | None) -> str:
        """Return the column of images. Its type tells, or else its name."""
        typed, option = self.image_columns, "--path-column"
        if wanted is None and len(typed) > 1:
            return self.find(None, VAGUE_PATH_NAMES, option) or self.require(None, typed, option)
        if wanted is None and typed:
            return typed[0]
        return self.find(wanted, PLAIN_PATH_NAMES, option) or self.require(None, PATH_NAMES, option)

    def has_column(self, names: Iterable[str]) -> bool:
        return not set(map(plain, self.columns)).isdisjoint(map(plain, names))

    def with_column(self, name: str, values: Iterable[str], is_made: bool = False) -> Self:
        made = self.made_columns | {name} if is_made else self.made_columns
        return replace(self, columns=self.columns | {name: as_objects(values)}, made_columns=made)

    def require_files(self) -> None:
        """Raise for the first row whose image is not there."""
        for position in np.flatnonzero(self.missing)[:1]:
            place, source = self.place(position, self.path_column), self.images[position]
            if not isinstance(source, Path):
                raise DiscodError(f"{place} is empty.")
            advice = " If the images are elsewhere, give their folder with --image-folder." if position == 0 else ""
            raise DiscodError(f"{place}: no such image: {source}.{advice}")

    def require_readable(self) -> None:
        """Raise now, before a model is fetched, if not one image decodes."""
        for source in self.images:
            try:
                decode(source, at_least=64)
                return
            except UnreadableImage as error:
                last = f"{describe_source(source)}: {error}"
        raise DiscodError(f"No readable image in {self.name if self.is_in_memory else self.origin} ({last}).")

    def _listing(self) -> str:
        names = list(map(repr, self.columns))
        return (", ".join(names[:_MAX_NAMED]) or "none") + (" and more" if names[_MAX_NAMED:] else "")


def unique_headings(headings: Iterable[str]) -> list[str]:
    """Return a name for each column. One with no heading is named by its position, and a repeated one is numbered."""
    names: dict[str, None] = {}
    for position, heading in enumerate(headings, 1):
        name, number = heading or f"column {position}", 1
        while name in names:
            number += 1
            name = f"{heading} ({number})"
        names[name] = None
    return list(names)


def require_few_rows(rows: int, origin: Path) -> None:
    if rows > MAX_IMAGES:
        raise DiscodError(f"{origin} has more than {MAX_IMAGES:,} rows, the limit for a table.")
