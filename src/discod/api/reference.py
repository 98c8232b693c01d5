"""`save_reference`: embed a set once, to compare with later."""

from pathlib import Path
from typing import Any

from discod import options
from discod.api.embedding import embed_tables, open_encoder_for
from discod.encoders.embed import with_thumbnails
from discod.errors import DiscodError
from discod.files import require_replaceable
from discod.inputs.formats.reference import is_reference, write_reference
from discod.inputs.images.archives import PARQUET_SUFFIXES
from discod.inputs.sets import read_set
from discod.options import Location
from discod.progress import Progress, silent
from discod.settings import DataOptions


def save_reference(
    images: Any,
    file: Location,
    *,
    where: options.Where = (),
    unit: options.Unit = None,
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    overwrite: options.OverwriteFile = False,
    encoder: options.EncoderIfAny = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    progress: Progress | None = None,
) -> None:
    """Save one set as a .parquet file that `compare` takes in its place.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    path = Path(file).expanduser()
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        raise DiscodError(f"A reference is a .parquet file, not {path}.")
    table = read_set(images, "A", DataOptions(where, unit, path_column, image_folder))
    require_replaceable(path.parent, [path.name], [path.name] if is_reference(path) else [], overwrite, table.inputs)
    model = open_encoder_for([table], encoder, device, precision)
    (embedded,) = embed_tables([table], model, None, progress or silent)
    write_reference(with_thumbnails(embedded, progress or silent), model.record, path)
