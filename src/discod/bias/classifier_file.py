"""The mitigated classifier on disk: tensors and a JSON description, with no code. See docs/formats.md."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from discod.arrays import Array
from discod.bias.ensemble import Ensemble
from discod.bias.groups import ConceptSplit
from discod.bias.original import UserScores, ZeroShot
from discod.errors import DiscodError
from discod.settings import Model

FORMAT = 2  # format 1 is the same without `subject`
_KIND = "mended_classifier"
_WEIGHTS = ("shifts", "original", "kinds", "membership", "linear", "offsets")


@dataclass(frozen=True, eq=False)
class Classifier:
    classes: list[str]
    encoder: Model
    original: ZeroShot | UserScores | None
    ensemble: Ensemble
    subject: Array | None  # the direction whose heat map the images are cropped by, if the ensemble is cropped


@dataclass(frozen=True)
class _Description:
    """The field names are keys of the stored format."""

    classes: list[str]
    encoder: Model
    groups: list[tuple[str, str]]
    zero_shot: Model | None
    own_scores: UserScores | None


def to_bytes(classifier: Classifier) -> bytes:
    ensemble, original = classifier.ensemble, classifier.original
    tensors = {name: getattr(ensemble, name) for name in _WEIGHTS}
    tensors["directions"] = [split.direction for split in ensemble.splits]
    tensors["thresholds"] = [split.threshold for split in ensemble.splits]
    if isinstance(original, ZeroShot):
        tensors["class_vectors"] = original.class_vectors
    if ensemble.is_cropped:
        tensors["subject"] = classifier.subject
    description = _Description(
        classifier.classes,
        classifier.encoder,
        [split.names for split in ensemble.splits],
        original.model if isinstance(original, ZeroShot) else None,
        original if isinstance(original, UserScores) else None,
    )
    return safetensors.numpy.save(
        {name: np.array(values, np.float64, order="C") for name, values in tensors.items()},
        {"discod": json.dumps({"format": FORMAT, "kind": _KIND, **asdict(description)})},
    )


def read_classifier(path: Path) -> Classifier:
    if not path.is_file():
        raise DiscodError(f"No such file: {path}. An audit writes one only if it has a classifier to hand over.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {}).get("discod", "{}"))
            if not isinstance(fields, dict) or fields.get("kind") != _KIND:
                raise DiscodError(f"{path} is not a mitigated classifier.")
            if fields.get("format") not in (1, FORMAT):
                raise DiscodError(f"{path} is in format {fields.get('format')!r}; this discod reads 1 to {FORMAT}.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return _assemble(pydantic.TypeAdapter(_Description).validate_python(fields), tensors)
    except (OSError, safetensors.SafetensorError, ValueError, KeyError, TypeError, IndexError) as error:
        raise DiscodError(f"{path} is damaged, or not a mitigated classifier ({type(error).__name__}).") from error


def _assemble(description: _Description, tensors: dict[str, np.ndarray]) -> Classifier:
    rows = zip(description.groups, tensors["directions"], tensors["thresholds"].tolist(), strict=True)
    subject = tensors.get("subject")
    weights = {name: tensors[name] for name in _WEIGHTS}
    ensemble = Ensemble([ConceptSplit(*row) for row in rows], **weights, is_cropped=subject is not None)
    original = ZeroShot(description.zero_shot, tensors["class_vectors"]) if description.zero_shot else None
    # A trial image proves that the shapes fit together.
    image, scores = np.ones((1, ensemble.shifts.shape[1])), np.ones((1, len(description.classes)))
    trial = ensemble.scores(image, scores, None if subject is None else image * subject)
    source = original or description.own_scores
    if (source is None and ensemble.original) or trial.shape != scores.shape or not np.isfinite(trial).all():
        raise ValueError
    return Classifier(description.classes, description.encoder, source, ensemble, subject)
