"""A saved reference: all that a comparison needs of one set, in one Parquet file. See docs/formats.md."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from discod.errors import DiscodError
from discod.files import replacing, writing_to
from discod.inputs.disk_array import DiskArray
from discod.inputs.embedded import REGIONS, EmbeddedSet, Picture
from discod.inputs.formats.vectors import CHUNK, of_lists
from discod.inputs.images import pixels
from discod.inputs.images.archives import PARQUET_SUFFIXES
from discod.inputs.images.decode import Header, path_of
from discod.inputs.images.find import name_of
from discod.inputs.images.packed import open_parquet
from discod.settings import Model

FORMAT = 2  # format 1 has no regions
_KEY = b"discod"
_HEADER = ("width", "height", "file_type")


def write_reference(images: EmbeddedSet, model: Model, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    def lists(rows: np.ndarray) -> Any:
        return pa.FixedSizeListArray.from_arrays(rows.astype(np.float32).ravel(), rows.shape[1])

    count, home = len(images.embeddings), path.absolute().parent
    columns: dict[str, Any] = {"row": np.arange(count) if images.rows is None else images.rows}
    if pictures := images.pictures:
        paths = (path_of(picture.source) for picture in pictures)
        columns["path"] = pa.array([name and os.fsencode(os.path.relpath(name, home)) for name in paths], pa.binary())
        columns["sha256"] = [picture.sha256 for picture in pictures]
        columns |= {name: [getattr(picture.header, name) for picture in pictures] for name in _HEADER}
    if images.units is not None:
        columns["unit"] = list(images.units)
    about = {"format": FORMAT, "kind": "reference", "model": asdict(model), "pixels": pixels.VERSION}
    about["regions"] = images.regions_version
    table = pa.table(columns, metadata={_KEY: json.dumps(about)})
    arrays = {"embedding": images.embeddings} | ({} if images.pixels is None else {"pixels": images.pixels})

    def chunk(start: int) -> Any:
        rows = table.slice(start, CHUNK)
        for name, values in arrays.items():
            rows = rows.append_column(name, lists(values[start : start + CHUNK]))
        if images.regions is not None:
            cells = [regions.tobytes() for regions in images.regions[start : start + CHUNK]]
            rows = rows.append_column("regions", pa.array(cells, pa.binary(REGIONS.itemsize)))
        return rows

    with (
        writing_to(home),
        replacing(path) as draft,
        pyarrow.parquet.ParquetWriter(draft, chunk(0).schema, write_page_checksum=True) as writer,
    ):
        for start in range(0, count, CHUNK):
            writer.write_table(chunk(start))


def is_reference(path: Path) -> bool:
    is_parquet = path.suffix.lower() in PARQUET_SUFFIXES and os.path.isfile(path)
    return is_parquet and _KEY in (open_parquet(path).schema_arrow.metadata or {})


def read_reference(path: Path) -> EmbeddedSet:
    stored = (file := open_parquet(path)).schema_arrow.metadata[_KEY]
    try:
        if (version := (about := json.loads(stored))["format"]) not in (1, FORMAT):
            raise DiscodError(f"{path} is in format {version!r}; this discod reads formats 1 and {FORMAT}.")
        return _read(file, about, path)
    except (ValueError, KeyError, TypeError, IndexError, OSError) as error:
        raise DiscodError(f"The reference {path} is damaged: {error}") from error


def _read(file: Any, about: dict[str, Any], path: Path) -> EmbeddedSet:
    names, count, home = file.schema_arrow.names, file.metadata.num_rows, path.absolute().parent
    cells = file.read([name for name in names if name not in ("embedding", "pixels", "regions")]).to_pydict()

    def chunks(name: str) -> Any:
        return (batch[name] for batch in file.iter_batches(CHUNK, columns=[name]))

    def picture(row: int) -> Picture:
        name = cells["path"][row]
        source = Path(os.path.normpath(home / os.fsdecode(name))) if name else b""
        return Picture(source, cells["sha256"][row], Header(*(cells[field][row] for field in _HEADER)))

    measures = None
    if "pixels" in names and about["pixels"] == pixels.VERSION:
        measures = np.concatenate([chunk.flatten().to_numpy() for chunk in chunks("pixels")]).reshape(count, -1)
    regions = DiskArray()
    for chunk in chunks("regions") if "regions" in names else ():
        regions.add(b"".join(chunk.to_pylist()), len(chunk))
    embeddings = of_lists(chunks("embedding"), path)
    # A file of release 5ad59fe has no checksums, but what an encoder gives is of unit length.
    if "sha256" in names and np.abs(np.einsum("ij,ij->i", embeddings, embeddings) - 1).max() > 0.05:
        raise ValueError("some embeddings have changed")
    return EmbeddedSet(
        name=name_of(str(path)),
        pictures=list(map(picture, range(count))) if "sha256" in names else [],
        embeddings=embeddings,
        positions=np.arange(count),
        units=cells.get("unit"),
        rows=np.array(cells["row"]),
        pixels=measures,
        regions=regions.rows(REGIONS) if regions.count else None,
        regions_version=about["regions"] if regions.count else "",
        model=Model(**about["model"]),
    )
