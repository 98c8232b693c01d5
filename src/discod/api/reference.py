"""`save_reference`: embed a set once, to compare with later."""

import os
from pathlib import Path
from typing import Any

from discod.api.embedding import embed_sets, open_encoder_for
from discod.errors import DiscodError
from discod.files import require_free
from discod.inputs.images.archives import PARQUET_SUFFIXES
from discod.inputs.references import write_reference
from discod.inputs.sets import open_set
from discod.progress import Progress, silent
from discod.settings import TableOptions, Where, conditions


def save_reference(
    images: Any,
    file: str | os.PathLike[str],
    *,
    where: Where = (),
    unit: str | None = None,
    path_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    encoder: str | os.PathLike[str] | None = None,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress | None = None,
) -> None:
    """Save one set as a .parquet file that `compare` takes in its place. The other arguments are as in `compare`.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    path = Path(file).expanduser()
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        raise DiscodError(f"A reference is a .parquet file, not {path}.")
    require_free(path.parent, [path.name], overwrite)
    table = TableOptions(None, unit, path_column, Path(image_folder) if image_folder else None, conditions(where))
    given = open_set(images, "A", table, [])
    model = open_encoder_for(given, encoder, device, precision)
    write_reference(embed_sets(given, model, None, progress or silent)[0], model.record, path)
