"""`inspect`: from one data set to an `Inspection`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.api.content_survey import ContentSurvey
from discod.api.embedding import embed_sets, open_encoder_for
from discod.api.pixel_survey import Survey
from discod.arrays import Indices
from discod.encoders.cluster import require_ray
from discod.encoders.pretrained import PretrainedEncoder
from discod.inputs.collection import read_collection
from discod.inputs.dataset import Columns
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.find import MAX_IMAGES, FoundSet
from discod.inputs.layouts import LayoutOptions
from discod.progress import Progress, silent
from discod.records.inspection import Inspection
from discod.settings import Where, as_list, check_count, check_seed, conditions


def inspect(
    data: Any,
    *,
    classes: Sequence[str] = (),
    where: Where = (),
    path_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    unit: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    sample: int | None = None,
    encoder: str | os.PathLike[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    ray: str | None = None,
    progress: Progress | None = None,
    on_pixels: Callable[[Inspection], None] | None = None,
) -> Inspection:
    """Find the leaks, copies, shortcuts, outliers, faulty files and wrong labels of one data set.

    Args:
        data: Anything that `audit` reads, or one set as `compare` takes it. It needs no classes and no splits.
        sample: Show the model only so many images, drawn at random; with 0, none. The pixels of all are looked at.
        on_pixels: Called with what the pixels show, before the model starts.

    The other arguments are as in `audit` and `compare`.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    check_seed(seed)
    if sample is not None and sample != 0:
        check_count("sampled images", sample, MAX_IMAGES)
    if ray is not None:
        require_ray()
    columns = Columns(path_column, label_column, split_column, unit=unit)
    layout = LayoutOptions(
        as_list(classes), (), columns, Path(image_folder) if image_folder else None, conditions(where)
    )
    collection = read_collection(data, layout)
    given = [collection.embedded] if collection.embedded and sample != 0 else []
    model = open_encoder_for(given, encoder, device, precision) if given else None  # to refuse an unnamed one at once

    survey = Survey.of(collection, progress)
    by_pixels = survey.inspection(seed)
    if sample == 0:
        return by_pixels
    if on_pixels:
        on_pixels(by_pixels)

    generator, model = np.random.default_rng(seed), model or open_encoder_for([], encoder, device, precision, ray)
    rows, images = _embedded(survey, np.sort(generator.permutation(survey.readable)[:sample]), model, ray, progress)
    return ContentSurvey(survey, rows, images, model, generator, progress).added_to(by_pixels)


def _embedded(
    survey: Survey, rows: Indices, model: PretrainedEncoder, ray: str | None, progress: Progress
) -> tuple[Indices, EmbeddedSet]:
    """Of these rows, those that could be embedded."""
    collection = survey.collection
    if given := collection.embedded:  # which may lie on disk, and are not copied unless they must be
        embeddings = given.embeddings if len(rows) == len(given.embeddings) else given.embeddings[rows]
        return rows, EmbeddedSet(collection.name, [], embeddings, [])
    found = FoundSet(collection.name, collection.name, [collection.sources[row] for row in rows], rows=rows)
    images = embed_sets([found], model, ray, progress)[0]
    return np.asarray(images.rows), replace(images, rows=None)
