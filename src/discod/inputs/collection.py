"""One set of images in any form, with whatever classes and splits it has. Unlike an audit's, it may lack any."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Indices
from discod.errors import DiscodError
from discod.inputs.columns import audit_columns, name_of_table, read_labels, read_splits
from discod.inputs.dataset import MAX_CLASSES, split_of
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.embedding_files import split_column
from discod.inputs.images.decode import path_of
from discod.inputs.images.find import FoundSet, Source, shards
from discod.inputs.images.packed import is_file
from discod.inputs.labels import LABEL_NAMES, classes_of
from discod.inputs.layouts import LayoutOptions, as_published, read_tables
from discod.inputs.references import is_reference, read_reference
from discod.inputs.sets import open_set, read_embeddings
from discod.inputs.tables import PATH_NAMES, Table, find_path_column, image_sources, plain, units_in
from discod.settings import TableOptions


@dataclass(frozen=True)
class Collection:
    """Lists and arrays have an entry for each image."""

    name: str
    names: list[str]  # each image's path, or else "row 12"
    sources: list[Source]  # none where only the embeddings are at hand
    classes: list[str]
    labels: Indices  # -1 for none
    splits: list[str]  # empty for none
    units: list[str] | None = None
    embedded: EmbeddedSet | None = None  # if the user gave embeddings
    has_boxes: bool = False
    columns: dict[str, list[str]] = field(default_factory=dict)  # others, that an audit reads
    notes: list[str] = field(default_factory=list)


def read_collection(data: Any, options: LayoutOptions) -> Collection:
    return collection_of(data, tables_in(data, options), options, with_labels=True)


def tables_in(data: Any, options: LayoutOptions) -> list[Table]:
    """A saved reference and a folder of .npy files are none."""
    is_path = isinstance(data, str | Path)
    return (
        []
        if is_path and (is_reference(Path(data).expanduser()) or shards(data, (".npy",)))
        else read_tables(data, options)
    )


def collection_of(data: Any, tables: list[Table], options: LayoutOptions, with_labels: bool) -> Collection:
    if tables:
        return _from_tables(tables, as_published(tables[0], options)[0], with_labels)
    given = read_reference(Path(data).expanduser()) if isinstance(data, str | Path) else None
    given = given or read_embeddings(data, "embeddings")
    if options != LayoutOptions(options.classes[:0], options.group_names):
        raise DiscodError("--class, --where, --unit and the columns are for tables and folders, and this is neither.")
    found = given or open_set(data, "images", TableOptions(), [])[0]
    sources = found.sources if isinstance(found, FoundSet) else [picture.source for picture in found.pictures]
    count = len(sources) if isinstance(found, FoundSet) else len(found.embeddings)
    units = None if found.units is None else list(found.units)
    names, at_hand = _names(sources, count), _at_hand(sources, given)
    return Collection(found.name, names, at_hand, [], np.full(count, -1), [""] * count, units, given)


def _from_tables(tables: list[Table], options: LayoutOptions, with_labels: bool) -> Collection:
    columns, first, notes = options.columns, tables[0], [note for table in tables for note in table.notes]
    is_labelled = [
        with_labels and bool(columns.label or options.classes or table.find(None, LABEL_NAMES)) for table in tables
    ]
    labelled = [table for table, has in zip(tables, is_labelled, strict=True) if has]
    if columns.label or options.classes:  # a split such as "unlabeled" may lack the column
        labelled = [table for table in tables if {plain(columns.label or ""), *LABEL_NAMES} & _plain_names(table)]
    naming, gaps = classes_of(labelled or tables, columns.label, options.classes) if any(is_labelled) else (None, set())
    if naming and len(naming.names) > MAX_CLASSES:
        notes.append(f"The labels were not used: there are over {MAX_CLASSES:,} classes, the limit.")
        naming = None
    sources, labels, splits, units, vectors = list[Source](), [], [], [], []
    for table in tables:
        count, has_embeddings = len(table.cells), bool(table.embeddings and not columns.path)
        if not has_embeddings or table.image_columns or _plain_names(table) & set(map(plain, PATH_NAMES)):
            sources += image_sources(table, find_path_column(table, columns.path), options.image_folder, may_lack=True)
        if table.embeddings and has_embeddings:
            vectors += split_column(table.embeddings(), [table.cells.index.to_numpy() - table.first_row], table.path)
        has_labels = naming and any(table is other for other in labelled)
        labels.append(read_labels(table, columns.label, naming, gaps) if naming and has_labels else np.full(count, -1))
        splits += [
            split_of(name) or name for name in read_splits(table, columns.split, is_strict=False) or [""] * count
        ]
        units += units_in(table, columns.unit, notes) or []
    name = "The tables" if tables[1:] else name_of_table(first)
    embedded = EmbeddedSet(name, [], np.concatenate(vectors) if vectors[1:] else vectors[0], []) if vectors else None
    if embedded and len(embedded.embeddings) != len(splits):
        raise DiscodError("Only some of the splits have embeddings; each needs the same columns.")
    if not embedded and not any(is_file(source) if isinstance(source, Path) else True for source in sources):
        image_sources(first, find_path_column(first, columns.path), options.image_folder)  # which names the first
    others = audit_columns(first, columns)
    return Collection(
        name,
        _names(sources, len(splits)),
        _at_hand(sources, embedded),
        naming.names if naming else [],
        np.concatenate(labels),
        splits,
        units or None,
        embedded,
        all(table.unit for table in tables),
        {key: [v for table in tables for v in table.cells.get(key, [""] * len(table.cells))] for key in others},
        notes,
    )


def _plain_names(table: Table) -> set[str]:
    return {plain(name) for name in table.cells} | {plain(name).replace(" ", "_") for name in table.cells}


def _names(sources: list[Source], count: int) -> list[str]:
    return [(sources and path_of(sources[row])) or f"row {row}" for row in range(count)]


def _at_hand(sources: list[Source], embedded: EmbeddedSet | None) -> list[Source]:
    """Embeddings are often kept where their images are not."""
    is_lost = embedded and sources and (not is_file(first) if isinstance(first := sources[0], Path) else first == b"")
    return [] if is_lost else sources
