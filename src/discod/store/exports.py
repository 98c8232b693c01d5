"""A comparison as tables."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from discod.records.comparison import Change, Comparison, ImageSet
from discod.report.spreadsheet import spreadsheet

if TYPE_CHECKING:
    import pandas as pd

_CHANGE_FIELDS = ("label", "set", "trend", "share", "other_share", "p_value")


def changes_sheet(comparison: Comparison) -> bytes:
    """A row for each file of each change."""

    def rows(change: Change) -> Iterator[dict[str, object]]:
        fields = {name: getattr(change, name) for name in _CHANGE_FIELDS}
        files = change.files if len(change.files) == len(change.rows) else [""] * len(change.rows)
        return (fields | {"file": file, "row": row} for file, row in zip(files, change.rows, strict=True))

    return spreadsheet((row for change in comparison.changes for row in rows(change)), (*_CHANGE_FIELDS, "file", "row"))


def to_pandas(comparison: Comparison) -> "pd.DataFrame":
    import pandas as pd

    scored: list[Any] = [*comparison.shared, *(concept for found in comparison.sets for concept in found.distinct)]
    titles = {entry.id: f"{entry.id}: {entry.label}" for entry in (*scored, *comparison.checks)}
    frames = []
    for found in comparison.sets:
        frame, labels = _images(found, comparison), dict[int, list[str]]()
        for change in (change for change in comparison.changes if change.set == found.name):
            for row in change.rows:
                labels.setdefault(row, []).append(change.label)
        frames.append(frame.assign(set=found.name, changes=[labels.get(row, []) for row in frame["row"]]))
    columns = ["set", "path", "row", "changes", *titles]
    return pd.concat(frames, ignore_index=True).reindex(columns=columns).rename(columns=titles)


def _images(found: ImageSet, comparison: Comparison) -> "pd.DataFrame":
    import pandas as pd

    if found.scores_file is None:
        return pd.DataFrame([{"path": image.path, "row": image.row, **image.scores} for image in found.images])
    table = comparison._in_memory[found.scores_file]
    return pd.read_parquet(table if isinstance(table, Path) else io.BytesIO(table))
