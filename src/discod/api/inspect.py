"""`inspect`: from one data set to an `Inspection`."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from discod import options
from discod.api.box_inspection import MIN_SCORE, box_faults
from discod.api.content_inspection import ContentInspection
from discod.api.embedding import embed_tables, open_encoder_for
from discod.api.pixel_inspection import PixelInspection
from discod.api.screening import Screening
from discod.arrays import Indices
from discod.encoders.backbone import open_backbone
from discod.encoders.cluster import embed_on_cluster, require_ray
from discod.encoders.embed import embed_set, given_features
from discod.errors import DiscodError
from discod.inputs.detections import detections_in
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.find import MAX_IMAGES
from discod.inputs.labels import with_labels
from discod.inputs.read import read_images
from discod.inputs.splits import with_splits
from discod.inputs.table import ImageTable
from discod.options import Flag
from discod.progress import Progress, silent
from discod.results.inspection.record import Origin
from discod.results.inspection.result import Inspection
from discod.settings import DataOptions, Model, as_list, check_count, check_seed, conditions

_SAMPLE = 1500  # images that a CPU shows the larger model, in about four minutes
_SECOND_LOOK = 0.4  # the share of those that the backbone picks
_OWN = Model("your embeddings", None, "", "their own precision")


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
    sample: Annotated[
        int | None, Flag("Show the larger model N images (1,500 on a CPU); 0 uses no model.", "N")
    ] = None,
    detections: Annotated[
        options.Location | None, Flag("A detector's results in COCO's format, to check the boxes by.", "JSON")
    ] = None,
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
        on_pixels: Called with the leaks, copies and faults, before the larger model starts.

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
    table = read_data_set(data, reading)
    if detections is not None and table.annotations is None:
        raise DiscodError(f"--detections is for a detection set, and {table.origin} holds no boxes.")
    detected = (
        detections_in(table.annotations, Path(detections), MIN_SCORE) if table.annotations and detections else None
    )
    has_words = sample != 0 and not (table.given and table.given.model is None and encoder is None)
    model = open_encoder_for([table], encoder, device, precision, ray) if has_words else None
    backbone = None if sample == 0 or table.given else backbone_on(device, precision, ray, progress)

    pixels = PixelInspection.of(table, progress, backbone)
    found = replace(pixels.inspection(seed), origin=_origin(data, reading))
    if table.annotations:
        found = replace(found, boxes=box_faults(table.annotations, found, detected))
    if sample == 0:
        return found
    if on_pixels:
        on_pixels(found)

    generator, readable = np.random.default_rng(seed), pixels.readable
    if model is None:
        own = Screening(pixels, readable, given_features(table.select(readable)).embeddings, generator)
        note = "Words need the model that made the embeddings: name it with --encoder if it also reads text."
        return own.added_to(replace(found, notes=[*found.notes, note]), _OWN, own.outliers(own.scores()))

    is_slow = backbone is not None and ray is None and model.device == "cpu"
    count, screened = sample or (_SAMPLE if is_slow else len(readable)), None
    second_looks = int(_SECOND_LOOK * count) if backbone and count < len(readable) else 0
    rows = sampled = _stratified(table, readable, count - second_looks, generator)
    if backbone and second_looks:
        seen = backbone(table.select(readable)) if table.has_boxes else pixels.measured
        screened = Screening(
            pixels, readable[seen.positions] if table.has_boxes else readable, seen.embeddings, generator
        )
        doubted = screened.candidates(has_classes=not found.not_judged)
        rows = np.union1d(sampled, doubted[~np.isin(doubted, sampled)][:second_looks])
    (images,) = embed_tables([table.select(rows)], model, ray, progress)
    if table.given:  # a reference's pictures may not be at hand
        images = EmbeddedSet.of_embeddings(table.name, images.embeddings)
    rows, images = rows[images.positions], replace(images, rows=None)
    return ContentInspection(
        pixels, rows, images, np.isin(rows, sampled), screened, model, generator, progress
    ).added_to(found)


def _origin(data: Any, reading: DataOptions) -> Origin | None:
    if not isinstance(data, str | os.PathLike):
        return None
    names = ("unit", "path_column", "label_column", "split_column")
    options = {name: getattr(reading, name) for name in names} | {"classes": list(reading.classes)}
    options["where"] = {name: list(values) for name, values in conditions(reading.where).items()}
    return Origin(
        os.path.abspath(os.path.expanduser(data)), options, [os.path.abspath(reading.root)] if reading.root else []
    )


def read_data_set(data: Any, reading: DataOptions) -> ImageTable:
    """Return one data set with whatever splits and classes it has."""
    table = with_labels(with_splits(read_images(data, reading), reading.split_column), reading)
    if not table.given and table.missing.all():
        table.require_files()
    return table


def backbone_on(
    device: str, precision: str, ray: str | None, progress: Progress
) -> Callable[[ImageTable], EmbeddedSet]:
    """Return a function that embeds and measures a table's images, and decodes each once."""

    def embedded(table: ImageTable) -> EmbeddedSet:
        table.require_readable()
        backbone = open_backbone(device, "float32" if precision == "auto" and ray not in (None, "local") else precision)
        if ray is not None:
            embed_on_cluster([table], backbone, ray, progress)
        return embed_set(table, backbone, progress, measure=True)

    return embedded


def _stratified(table: ImageTable, rows: Indices, count: int, generator: np.random.Generator) -> Indices:
    """Return rows at random, with each class of each split in its own proportion: a systematic sample."""
    rows = generator.permutation(rows)
    rows = rows[np.lexsort([table.class_numbers[rows], np.unique(table.split_names[rows], return_inverse=True)[1]])]
    return (
        np.unique(rows[((np.arange(count) + generator.random()) * len(rows) / count).astype(int)])
        if count < len(rows)
        else np.sort(rows)
    )
