"""Tables with typed columns, which may hold the images themselves: Parquet, pandas, and Hugging Face data sets."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.formats.vectors import CHUNK, EMBEDDING_NAMES, of_lists, with_text_embeddings
from discod.inputs.images.find import Source
from discod.inputs.images.memory import as_numpy, held_images, is_array, is_held
from discod.inputs.images.packed import open_parquet
from discod.inputs.table import PATH_NAMES, SPLIT_COLUMNS, ImageTable, require_few_rows
from discod.inputs.text import plain

Columns = dict[str, list[Any]]

_IMAGES_AT_A_TIME = 64
_IMAGE_WORDS = {"image", "img", "bytes", "jpg", "jpeg", "png", "content"}


def parquet_table(origin: Path, files: Sequence[Path], splits: Sequence[str] = ()) -> ImageTable:
    """Return one table from one file, or from its shards. `splits` has an entry for each, if they are of several."""
    schema, shards, count = open_parquet(files[0]).schema_arrow, [], 0
    splits = splits if set(map(plain, schema.names)).isdisjoint(SPLIT_COLUMNS) else ()
    for number, path in enumerate(files):
        file = open_parquet(path)
        if not splits and set(file.schema_arrow.names) != set(schema.names):
            raise DiscodError(f"{path} has other columns than {files[0]}.")
        require_few_rows(count := count + (rows := file.metadata.num_rows), origin)
        try:
            shards.append((rows, _parquet_cells(file, path) | ({"split": [splits[number]] * rows} if splits else {})))
        except (pa.ArrowException, OSError) as error:
            raise DiscodError(f"{path} is not a readable Parquet file: {error}") from error
    columns = {
        name: [cell for rows, cells in shards for cell in cells.get(name, [""] * rows)]
        for name in dict.fromkeys(name for _, cells in shards for name in cells)
    }
    table = ImageTable.of_columns(
        origin,
        columns,
        range(1, count + 1),
        inputs=list(files),
        made_columns=frozenset(["split"] if splits else []),
        image_columns=_image_columns(schema),
        class_names=_class_names(schema),
        list_columns=_list_columns(schema),
        read_nested=lambda: _nested(open_parquet(path).read(_nested_columns(schema)) for path in files),
    )
    if (column := _embedding_column(schema, origin)) is None:
        return table.select(np.any([np.zeros(count, bool), *(cells != "" for cells in table.columns.values())], axis=0))
    chunks = (batch[column] for path in files for batch in open_parquet(path).iter_batches(CHUNK, columns=[column]))
    return replace(table, given=EmbeddedSet.of_embeddings(table.name, of_lists(chunks, origin)))


def _parquet_cells(file: Any, path: Path) -> Columns:
    schema, rows = file.schema_arrow, range(file.metadata.num_rows)
    cells = _texts(file.read([field.name for field in schema if _is_scalar(field.type)]), _class_names(schema))
    for column in _image_columns(schema):
        has_names = pa.types.is_struct(kind := schema.field(column).type) and kind.get_field_index("path") >= 0
        given = file.read([f"{column}.path"])[0].flatten()[0].to_pylist() if has_names else [None] * len(rows)
        inside = (f"{row}_{PurePath(name).name}" if name else row for row, name in zip(rows, given, strict=True))
        paths = [f"{path.absolute()}/{column}/{name}" for name in inside]
        lacks = _lacks_bytes(file, column) if has_names else [False] * len(rows)
        cells[column] = [
            (name or "") if is_path else own for name, own, is_path in zip(given, paths, lacks, strict=True)
        ]
    return cells


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face keeps each `ClassLabel`'s names in the schema."""
    stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    names = {column: feature.get("names") for column, feature in stored.items() if isinstance(feature, dict)}
    return {column: listed for column, listed in names.items() if isinstance(listed, list)}


def _list_columns(schema: Any) -> list[str]:
    return [field.name for field in schema if pa.types.is_list(field.type) or pa.types.is_large_list(field.type)]


def _nested_columns(schema: Any) -> list[str]:
    images = _image_columns(schema)
    return [field.name for field in schema if not _is_scalar(field.type) and field.name not in images]


def _nested(tables: Iterable[Any]) -> Columns:
    return pa.concat_tables(tables, promote_options="permissive").to_pydict()


def _lacks_bytes(file: Any, column: str) -> list[bool]:
    """Hugging Face writes only the paths of images that it has not embedded."""
    batches = file.iter_batches(_IMAGES_AT_A_TIME, columns=[f"{column}.bytes"])
    return [lacks for batch in batches for lacks in batch[0].flatten()[0].is_null().to_pylist()]


def dataset_table(dataset: Any, origin: Path) -> ImageTable:
    """A Hugging Face data set. Its images stay where Arrow has them, which is usually a mapped file."""
    batches, count, features = [], 0, dataset.features or {}
    for batch in dataset.with_format("arrow").iter(CHUNK):
        require_few_rows(count := count + len(batch), origin)
        batches.append(batch)
    if not batches:
        raise DiscodError(f"{origin} has no rows.")
    names = {column: feature.names for column, feature in features.items() if hasattr(feature, "names")}
    return arrow_table(pa.concat_tables(batches, promote_options="permissive"), origin, names)


def arrow_table(arrow: Any, origin: Path, class_names: Mapping[str, list[str]] | None = None) -> ImageTable:
    names = class_names or _class_names(arrow.schema)
    scalars = arrow.select([field.name for field in arrow.schema if _is_scalar(field.type)])

    def source(cell: Any) -> Any:
        if not cell.is_valid:
            return None
        content = cell["bytes"] if isinstance(cell, pa.StructScalar) else cell
        return memoryview(content.as_buffer()) if content.is_valid else cell["path"].as_py()

    held = {column: list(map(source, arrow[column])) for column in _image_columns(arrow.schema)}
    column = _embedding_column(arrow.schema, origin)
    table = _in_memory(origin, len(arrow), _texts(scalars, names), held, arrow[column] if column else None)
    nested = arrow.select(_nested_columns(arrow.schema))
    return replace(table, class_names=names, list_columns=_list_columns(arrow.schema), read_nested=nested.to_pydict)


def frame_table(frame: Any, origin: Path) -> ImageTable:
    require_few_rows(len(frame), origin)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        raise DiscodError(f"{origin} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
    texts, held, vectors, listed = {}, {}, {}, {}
    for name, column in frame.items():
        first: Any = next(iter(column.dropna()), None)
        if (isinstance(first, list) or is_array(first)) and np.ndim(first) == 1:
            listed[str(name)] = column.tolist()
            if len(first) and np.asarray(first[:1]).dtype.kind == "f":
                vectors[str(name)] = column
        elif is_held(first) or (isinstance(first, dict) and "bytes" in first):
            held[str(name)] = [_source_of(cell, origin) for cell in column]
        else:
            texts[str(name)] = [
                "" if absent else str(cell).strip() for cell, absent in zip(column, column.isna(), strict=True)
            ]
    schema = pa.schema([(name, pa.list_(pa.float32())) for name in vectors] + [(name, pa.null()) for name in texts])
    embeddings = None
    if (chosen := _embedding_column(schema, origin, bool(held))) is not None:
        lists = [as_numpy(cell) if is_array(cell) else cell for cell in vectors[chosen]]
        embeddings = pa.chunked_array([pa.array(lists, from_pandas=True)])
    table = _in_memory(origin, len(frame), texts, held, embeddings)
    return with_text_embeddings(replace(table, list_columns=list(listed), read_nested=listed.copy))


def _source_of(cell: Any, origin: Path) -> Source | str | None:
    if isinstance(cell, dict):
        return cell.get("bytes") or cell.get("path")
    if is_held(cell):
        return next(held_images(cell, str(origin)))
    return str(cell) if isinstance(cell, str | PurePath) else None


def _in_memory(origin: Path, count: int, texts: Columns, held: Columns, embeddings: Any) -> ImageTable:
    images = {name: [b"" if cell is None else cell for cell in cells] for name, cells in held.items()}
    table = ImageTable.of_columns(origin, texts | images, range(count), image_columns=list(held), is_in_memory=True)
    if embeddings is None:
        return table
    rows = of_lists((chunk for chunk in embeddings.chunks if len(chunk)), origin)
    return replace(table, given=EmbeddedSet.of_embeddings(table.name, rows))


def _is_binary(kind: Any) -> bool:
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)


def _is_scalar(kind: Any) -> bool:
    return not (pa.types.is_nested(kind) or _is_binary(kind) or isinstance(kind, pa.BaseExtensionType))


def _image_columns(schema: Any) -> list[str]:
    """Those with Hugging Face's pair of bytes and a path, or with bare bytes in a table that names no paths."""
    scalars = {
        plain(field.name) for field in schema if field.type in (pa.string(), pa.large_string(), pa.string_view())
    }
    names_paths = not scalars.isdisjoint(map(plain, PATH_NAMES))
    return [
        field.name
        for field in schema
        if (pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0)
        or (_is_binary(field.type) and (not names_paths or not _IMAGE_WORDS.isdisjoint(plain(field.name).split())))
    ]


def _texts(table: Any, class_names: Mapping[str, Any]) -> Columns:
    cells = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells[name] = [text.strip() for text in column.cast(pa.string()).fill_null("").to_pylist()]
        if names := class_names.get(name):  # -1 marks a row with no label
            by_number = {str(number): text for number, text in enumerate(names)}
            cells[name] = [by_number.get(number, "") for number in cells[name]]
    return cells


def _embedding_column(schema: Any, origin: Path, has_images: bool = False) -> str | None:
    """The column with a usual name, or the only one that holds lists of floats in a table without images."""
    lists = [field.name for field in schema if pa.types.is_floating(getattr(field.type, "value_type", pa.null()))]
    lists = [name for name in lists if not pa.types.is_dictionary(schema.field(name).type)]
    has_images = has_images or bool(
        _image_columns(schema) or set(map(plain, schema.names)) & set(map(plain, PATH_NAMES))
    )
    chosen = [name for name in lists if plain(name) in EMBEDDING_NAMES] or ([] if has_images else lists)
    if len(chosen) > 1:
        raise DiscodError(f"{origin} has lists of numbers in {' and '.join(chosen)}: name just one 'embedding'.")
    return chosen[0] if chosen else None
