"""The mended classifier on disk: tensors and a JSON description, with no code. See docs/audit-folder.md."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from discod.bias.groups import Divide
from discod.bias.mitigation import Mended
from discod.bias.original import OwnScores, ZeroShot
from discod.errors import DiscodError
from discod.records.comparison import Model

FORMAT = 1
_KIND = "mended_classifier"
_WEIGHTS = ("shifts", "original", "kinds", "membership", "linear", "offsets")


@dataclass(frozen=True, eq=False)
class Classifier:
    classes: list[str]
    encoder: Model
    original: ZeroShot | OwnScores
    mended: Mended


@dataclass(frozen=True)
class _Description:
    classes: list[str]
    encoder: Model
    groups: list[tuple[str, str]]
    zero_shot: Model | None
    own_scores: OwnScores | None


def to_bytes(classifier: Classifier) -> bytes:
    mended, original = classifier.mended, classifier.original
    tensors = {name: getattr(mended, name) for name in _WEIGHTS}
    tensors["directions"] = [divide.direction for divide in mended.divides]
    tensors["thresholds"] = [divide.threshold for divide in mended.divides]
    if isinstance(original, ZeroShot):
        tensors["class_vectors"] = original.class_vectors
    description = _Description(
        classifier.classes,
        classifier.encoder,
        [divide.names for divide in mended.divides],
        original.model if isinstance(original, ZeroShot) else None,
        original if isinstance(original, OwnScores) else None,
    )
    return safetensors.numpy.save(
        {name: np.array(values, np.float64, order="C") for name, values in tensors.items()},
        {"discod": json.dumps({"format": FORMAT, "kind": _KIND, **asdict(description)})},
    )


def read_classifier(path: Path) -> Classifier:
    if not path.is_file():
        raise DiscodError(f"No such file: {path}. An audit writes one only if it finds a bias and has scores to mend.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            fields = json.loads((file.metadata() or {}).get("discod", "{}"))
            if not isinstance(fields, dict) or fields.get("kind") != _KIND:
                raise DiscodError(f"{path} is not a mended classifier.")
            if fields.get("format") != FORMAT:
                raise DiscodError(f"{path} is in format {fields.get('format')!r}; this discod reads format {FORMAT}.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return _assemble(pydantic.TypeAdapter(_Description).validate_python(fields), tensors)
    except (OSError, safetensors.SafetensorError, ValueError, KeyError, TypeError, IndexError) as error:
        raise DiscodError(f"{path} is damaged, or not a mended classifier ({type(error).__name__}).") from error


def _assemble(description: _Description, tensors: dict[str, np.ndarray]) -> Classifier:
    parts = zip(description.groups, tensors["directions"], tensors["thresholds"].tolist(), strict=True)
    mended = Mended([Divide(*part) for part in parts], *(tensors[name] for name in _WEIGHTS))
    original = ZeroShot(description.zero_shot, tensors["class_vectors"]) if description.zero_shot else None
    # A trial image proves that the shapes fit together.
    trial = mended.scores(np.ones((1, mended.shifts.shape[1])), np.ones((1, len(description.classes))))
    if (source := original or description.own_scores) is None or not np.isfinite(trial).all():
        raise ValueError
    return Classifier(description.classes, description.encoder, source, mended)
