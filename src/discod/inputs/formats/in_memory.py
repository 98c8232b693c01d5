"""A pandas DataFrame, a Hugging Face `Dataset` or `IterableDataset`, or a torch `Dataset`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.table import ImageTable, require_few_rows


def _is_a(given: object, module: str, *classes: str) -> bool:
    """A library that nobody has imported has made no object."""
    return isinstance(given, tuple(getattr(sys.modules.get(module), name, ()) for name in classes))


def _is_hugging_face(given: object) -> bool:
    return _is_a(given, "datasets", "Dataset", "IterableDataset")


def is_table(given: object) -> bool:
    return _is_a(given, "pandas", "DataFrame") or _is_hugging_face(given) or _is_a(given, "torch.utils.data", "Dataset")


def recognises(source: DataSource) -> bool:
    return is_table(source.given)


def read(source: DataSource) -> ImageTable:
    from discod.inputs.formats.arrow import dataset_table, frame_table

    origin = Path(source.name)
    if _is_hugging_face(source.given):
        return dataset_table(source.given, origin)
    return frame_table(
        source.given if _is_a(source.given, "pandas", "DataFrame") else _frame(source.given, origin), origin
    )


def _frame(dataset: Any, origin: Path) -> Any:
    """Return a torch data set's items as rows. An item is an image, an image and its label, or a dict."""
    import pandas as pd

    if hasattr(dataset, "samples"):  # torchvision's folders list their files, which no transform has touched
        items = dataset.samples
    elif _is_a(dataset, "torch.utils.data", "IterableDataset"):
        items = dataset
    elif hasattr(dataset, "__len__"):
        items = (dataset[position] for position in range(len(dataset)))
    else:
        raise DiscodError(f"The torch data set {origin} has no length, and is no IterableDataset.")
    classes, rows = getattr(dataset, "classes", None), []
    for item in items:
        parts = item if isinstance(item, tuple | list) else [item]
        row = dict(item) if isinstance(item, Mapping) else dict(zip(("image", "label"), parts, strict=False))
        row = {name: value.item() if getattr(value, "ndim", None) == 0 else value for name, value in row.items()}
        if classes and isinstance(row.get("label"), int) and 0 <= row["label"] < len(classes):
            row["label"] = classes[row["label"]]
        rows.append(row)
        require_few_rows(len(rows), origin)
    return pd.DataFrame(
        {name: pd.Series([row.get(name) for row in rows], dtype=object) for name in rows[0]} if rows else {}
    )
