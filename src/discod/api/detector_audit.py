"""`audit` of a detector: from true boxes and results to an `Audit`."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import numpy as np

from discod.api.audit_record import describe_bias, verdict_of
from discod.arrays import Mask, at_most
from discod.bias.auditor import Auditor
from discod.bias.classified import Classified
from discod.bias.diagnosis import MAX_IMAGES, causes_in
from discod.bias.scoring import score_methods
from discod.bias.splits import assign_splits
from discod.encoders.embed import embed_set
from discod.errors import DiscodError
from discod.inputs.detections import Boxes
from discod.inputs.splits import TEST
from discod.inputs.table import ImageTable
from discod.results.audit.record import MISSED, NOTHING, AuditedImage, Bias, Cause
from discod.results.audit.result import Audit
from discod.slices.class_words import Classes
from discod.slices.clusters import by_clusters
from discod.slices.measured import by_geometry, by_pixels
from discod.slices.phrases import Phrases
from discod.slices.population import Population
from discod.slices.shortcuts import without_meaning
from discod.slices.slice import Variable
from discod.stats.permutation import ALPHA

_OF_TRUTH, _OF_DETECTIONS = ("true box", MISSED), ("detection", "false")  # a class, and its wrong answer


def audit_detector(name: str, boxes: Boxes, auditor: Auditor, settings: dict[str, Any]) -> Audit:
    paths = boxes.crops
    embedded = embed_set(ImageTable.of_images(Path(name), paths), auditor.encoder, auditor.progress, measure=True)
    for file in embedded.skipped[:1]:
        raise DiscodError(f"Cannot read {file.path}: {file.reason}")
    crops, hashes = embedded.embeddings, [picture.sha256 for picture in embedded.pictures]
    photos, wrong = np.unique(list(map(str, boxes.photos)), return_inverse=True)[1], boxes.is_true != boxes.is_detected
    splits, _ = assign_splits(None, wrong * (1 + boxes.is_true), photos, np.random.default_rng(0))
    is_test, population = splits == TEST, Population([embedded])
    if not np.any(is_test & boxes.is_true):
        raise DiscodError("The true boxes lie in too few photos to find causes in some and count them in others.")
    some = at_most(MAX_IMAGES, crops)
    no_classes = Classes([""], crops[:1] * 0, some, np.zeros(len(some), np.intp))
    searched = population.sample(2 * MAX_IMAGES, np.flatnonzero(~is_test))
    phrases = Phrases(population, auditor.namer, searched, without_meaning(no_classes))
    geometry = by_geometry(boxes, photos)
    slices = [*geometry, *(one.negated() for one in geometry), *by_pixels(population.levels), *phrases.propose()]
    slices += by_clusters(population, auditor.namer.book)
    causes: list[Cause | None] = ["unexplained" if is_wrong else None for is_wrong in wrong]

    def biases_among(among: Mask, names: tuple[str, str]) -> list[Bias]:
        """As a classifier of one class; the other boxes are of no class."""
        images = Classified(crops, among - 1, among - 1 + wrong, crops[:, :0], photos, crops[:, :0])
        variable, biases = Variable.of_mask(wrong, among & np.isin(range(len(among)), searched), photos), []
        for found in causes_in(slices, variable, ALPHA, phrases, 0, is_test):
            biases.append(describe_bias(found, images, is_test, among, names, list(map(str, paths))))
            for row in np.flatnonzero(among & wrong & found.slice.members & biases[-1].explains_mistakes):
                causes[row] = "bias"
        return biases

    biases = biases_among(boxes.is_true, _OF_TRUTH) + biases_among(boxes.is_detected, _OF_DETECTIONS)
    classes, labels = np.unique(boxes.categories, return_inverse=True)
    scored, counts = is_test & boxes.is_true, Counter(causes)
    answers = {"model": np.where(boxes.is_detected, labels, -1)[scored]}
    rows = zip(paths, hashes, boxes.categories, boxes.is_true, boxes.is_detected, splits.tolist(), causes, strict=True)
    return Audit(
        name=name,
        verdict=verdict_of(bool(biases), causes),
        classes=classes.tolist(),
        biases=sorted(biases, key=lambda bias: not bias.is_confirmed),
        methods=score_methods(answers, labels[scored], [""] * scored.sum(), photos[scored], classes.tolist()),
        scored_by="classes",
        notes=boxes.notes,
        images=[
            AuditedImage(
                path=str(path),
                sha256=key,
                class_name=of if is_true else NOTHING,
                split=split,
                found_group="",
                prediction=of if is_found else MISSED,
                mended_prediction=None,
                cause=cause,
            )
            for path, key, of, is_true, is_found, split, cause in rows
        ],
        skipped=[],
        model=auditor.encoder.record,
        classifier=None,
        settings=settings,
        seed=int(auditor.stage1.seed),
        mistakes={cause: counts[cause] for cause in get_args(Cause)},
        is_of_detector=True,
    )
