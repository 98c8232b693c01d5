"""Pick the reader for what the user gave."""

from discod.inputs.formats import (
    celeba,
    coco,
    folders,
    in_memory,
    metadata,
    parquet,
    segmentation,
    table_files,
    voc,
    webdataset,
    yolo,
)
from discod.inputs.formats.source import DataSource
from discod.inputs.tables import Table

# The first that recognises the source reads it.
_READERS = (in_memory, celeba, parquet, table_files, metadata, yolo, voc, coco, webdataset, segmentation, folders)


def open_table(source: DataSource, by_folders: bool = True) -> Table | None:
    """None for images with no columns. With `by_folders`, the names of subfolders are classes and splits."""
    readers = _READERS if by_folders else _READERS[:-1]
    return next((reader.read(source) for reader in readers if reader.recognises(source)), None)
