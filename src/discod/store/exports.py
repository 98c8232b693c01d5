"""A comparison as tables."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from discod.records.comparison import Change, Comparison, ImageSet, ideas_of, shows_column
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


def concepts_sheet(comparison: Comparison) -> bytes:
    """A row for each file of each concept and check that is counted."""
    ideas = (idea for idea in ideas_of(comparison) if idea.is_counted)
    rows = ({"id": idea.id, "label": idea.label, "file": file} for idea in ideas for file in idea.files)
    return spreadsheet(rows, ("id", "label", "file"))


def to_pandas(comparison: Comparison) -> "pd.DataFrame":
    import pandas as pd

    frames, titles = [], {}
    for found in comparison.sets:
        frame, labels = _images(found, comparison), dict[int, list[str]]()
        for change in (change for change in comparison.changes if change.set == found.name):
            for row in change.rows:
                labels.setdefault(row, []).append(change.label)
        frames.append(frame.assign(set=found.name, changes=[labels.get(row, []) for row in frame["row"]]))
    for idea in ideas_of(comparison):
        titles[idea.id] = f"{idea.id}: {idea.label}"
        if shows_column(idea.id) in frames[0]:
            titles[shows_column(idea.id)] = shows_column(titles[idea.id])
    columns = ["set", "path", "row", "changes", *titles]
    return pd.concat(frames, ignore_index=True).reindex(columns=columns).rename(columns=titles)


def _images(found: ImageSet, comparison: Comparison) -> "pd.DataFrame":
    import pandas as pd

    if found.scores_file is None:
        rows = [{"path": image.path, "row": image.row, **image.scores} for image in found.images]
        return pd.DataFrame(rows).assign(**shows_columns(found, comparison))
    table = comparison._in_memory[found.scores_file]
    return pd.read_parquet(table if isinstance(table, Path) else io.BytesIO(table))


def shows_columns(found: ImageSet, comparison: Comparison) -> dict[str, list[bool]]:
    """For a set that lists all its images, the columns of yes and no that a scores file would have."""
    ideas = ideas_of(comparison) if found.images[0].shows is not None else []
    return {shows_column(idea.id): [idea.id in (image.shows or ()) for image in found.images] for idea in ideas}
