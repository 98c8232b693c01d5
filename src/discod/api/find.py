"""`find`: search one data set by a phrase, by examples, or by both."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from PIL import Image
from scipy.special import expit

from discod import options
from discod.api.embedding import embed_tables, open_encoder_for, require_width
from discod.arrays import Array, Indices, as_objects, at_most
from discod.encoders.cluster import require_ray
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.decode import path_of
from discod.inputs.images.packed import photo_of
from discod.inputs.read import read_images
from discod.inputs.sets import read_set
from discod.inputs.table import ImageTable
from discod.naming.calibration import calibration_for
from discod.naming.examples import Residual
from discod.naming.namer import Namer
from discod.naming.presence import PresenceClassifier, can_count
from discod.options import Flag
from discod.progress import Progress, silent
from discod.results.matches.record import SHOWN, Match
from discod.results.matches.result import Matches
from discod.settings import LIKELY, DataOptions
from discod.vocabulary.phrasebook import Idea, load_phrasebook

MAX_EXAMPLES = 10_000
_MAX_ERRORS = 0.25  # as a share of a count that is printed
_ANCHORS = 2000  # of the searched images, that a residual is fitted with


def find(
    data: Any,
    text: str | None = None,
    *,
    like: Annotated[Any, Flag("An image that shows it, or a folder of them.", "IMAGE", repeats=True)] = (),
    unlike: Annotated[Any, Flag("An image that does not, or a folder of them.", "IMAGE", repeats=True)] = (),
    where: options.Where = (),
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    encoder: options.EncoderIfAny = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    ray: options.Ray = None,
    progress: Progress | None = None,
) -> Matches:
    """Return the images that show something anywhere in them, best first.

    Args:
        data: Anything that `inspect` takes.
        text: What to look for, such as "hard hat" or "no hard hat". It may be left out if `like` is given.
        like: Images that show it: a path, a folder, a list, or any other set.
        unlike: Images that do not.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress, text = progress or silent, (text or "").strip() or None
    examples = {name: table for name, given in (("like", like), ("unlike", unlike)) if (table := _read(given, name))}
    if text is None and "like" not in examples:
        raise DiscodError("Say what to look for, or give an image that shows it (--like).")
    if ray is not None:
        require_ray()
    table = _whole_photos(read_images(data, DataOptions(where, None, path_column, image_folder)))
    if not table.given:
        if table.missing.all():
            table.require_files()
        table.require_readable()

    tables = [table, *examples.values()]
    model = open_encoder_for(tables, encoder, device, precision, ray)
    calibration, notes = calibration_for(model.record)
    namer = Namer.of(load_phrasebook(model, progress), calibration)
    require_width(tables, namer.book.vocabulary, model)
    idea = namer.book.ideas([text])[0] if text else None
    images, *embedded = embed_tables(tables, model, ray, progress)
    marked = dict(zip(examples, embedded, strict=True))

    logits = _logits(images, idea, namer.presence)
    if marked:
        logits = _corrected(logits, images, marked, idea, namer.presence)
    order = np.argsort(-logits, kind="stable")
    heats = _heats(order[logits[order] > 0][:SHOWN], logits, images, idea, namer.presence)
    readable, hashes, scores = table.select(images.positions), images.hashes, expit(logits)
    names, cells = readable.names(), readable.own_cells()
    matches = [
        Match(
            path=names[n],
            sha256=hashes[n] if hashes else "",
            columns=cells[n],
            score=round(float(scores[n]), 4),
            shows=bool(logits[n] > 0),
            heat=heats.get(n, []),
        )
        for n in order.tolist()
    ]
    if idea and images.regions is None:
        notes.append("These images have no regions, so small things and backgrounds are often missed.")
    return Matches(
        name=table.name,
        text=text,
        like=examples["like"].names() if "like" in examples else [],
        unlike=examples["unlike"].names() if "unlike" in examples else [],
        files=[match.path for match in matches if match.shows],
        is_counted=bool(not marked and calibration.is_fitted and _is_sure(scores)),
        images=matches,
        skipped=images.skipped,
        model=model.record,
        notes=[*table.notes, *(notes if idea else ())],
        seed=0,
        left_out=table.left_out,
        _held={one.sha256: one.source for one in images.pictures if one.source != b"" and not path_of(one.source)},
        _inputs=tuple(file for one in tables for file in one.inputs),
    )


def _read(given: Any, name: str) -> ImageTable | None:
    """Return the examples as a table, or None if there are none."""
    if given is None or (isinstance(given, list | tuple) and not given):
        return None
    if isinstance(given, list | tuple) and len(given) == 1 and isinstance(given[0], str | os.PathLike):
        given = given[0]  # which may be a glob or a table
    table = read_set([given] if isinstance(given, Image.Image) else given, f"--{name}", DataOptions())
    if len(table) > MAX_EXAMPLES:
        raise DiscodError(f"--{name} has {len(table):,} images; the limit is {MAX_EXAMPLES:,}.")
    return table


def _whole_photos(table: ImageTable) -> ImageTable:
    """Return a detection set with a row for each photo, and any other table as it is."""
    if not table.has_boxes:
        return table
    photos = as_objects(map(photo_of, table.names()))
    firsts = np.sort(np.unique(photos, return_index=True)[1])
    return replace(table.select(firsts), sources=as_objects(map(Path, photos[firsts])), columns={}, has_boxes=False)


def _logits(images: EmbeddedSet, idea: Idea | None, presence: PresenceClassifier) -> Array:
    if idea is None:
        return np.zeros(len(images.embeddings), np.float32)
    return presence.logits(images.embeddings, [idea], images.regions)[:, 0]


def _corrected(
    logits: Array, images: EmbeddedSet, marked: dict[str, EmbeddedSet], idea: Idea | None, presence: PresenceClassifier
) -> Array:
    """Return the logits with what the examples add. An example that is among the images is as the user says."""
    said = {name: set(found.hashes) for name, found in marked.items()}
    if len(said) == 2 and (both := said["like"] & said["unlike"]):
        picture = next(picture for picture in marked["like"].pictures if picture.sha256 in both)
        raise DiscodError(f"{path_of(picture.source) or 'An image'} is given both as --like and as --unlike.")
    anchors = at_most(_ANCHORS, np.arange(len(logits)))
    residual = Residual.fit(
        np.vstack([found.embeddings for found in marked.values()]),
        np.concatenate([np.full(len(found.embeddings), name == "like") for name, found in marked.items()]),
        np.concatenate([_logits(found, idea, presence) for found in marked.values()]),
        images.embeddings[anchors].astype(np.float32),
        logits[anchors] if idea else None,
    )
    corrected = residual.applied_to(logits, images.embeddings)
    sure = np.abs(corrected).max() + 10
    for name, hashes in said.items():
        corrected[[n for n, key in enumerate(images.hashes) if key in hashes]] = sure if name == "like" else -sure
    return corrected


def _is_sure(scores: Array) -> bool:
    """Return whether few images are expected to be wrong, beside both the set and the count, which may be far less."""
    expected_errors = np.minimum(scores, 1 - scores).sum()
    return bool(can_count(scores) and expected_errors <= max(1, _MAX_ERRORS * np.sum(scores > LIKELY)))


def _heats(
    rows: Indices, logits: Array, images: EmbeddedSet, idea: Idea | None, presence: PresenceClassifier
) -> dict[int, list[float]]:
    """Return, by row, the probability in each region. What an image lacks is nowhere in it."""
    if idea is None or idea.is_negated or images.regions is None or presence.region_model is None or not len(rows):
        return {}
    cosines = presence.region_model.cosines(images.regions[rows], presence.directions_of(idea)).max(2)
    return dict(zip(rows.tolist(), presence.heat(logits[rows], cosines).astype(float).round(2).tolist(), strict=True))
