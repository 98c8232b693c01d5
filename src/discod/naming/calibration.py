"""An encoder's fitted weights: what an image shows, which word to say, and how sure to be."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import pydantic

from discod.arrays import Array
from discod.encoders.cache import cache_folder
from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.settings import Model
from discod.vocabulary.built_in import DATA, shipped_identity

FORMAT = 2
SHIPPED = DATA / "calibrations"
WEIGHTS = ("seen", "shared", "distinct", "shared_confidence", "distinct_confidence")

Weights = dict[str, pydantic.FiniteFloat]  # by the name of a feature


@dataclass(frozen=True)
class Calibration:
    encoder: str
    fingerprint: str
    pairs: int  # that it was fitted on; 0 where the default encoder's weights stand in
    shared: Weights
    distinct: Weights
    shared_confidence: Weights
    distinct_confidence: Weights
    seen: Weights
    typical_image: list[pydantic.FiniteFloat] = field(default_factory=list)  # the mean embedding; format 1 has none

    @property
    def is_fitted(self) -> bool:
        return self.pairs > 0

    def believed(self, confidence: float) -> float:
        return confidence if self.is_fitted else as_guess(confidence)


def as_guess(confidence: float) -> float:
    """Halved, for where nobody has measured how often such claims are right."""
    return min(confidence / 2, 0.49)


def weigh(features: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    return np.sum([weights[name] * values for name, values in features.items()], axis=0)


def users_folder() -> Path:
    return cache_folder() / "calibrations"


def calibration_for(model: Model) -> tuple[Calibration, list[str]]:
    """The user's calibration of an encoder, or the shipped one, or the default encoder's weights; and notes on it."""
    default, notes = default_calibration(), list[str]()
    for folder in (users_folder(), SHIPPED):
        if (path := _file(folder, model.fingerprint)).is_file():
            found = read_calibration(path)
            if found.typical_image and all(
                set(getattr(found, name)) == set(getattr(default, name)) for name in WEIGHTS
            ):
                return found, notes
            notes.append(f"The calibration {path} has other features and was not used. Run discod calibrate again.")
    notes.append(f"{model.name} has no calibration, so every label counts as a guess. discod calibrate fits one.")
    return replace(default, pairs=0, typical_image=[]), notes


def default_calibration() -> Calibration:
    return read_calibration(_file(SHIPPED, shipped_identity()["model"]))


def read_calibration(path: Path) -> Calibration:
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["format"]) not in (1, FORMAT):
            raise DiscodError(f"{path} is in format {version!r}; this discod reads formats 1 and {FORMAT}.")
        for name in ("shared_confidence", "distinct_confidence"):  # a file from before this feature gives it no say
            fields[name].setdefault("technical", 0)
        return pydantic.TypeAdapter(Calibration).validate_python(fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DiscodError(f"The calibration {path} is damaged: delete it, or run discod calibrate again.") from error


def write_calibration(calibration: Calibration, folder: Path) -> Path:
    path = _file(folder, calibration.fingerprint)
    fields = {"format": FORMAT, "kind": "calibration", **asdict(calibration)}
    with writing_to(folder):
        write_atomically(path, json.dumps(fields, indent=1).encode() + b"\n")
    return path


def _file(folder: Path, fingerprint: str) -> Path:
    return folder / f"{fingerprint[:16]}.json"
