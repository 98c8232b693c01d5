"""Embeddings with no columns: a saved reference, .npy files, an array, or a list of rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from discod.arrays import as_objects
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.formats.reference import is_reference, read_reference
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.vectors import checked, joined_shards
from discod.inputs.images.find import name_of, shards
from discod.inputs.images.memory import as_numpy, is_array
from discod.inputs.images.packed import is_file
from discod.inputs.table import ImageTable


def recognises(source: DataSource) -> bool:
    if source.text:
        return is_reference(source.path) or bool(shards(source.text, (".npy",)))
    given = source.given
    return _is_list_of_rows(given) or (is_array(given) and given.ndim <= 2 and as_numpy(given).dtype.kind not in "OU")


def read(source: DataSource) -> ImageTable:
    images = _embeddings(source)
    origin = source.path if source.text else Path(f"set {source.name}")
    table = ImageTable.of_columns(origin, {}, range(len(images.embeddings)), name=images.name, given=images)
    if images.units is not None:
        table = replace(table, units=as_objects(images.units))
    if sources := [picture.source for picture in images.pictures]:
        is_missing = np.array([not (isinstance(file, Path) and is_file(file)) for file in sources])
        table = replace(table, sources=as_objects(sources), is_missing=is_missing)
    return table


def _is_list_of_rows(given: object) -> bool:
    return isinstance(given, list | tuple) and bool(given) and all(is_array(row) and row.ndim == 1 for row in given)


def _embeddings(source: DataSource) -> EmbeddedSet:
    if source.text and is_reference(source.path):
        return read_reference(source.path)
    if source.text:
        return EmbeddedSet.of_embeddings(name_of(source.text), joined_shards(shards(source.text, (".npy",))))
    rows = source.given
    if _is_list_of_rows(rows):
        if len({len(row) for row in rows}) > 1:
            raise DiscodError(f"The embeddings of set {source.name} differ in length.")
        rows = np.stack(list(map(as_numpy, rows)))
    return EmbeddedSet.of_embeddings(source.name, checked(as_numpy(rows), f"Set {source.name}"))
