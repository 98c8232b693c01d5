"""A folder that Hugging Face's `save_to_disk` wrote, of one data set or of a dict of splits."""

import json
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.table import ImageTable


def recognises(source: DataSource) -> bool:
    return source.is_folder and any(map(_is_saved, source.folders))


def read(source: DataSource) -> ImageTable:
    if _is_saved(source.path):
        return _read_one(source.path)
    parts = [(folder.name, _read_one(folder)) for folder in filter(_is_saved, source.folders)]
    tables = [table.with_column("split", [name] * len(table), is_made=True) for name, table in parts]
    return ImageTable.joined(tables, source.path)


def _is_saved(folder: Path) -> bool:
    return (folder / "state.json").is_file() and any(folder.glob("*.arrow"))


def _read_one(folder: Path) -> ImageTable:
    import pyarrow as pa

    from discod.inputs.formats.arrow import arrow_table

    try:
        names = [entry["filename"] for entry in json.loads((folder / "state.json").read_bytes())["_data_files"]]
        shards = [pa.ipc.open_stream(pa.memory_map(str(folder / Path(name).name))).read_all() for name in names]
        return arrow_table(pa.concat_tables(shards), folder)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise DiscodError(f"{folder} is not a readable saved data set: {error}") from error
