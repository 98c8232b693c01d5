"""`inspect`: from one data set to an `Inspection`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from discod import options
from discod.api.content_inspection import ContentInspection
from discod.api.embedding import embed_tables, open_encoder_for
from discod.api.pixel_inspection import PixelInspection
from discod.encoders.cluster import require_ray
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.find import MAX_IMAGES
from discod.inputs.labels import with_labels
from discod.inputs.read import read_images
from discod.inputs.splits import with_splits
from discod.options import Flag
from discod.progress import Progress, silent
from discod.results.inspection.result import Inspection
from discod.settings import DataOptions, as_list, check_count, check_seed


def inspect(
    data: Any,
    *,
    classes: options.Classes = (),
    where: options.Where = (),
    path_column: options.PathColumn = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    unit: options.Unit = None,
    image_folder: options.ImageFolder = None,
    sample: Annotated[int | None, Flag("Show the model only N images; 0 looks at the pixels alone.", "N")] = None,
    encoder: options.EncoderIfAny = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    ray: options.Ray = None,
    progress: Progress | None = None,
    on_pixels: Callable[[Inspection], None] | None = None,
) -> Inspection:
    """Return the leaks, copies, shortcuts, outliers, faulty files and wrong labels of one data set.

    Args:
        data: Anything that `audit` reads, or one set as `compare` takes it. It needs no classes and no splits.
        on_pixels: Called with what the pixels show, before the model starts.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    check_seed(seed)
    if sample is not None and sample != 0:
        check_count("sampled images", sample, MAX_IMAGES)
    if ray is not None:
        require_ray()
    reading = DataOptions(where, unit, path_column, image_folder, as_list(classes), label_column, split_column)
    table = with_labels(with_splits(read_images(data, reading), split_column), reading)
    if not table.given and table.missing.all():
        table.require_files()
    # Embeddings whose model is not named are refused at once.
    model = open_encoder_for([table], encoder, device, precision) if table.given and sample != 0 else None

    pixels = PixelInspection.of(table, progress)
    by_pixels = pixels.inspection(seed)
    if sample == 0:
        return by_pixels
    if on_pixels:
        on_pixels(by_pixels)

    generator, model = np.random.default_rng(seed), model or open_encoder_for([], encoder, device, precision, ray)
    rows = np.sort(generator.permutation(pixels.readable)[:sample])
    (images,) = embed_tables([table.select(rows)], model, ray, progress)
    if table.given:  # a reference's pictures may not be at hand
        images = EmbeddedSet.of_embeddings(table.name, images.embeddings)
    content = ContentInspection(pixels, rows[images.positions], replace(images, rows=None), model, generator, progress)
    return content.added_to(by_pixels)
