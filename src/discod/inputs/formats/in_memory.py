"""A pandas DataFrame, or a Hugging Face `Dataset` or `IterableDataset`."""

import sys
from pathlib import Path

from discod.inputs.formats.source import DataSource
from discod.inputs.tables import Table


def _is_a(given: object, module: str, *classes: str) -> bool:
    """A library that nobody has imported has made no object."""
    return isinstance(given, tuple(getattr(sys.modules.get(module), name, ()) for name in classes))


def is_table(given: object) -> bool:
    return _is_a(given, "pandas", "DataFrame") or _is_a(given, "datasets", "Dataset", "IterableDataset")


def recognises(source: DataSource) -> bool:
    return is_table(source.given)


def read(source: DataSource) -> Table:
    from discod.inputs.formats.arrow import dataset_table, frame_table

    return (frame_table if _is_a(source.given, "pandas", "DataFrame") else dataset_table)(
        source.given, Path(source.name)
    )
