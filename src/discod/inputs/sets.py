"""The sets of a comparison, from folders, tables or embeddings."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from discod.arrays import Array
from discod.errors import DiscodError
from discod.inputs.decode import require_readable
from discod.inputs.disk_array import DiskArray
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.find import MAX_IMAGES, FoundSet, SetInput, find_images
from discod.records.comparison import set_letter

if TYPE_CHECKING:
    from discod.inputs.tables import Table

MAX_SETS = 26
CHUNK = 8192  # rows of embeddings in memory at a time
_TABLES, _PARQUET = (".csv", ".tsv", ".tab", ".parquet", ".pq"), (".parquet", ".pq")
_EMBEDDING_NAMES = ("embedding", "embeddings", "vector", "features")

Given = FoundSet | EmbeddedSet


@dataclass(frozen=True)
class TableOptions:
    by: str | None = None
    unit: str | None = None
    path_column: str | None = None
    image_folder: Path | None = None


def open_sets(sets: Sequence[SetInput | Array], options: TableOptions) -> list[Given]:
    if options.by is not None and len(sets) != 1:
        raise DiscodError(f"--by takes the sets from one table, and {len(sets)} sets were given.")
    if len(sets) > MAX_SETS or (len(sets) < 2 and options.by is None):
        advice = "For a table, name the column that splits it (--by)." if sets and _suffix(sets[0]) in _TABLES else ""
        raise DiscodError(f"Give 2 to {MAX_SETS} sets, not {len(sets)}. {advice or 'In a shell, put globs in quotes.'}")
    opened = [images for n, given in enumerate(sets) for images in _open(given, set_letter(n).upper(), options)]
    for images in opened:
        if isinstance(images, FoundSet):
            require_readable(images)
    if options.by is None and len({images.name for images in opened}) < len(opened):  # train/dogs against test/dogs
        places = [Path(given).absolute().parent.name if isinstance(given, str | os.PathLike) else "" for given in sets]
        opened = [replace(images, name=f"{place}/{images.name}") for images, place in zip(opened, places, strict=True)]
    if len({images.name for images in opened}) < len(opened):
        opened = [replace(images, name=f"{images.name} ({set_letter(n).upper()})") for n, images in enumerate(opened)]
    return opened


def _suffix(given: object) -> str:
    is_file = isinstance(given, str | os.PathLike) and os.path.isfile(os.path.expanduser(given))
    return Path(str(given)).suffix.lower() if is_file else ""


def _open(given: SetInput | Array, letter: str, options: TableOptions) -> list[Given]:
    if _suffix(given) in _TABLES:
        return _from_table(Path(str(given)).expanduser(), options)
    if options != TableOptions():
        what = given if isinstance(given, str | os.PathLike) else f"set {letter}"
        raise DiscodError(f"--by, --unit, --path-column and --image-folder are for tables, and {what} is not one.")
    if isinstance(given, np.ndarray):
        return [_from_array(given, letter, f"Set {letter}")]
    if _suffix(given) != ".npy":
        return [find_images(given, letter)]
    try:
        return [
            _from_array(np.lib.format.open_memmap(Path(str(given)).expanduser(), "r"), Path(str(given)).stem, given)
        ]
    except (OSError, ValueError) as error:
        raise DiscodError(f"{given} is not a readable .npy file of numbers: {error}") from error


def _from_array(rows: Array, name: str, origin: object) -> EmbeddedSet:
    if rows.ndim != 2 or rows.dtype.kind not in "fi" or not 1 <= len(rows) <= MAX_IMAGES:
        raise DiscodError(
            f"{origin} holds {rows.dtype} of shape {rows.shape}; embeddings are 1 to {MAX_IMAGES:,} rows of numbers."
        )
    for start in range(0, len(rows), CHUNK):
        _require_directions(rows[start : start + CHUNK], start, origin)
    return EmbeddedSet(name, [], rows, [])


def _require_directions(rows: Array, start: int, origin: object) -> None:
    lengths = np.einsum("ij,ij->i", *[rows.astype(np.float32, copy=False)] * 2)
    for row in np.flatnonzero(~np.isfinite(lengths) | (lengths == 0)):
        raise DiscodError(f"{origin}: the embedding in row {start + row}, counted from 0, is zero or not finite.")


def _from_table(path: Path, options: TableOptions) -> list[Given]:
    from discod.inputs.tables import PATH_NAMES, find_path_column, image_paths, read_table

    column = _embedding_column(path) if path.suffix.lower() in _PARQUET else None
    if column and options.by is None and options.unit is None:
        return [EmbeddedSet(path.stem, [], next(_read_embeddings(path, column, None)), [])]
    table = read_table(path, filter(None, [options.by, options.unit, options.path_column, *PATH_NAMES]))
    names, members = _split_rows(table, options.by)
    units = None if options.unit is None else _spelt_alike(table, options.unit, "--unit")[1]
    set_units = [None if units is None else units[rows] for rows in members]
    if column:
        file_rows = [table.cells.index.to_numpy()[rows] - 1 for rows in members]
        sets = zip(names, _read_embeddings(path, column, file_rows), set_units, file_rows, strict=True)
        return [EmbeddedSet(name, [], embeddings, [], unit_names, rows) for name, embeddings, unit_names, rows in sets]
    paths = image_paths(table, find_path_column(table, options.path_column), options.image_folder)
    return [
        FoundSet(name, f"{name!r} of {path}", [paths[row] for row in rows], unit_names)
        for name, rows, unit_names in zip(names, members, set_units, strict=True)
    ]


def _spelt_alike(table: "Table", wanted: str, option: str) -> tuple[dict[str, str], np.ndarray]:
    """Each value's first spelling by its plain form, and each row's plain form."""
    from discod.inputs.tables import plain

    texts = table.texts(table.require(wanted, [wanted], option))
    forms = {text: plain(text) for text in dict.fromkeys(texts)}
    first = {form: text for text, form in reversed(forms.items())}
    return {form: first[form] for form in forms.values()}, np.array([forms[text] for text in texts], object)


def _split_rows(table: "Table", by: str | None) -> tuple[list[str], list[np.ndarray]]:
    if by is None:
        return [table.path.stem], [np.arange(len(table.cells))]
    names, forms = _spelt_alike(table, by, "--by")
    if not 2 <= len(names) <= MAX_SETS:
        raise DiscodError(f"{table.path}: the column {by!r} must have 2 to {MAX_SETS} values, and has {len(names)}.")
    return list(names.values()), [np.flatnonzero(forms == form) for form in names]


def _embedding_column(path: Path) -> str | None:
    """The column with a usual name, or the only one that holds lists of floats in a table without paths."""
    import pyarrow as pa
    import pyarrow.parquet

    from discod.inputs.tables import PATH_NAMES, plain

    try:
        schema = pyarrow.parquet.read_schema(path)
    except (pa.ArrowException, OSError) as error:
        raise DiscodError(f"{path} is not a readable Parquet file: {error}") from error
    lists = [field.name for field in schema if pa.types.is_floating(getattr(field.type, "value_type", pa.null()))]
    lists = [name for name in lists if not pa.types.is_dictionary(schema.field(name).type)]
    has_paths = set(map(plain, schema.names)) & set(map(plain, PATH_NAMES))
    chosen = [name for name in lists if plain(name) in _EMBEDDING_NAMES] or ([] if has_paths else lists)
    if len(chosen) > 1:
        raise DiscodError(f"{path} has lists of numbers in {' and '.join(chosen)}: name just one 'embedding'.")
    return chosen[0] if chosen else None


def _read_embeddings(path: Path, column: str, members: list[np.ndarray] | None) -> Iterator[Array]:
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.parquet

    file, start, width = pyarrow.parquet.ParquetFile(path, buffer_size=2**22, pre_buffer=False), 0, None
    if not 1 <= (count := file.metadata.num_rows) <= MAX_IMAGES:
        raise DiscodError(f"{path} has {count:,} rows; embeddings are 1 to {MAX_IMAGES:,}.")
    members = members or [np.arange(count)]
    arrays, homes = [DiskArray() for _ in members], np.full(count, -1)
    for home, positions in enumerate(members):
        homes[positions] = home
    if (homes < 0).any():
        raise DiscodError(f"{path}, row {np.argmin(homes) + 1} is empty but for its embedding.")
    try:
        for batch in file.iter_batches(CHUNK, columns=[column]):
            lengths = pyarrow.compute.list_value_length(batch[column]).fill_null(0).to_numpy()
            width = width or max(1, lengths.max())
            for row in np.flatnonzero(lengths != width):
                raise DiscodError(f"{path}, row {start + row + 1}: {lengths[row]} numbers, where others have {width}.")
            rows = batch[column].flatten().to_numpy(zero_copy_only=False).astype(np.float32).reshape(-1, width)
            _require_directions(rows, start, path)
            for home, array in enumerate(arrays):
                set_rows = rows[homes[start : start + len(rows)] == home]
                array.add(set_rows.tobytes(), len(set_rows))
            start += len(rows)
    except (pa.ArrowException, OSError) as error:
        raise DiscodError(f"{path} is not a readable Parquet file: {error}") from error
    return (array.rows() for array in arrays)
