"""`classify`: apply an audit's mitigated classifier to new images."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import ArrayLike

from discod import options
from discod.arrays import Array
from discod.bias.classifier_file import Classifier, read_classifier
from discod.bias.groups import found_groups, sides_of
from discod.bias.original import UserScores, ZeroShot
from discod.encoders.crops import Cropper
from discod.encoders.embed import embed_set
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.formats.table_files import SUFFIXES
from discod.inputs.images.find import SetInput
from discod.inputs.predictions import read_scores
from discod.inputs.read import read_images, table_of
from discod.inputs.table import ImageTable
from discod.options import Flag, Location
from discod.progress import Progress, silent
from discod.results.audit.record import Prediction
from discod.results.folder import CLASSIFIER
from discod.settings import DataOptions, Model

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder


def classify(
    mended: Location,
    images: SetInput,
    *,
    scores: ArrayLike | None = None,
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    encoder: Annotated[Location | None, Flag("Where the audit's encoder is, if it moved.", "MODEL")] = None,
    classifier: Annotated[Location | None, Flag("The same for its zero-shot model.", "MODEL")] = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    progress: Progress | None = None,
) -> list[Prediction]:
    """Classify images with the classifier that an audit saved. There is one answer for each image, in order.

    Args:
        mended: An audit's folder, or its classifier.safetensors.
        images: A folder, a glob, a list of paths or PIL images, or a table with a column of paths.
        scores: If your model was audited: its scores for these images, a row each, unless the table has them.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    path = Path(mended).expanduser()
    stored = read_classifier(path / CLASSIFIER if path.is_dir() else path)
    found, user_scores = _inputs(
        stored, images, scores, DataOptions(path_column=path_column, image_folder=image_folder)
    )
    found.require_readable()

    embedded, crops = _embed(found, stored, _reopen(stored.encoder, encoder, device, precision), progress)
    rows = embedded.positions.tolist()
    original = np.zeros((len(rows), len(stored.classes))) if user_scores is None else user_scores[rows]
    if isinstance(stored.original, ZeroShot) and stored.ensemble.original:
        by_classifier = embedded
        if stored.original.model != stored.encoder:
            by_classifier = embed_set(
                found.select(embedded.positions),
                _reopen(stored.original.model, classifier, device, precision),
                progress,
            )
        original = by_classifier.embeddings @ stored.original.class_vectors.T

    best = stored.ensemble.scores(embedded.embeddings, original, crops).argmax(1)
    labels = [stored.classes[label] for label in best]
    groups = found_groups(stored.ensemble.splits, sides_of(stored.ensemble.splits, embedded.embeddings))
    answers = dict(zip(rows, zip(labels, groups, strict=True), strict=True))
    return [
        Prediction(str(source) if isinstance(source, Path) else None, *answers.get(row, (None, None)))
        for row, source in enumerate(found.images)
    ]


def _embed(
    found: ImageTable, stored: Classifier, encoder: "PretrainedEncoder", progress: Progress
) -> tuple[EmbeddedSet, Array | None]:
    if stored.subject is None:
        return embed_set(found, encoder, progress), None
    cropper = Cropper(encoder, stored.subject)
    embedded = embed_set(found, encoder, progress, way=cropper.whole)
    return embedded, cropper.embed_crops(found.select(embedded.positions), progress)


def _inputs(
    stored: Classifier, images: SetInput, scores: ArrayLike | None, reading: DataOptions
) -> tuple[ImageTable, Array | None]:
    """The images, and the logits of the user's model for them if it is a member of the ensemble."""
    user_model = stored.original if isinstance(stored.original, UserScores) and stored.ensemble.original else None
    if isinstance(images, str | os.PathLike) and Path(images).suffix.lower() in SUFFIXES:
        found = read_images(images, reading)
        if found.sources is None:
            raise DiscodError(f"{images} has no column of images.")
        found.require_files()
        if user_model and scores is None:
            scores = read_scores(found, [found.require(name, (), "") for name in user_model.columns])
    else:
        found = table_of(images, "images")
    if user_model is None:
        return found, None
    if scores is None:
        raise DiscodError(
            f"This classifier builds on your model's scores: give a table with {', '.join(user_model.columns)}."
        )
    wanted = f"The scores must be finite numbers: {len(user_model.columns)} for each of the {len(found)} images."
    try:
        values = np.column_stack([np.asarray(scores, float)])
    except (TypeError, ValueError) as error:
        raise DiscodError(wanted) from error
    if values.shape != (len(found), len(user_model.columns)) or not np.isfinite(values).all():
        raise DiscodError(wanted)
    return found, user_model.logits(values)


def _reopen(model: Model, moved: Location | None, device: str, precision: str) -> "PretrainedEncoder":
    from discod.encoders.pretrained import open_encoder

    encoder = open_encoder(moved or model.name, device, precision)
    if encoder.fingerprint != model.fingerprint:
        raise DiscodError(f"{encoder.files.name} is not the model that the audit used ({model.name} as it was).")
    return encoder
