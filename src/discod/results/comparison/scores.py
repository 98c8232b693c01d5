"""Every image of a set as columns. They come from the record, or for a large set from its Parquet file."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from discod.arrays import Indices, Texts
from discod.errors import DiscodError
from discod.results.comparison.record import ComparisonRecord, ImageSet, ideas_of
from discod.results.tables import Cells

_OWN = "column "  # before the name of a column of the user's, in the file


@dataclass(frozen=True)
class Scores:
    paths: Sequence[str | None]
    hashes: Sequence[str]
    rows: Indices
    values: dict[str, np.ndarray]  # by id, with the columns of yes and no
    cells: Sequence[Cells]

    def name(self, position: int) -> str:
        return Path(path).name if (path := self.paths[position]) else f"row {self.rows[position]}"


def shows_column(key: str) -> str:
    return f"shows {key}"


def scores_of(found: ImageSet, comparison: ComparisonRecord) -> Scores:
    if found.scores_file:
        return _from_parquet(comparison._attachment(found.scores_file), found.scores_file)
    listed = found.images
    values = {key: np.array([image.scores.get(key, 0) for image in listed]) for key in listed[0].scores}
    for idea in ideas_of(comparison) if listed[0].shows is not None else ():
        values[shows_column(idea.id)] = np.array([idea.id in (image.shows or ()) for image in listed])
    paths, hashes, rows, cells = zip(*((i.path, i.sha256, i.row, i.columns) for i in listed), strict=True)
    return Scores(paths, hashes, np.array(rows), values, cells)


def to_parquet(
    rows: Indices,
    paths: Sequence[str | None],
    hashes: Sequence[str],
    values: Mapping[str, np.ndarray],
    own: Mapping[str, Texts],
) -> bytes:
    """Return a scores file. Embeddings have no paths and no hashes."""
    import pyarrow as pa
    import pyarrow.parquet

    def texts(cells: Sequence[str | None] | Texts) -> pa.Array:
        return pa.array([cell and cell.encode(errors="backslashreplace") for cell in cells], pa.string())

    columns = {"row": rows} | ({"path": texts(paths), "sha256": texts(hashes)} if hashes else {})
    columns |= dict(values) | {_OWN + name: texts(cells) for name, cells in own.items()}
    pyarrow.parquet.write_table(pa.table(columns, metadata={"format": "1"}), file := io.BytesIO(), use_dictionary=False)
    return file.getvalue()


def _from_parquet(content: bytes, name: str) -> Scores:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(io.BytesIO(content))
    except (OSError, ValueError) as error:
        raise DiscodError(f"The run's {name} is damaged.") from error
    names, count = table.column_names, len(table)
    paths = table["path"].to_pylist() if "path" in names else [None] * count
    hashes = table["sha256"].to_pylist() if "sha256" in names else [""] * count
    own = [name for name in names if name.startswith(_OWN)]
    cells = table.select(own).rename_columns([name.removeprefix(_OWN) for name in own]).to_pylist() if own else []
    values = {key: table[key].to_numpy() for key in names if key not in ("path", "sha256", *own)}
    return Scores(paths, hashes, values.pop("row"), values, cells or [{}] * count)
