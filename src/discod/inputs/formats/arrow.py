"""Tables with typed columns, which may hold the images themselves: Parquet, pandas, and Hugging Face data sets."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from discod.errors import DiscodError
from discod.inputs.embedding_files import CHUNK
from discod.inputs.images.find import Source
from discod.inputs.images.memory import as_numpy, held_images, is_array, is_held
from discod.inputs.images.packed import open_parquet
from discod.inputs.tables import PATH_NAMES, SPLIT_COLUMNS, Table, plain, require_few_rows

_EMBEDDING_NAMES = ("embedding", "embeddings", "vector", "features")
_IMAGES_AT_A_TIME = 64
_IMAGE_WORDS = {"image", "img", "bytes", "jpg", "jpeg", "png", "content"}


def parquet_table(origin: Path, files: Sequence[Path], splits: Sequence[str] = ()) -> Table:
    """One table from one file, or from its shards. `splits` has an entry for each, if their names tell of several."""
    schema, shards, count = open_parquet(files[0]).schema_arrow, [], 0
    splits = splits if set(map(plain, schema.names)).isdisjoint(SPLIT_COLUMNS) else ()
    for path in files:
        file = open_parquet(path)
        if not splits and set(file.schema_arrow.names) != set(schema.names):
            raise DiscodError(f"{path} has other columns than {files[0]}.")
        require_few_rows(count := count + file.metadata.num_rows, origin)
        try:
            shards.append(_parquet_cells(file, path))
        except (pa.ArrowException, OSError) as error:
            raise DiscodError(f"{path} is not a readable Parquet file: {error}") from error
    if not count:
        raise DiscodError(f"{origin} has no rows.")
    shards = [cells.assign(split=split) for cells, split in zip(shards, splits, strict=False)] or shards
    cells = pd.concat(shards, ignore_index=True).fillna("")
    table = Table(origin, cells.set_axis(cells.index + 1), _image_columns(schema), makes_splits=bool(splits))
    table = replace(table, class_names=_class_names(schema), list_columns=_list_columns(schema))
    if (column := _embedding_column(schema, origin)) is None:
        return table.where_true((cells != "").any(axis=1).to_numpy())

    def chunks() -> Iterator[Any]:
        return (batch[column] for path in files for batch in open_parquet(path).iter_batches(CHUNK, columns=[column]))

    return replace(table, embeddings=chunks)


def _parquet_cells(file: Any, path: Path) -> pd.DataFrame:
    schema, rows = file.schema_arrow, range(file.metadata.num_rows)
    cells = _texts(
        file.read([field.name for field in schema if _is_scalar(field.type)]), _class_names(schema), len(rows)
    )
    for column in _image_columns(schema):
        has_names = pa.types.is_struct(kind := schema.field(column).type) and kind.get_field_index("path") >= 0
        given = file.read([f"{column}.path"])[0].flatten()[0].to_pylist() if has_names else [None] * len(rows)
        inside = (f"{row}_{PurePath(name).name}" if name else row for row, name in zip(rows, given, strict=True))
        paths = [f"{path.absolute()}/{column}/{name}" for name in inside]
        lacks = _lacks_bytes(file, column) if has_names else [False] * len(rows)
        cells[column] = [name if is_path else own for name, own, is_path in zip(given, paths, lacks, strict=True)]
    return cells.fillna("")


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face keeps each `ClassLabel`'s names in the schema."""
    stored = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    names = {column: feature.get("names") for column, feature in stored.items() if isinstance(feature, dict)}
    return {column: listed for column, listed in names.items() if isinstance(listed, list)}


def _list_columns(schema: Any) -> list[str]:
    return [field.name for field in schema if pa.types.is_list(field.type) or pa.types.is_large_list(field.type)]


def _lacks_bytes(file: Any, column: str) -> list[bool]:
    """Hugging Face writes only the paths of images that it has not embedded."""
    batches = file.iter_batches(_IMAGES_AT_A_TIME, columns=[f"{column}.bytes"])
    return [lacks for batch in batches for lacks in batch[0].flatten()[0].is_null().to_pylist()]


def dataset_table(dataset: Any, origin: Path) -> Table:
    """A Hugging Face data set. Its images stay where Arrow has them, which is usually a mapped file."""
    batches, count, features = [], 0, dataset.features or {}
    for batch in dataset.with_format("arrow").iter(CHUNK):
        require_few_rows(count := count + len(batch), origin)
        batches.append(batch)
    if not batches:
        raise DiscodError(f"{origin} has no rows.")
    arrow = pa.concat_tables(batches, promote_options="permissive")
    names = {column: feature.names for column, feature in features.items() if hasattr(feature, "names")}
    scalars = arrow.select([field.name for field in arrow.schema if _is_scalar(field.type)])

    def source(cell: Any) -> Any:
        if not cell.is_valid:
            return None
        content = cell["bytes"] if isinstance(cell, pa.StructScalar) else cell
        return memoryview(content.as_buffer()) if content.is_valid else cell["path"].as_py()

    held = {column: list(map(source, arrow[column])) for column in _image_columns(arrow.schema)}
    column = _embedding_column(arrow.schema, origin)
    table = _in_memory(origin, _texts(scalars, names, len(arrow)), held, arrow[column] if column else None)
    return replace(table, class_names=names, list_columns=_list_columns(arrow.schema))


def frame_table(frame: pd.DataFrame, origin: Path) -> Table:
    require_few_rows(len(frame), origin)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        raise DiscodError(f"{origin} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
    texts, held, vectors, listed = {}, {}, {}, []
    for name, column in frame.items():
        first: Any = next(iter(column.dropna()), None)
        if (isinstance(first, list) or is_array(first)) and np.ndim(first) == 1:
            listed.append(str(name))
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
    table = _in_memory(origin, pd.DataFrame(texts, range(len(frame)), dtype=str), held, embeddings)
    return replace(table, list_columns=listed)


def _source_of(cell: Any, origin: Path) -> Source | str | None:
    if isinstance(cell, dict):
        return cell.get("bytes") or cell.get("path")
    if is_held(cell):
        return next(held_images(cell, str(origin)))
    return str(cell) if isinstance(cell, str | PurePath) else None


def _in_memory(origin: Path, cells: pd.DataFrame, held: Mapping[str, list[Any]], embeddings: Any) -> Table:
    if not len(cells):
        raise DiscodError(f"{origin} has no rows.")
    images = {}
    for column, values in held.items():
        cells[column] = [value if isinstance(value, str) else "" for value in values]
        images[column] = {
            row: b"" if value is None else value for row, value in enumerate(values) if not isinstance(value, str)
        }
    chunks = None if embeddings is None else lambda: (chunk for chunk in embeddings.chunks if len(chunk))
    return Table(origin, cells, list(held), images, chunks, first_row=0)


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


def _texts(table: Any, class_names: Mapping[str, Any], count: int) -> pd.DataFrame:
    cells = pd.DataFrame(index=range(count))
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells[name] = column.cast(pa.string()).fill_null("").to_pandas().str.strip()
        if names := class_names.get(name):  # -1 marks a row with no label
            cells[name] = cells[name].map({str(number): text for number, text in enumerate(names)}).fillna("")
    return cells


def _embedding_column(schema: Any, origin: Path, has_images: bool = False) -> str | None:
    """The column with a usual name, or the only one that holds lists of floats in a table without images."""
    lists = [field.name for field in schema if pa.types.is_floating(getattr(field.type, "value_type", pa.null()))]
    lists = [name for name in lists if not pa.types.is_dictionary(schema.field(name).type)]
    has_images = has_images or bool(
        _image_columns(schema) or set(map(plain, schema.names)) & set(map(plain, PATH_NAMES))
    )
    chosen = [name for name in lists if plain(name) in _EMBEDDING_NAMES] or ([] if has_images else lists)
    if len(chosen) > 1:
        raise DiscodError(f"{origin} has lists of numbers in {' and '.join(chosen)}: name just one 'embedding'.")
    return chosen[0] if chosen else None
