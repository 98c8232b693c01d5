"""`classify`: apply an audit's mitigated classifier to new images."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from discod.arrays import Array
from discod.bias.groups import found_groups
from discod.bias.original import UserScores, ZeroShot
from discod.encoders.crops import Cropper
from discod.encoders.embed import embed_set
from discod.errors import DiscodError
from discod.inputs import columns
from discod.inputs.dataset import Columns
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.formats.table_files import SUFFIXES, read_table
from discod.inputs.images.decode import require_readable
from discod.inputs.images.find import FoundSet, SetInput, find_images
from discod.inputs.tables import find_path_column, image_sources
from discod.progress import Progress, silent
from discod.records.audit import Prediction
from discod.records.comparison import Model
from discod.store.audits import CLASSIFIER
from discod.store.classifier import Classifier, read_classifier

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder


def classify(
    mended: str | os.PathLike[str],
    images: SetInput,
    *,
    scores: ArrayLike | None = None,
    path_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    classifier: str | os.PathLike[str] | None = None,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress | None = None,
) -> list[Prediction]:
    """Classify images with the classifier that an audit saved. There is one answer for each image, in order.

    Args:
        mended: An audit's folder, or its classifier.safetensors.
        images: A folder, a glob, a list of paths or PIL images, or a table with a column of paths.
        scores: If your model was audited: its scores for these images, a row each, unless the table has them.
        encoder: Where the audit's encoder is now, if it has moved; `classifier` likewise.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress = progress or silent
    path = Path(mended).expanduser()
    stored = read_classifier(path / CLASSIFIER if path.is_dir() else path)
    found, user_scores = _inputs(stored, images, scores, path_column, Path(image_folder) if image_folder else None)
    require_readable(found)

    embedded, crops = _embed(found, stored, _reopen(stored.encoder, encoder, device, precision), progress)
    readable = {id(picture.source) for picture in embedded.pictures}
    rows = [row for row, source in enumerate(found.sources) if id(source) in readable]
    original = np.zeros((len(rows), len(stored.classes))) if user_scores is None else user_scores[rows]
    if isinstance(stored.original, ZeroShot) and stored.ensemble.original:
        by_classifier = embedded
        if stored.original.model != stored.encoder:
            by_classifier = embed_set(found, _reopen(stored.original.model, classifier, device, precision), progress)
        original = by_classifier.embeddings @ stored.original.class_vectors.T

    best = stored.ensemble.scores(embedded.embeddings, original, crops).argmax(1)
    labels = [stored.classes[label] for label in best]
    groups = found_groups(stored.ensemble.splits, embedded.embeddings)
    answers = dict(zip(rows, zip(labels, groups, strict=True), strict=True))
    return [
        Prediction(str(source) if isinstance(source, Path) else None, *answers.get(row, (None, None)))
        for row, source in enumerate(found.sources)
    ]


def _embed(
    found: FoundSet, stored: Classifier, encoder: "PretrainedEncoder", progress: Progress
) -> tuple[EmbeddedSet, Array | None]:
    if stored.subject is None:
        return embed_set(found, encoder, progress), None
    cropper = Cropper(encoder, stored.subject)
    embedded = embed_set(found, encoder, progress, way=cropper.whole)
    readable = FoundSet(found.name, found.origin, [picture.source for picture in embedded.pictures])
    return embedded, cropper.embed_crops(readable, progress)


def _inputs(
    stored: Classifier, images: SetInput, scores: ArrayLike | None, path_column: str | None, image_folder: Path | None
) -> tuple[FoundSet, Array | None]:
    """The images, and the logits of the user's model for them if it is a member of the ensemble."""
    user_model = stored.original if isinstance(stored.original, UserScores) and stored.ensemble.original else None
    if isinstance(images, str | os.PathLike) and Path(images).suffix.lower() in SUFFIXES:
        table = read_table(Path(images).expanduser(), columns.header_names(Columns(path=path_column)))
        paths = image_sources(table, find_path_column(table, path_column), image_folder)
        found = FoundSet(table.path.name, str(table.path), list(paths))
        if user_model and scores is None:
            scores = columns.read_scores(table, [table.require(name, (), "") for name in user_model.columns])
    else:
        found = find_images(images, "images")
    if user_model is None:
        return found, None
    if scores is None:
        raise DiscodError(
            f"This classifier builds on your model's scores: give a table with {', '.join(user_model.columns)}."
        )
    wanted = (
        f"The scores must be finite numbers: {len(user_model.columns)} for each of the {len(found.sources)} images."
    )
    try:
        values = np.column_stack([np.asarray(scores, float)])
    except (TypeError, ValueError) as error:
        raise DiscodError(wanted) from error
    if values.shape != (len(found.sources), len(user_model.columns)) or not np.isfinite(values).all():
        raise DiscodError(wanted)
    return found, user_model.logits(values)


def _reopen(model: Model, moved: str | os.PathLike[str] | None, device: str, precision: str) -> "PretrainedEncoder":
    from discod.encoders.pretrained import open_encoder

    encoder = open_encoder(moved or model.name, device, precision)
    if encoder.fingerprint != model.fingerprint:
        raise DiscodError(f"{encoder.files.name} is not the model that the audit used ({model.name} as it was).")
    return encoder
