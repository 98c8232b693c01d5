"""An encoder's fitted weights: which word to say, and how sure to be. `discod calibrate` fits them."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pydantic

from discod.encoders.cache import cache_folder
from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.vocabulary.built_in import DATA, shipped_identity

FORMAT = 1
SHIPPED = DATA / "calibrations"

Weights = dict[str, pydantic.FiniteFloat]  # by the name of a measure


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

    @property
    def is_fitted(self) -> bool:
        return self.pairs > 0


def users_folder() -> Path:
    return cache_folder() / "calibrations"


def calibration_for(fingerprint: str) -> Calibration:
    """The user's calibration of an encoder, or else the shipped one, or else the default encoder's weights."""
    for folder in (users_folder(), SHIPPED):
        if (path := _file(folder, fingerprint)).is_file():
            return read_calibration(path)
    return replace(default_calibration(), pairs=0)


def default_calibration() -> Calibration:
    return read_calibration(_file(SHIPPED, shipped_identity()["model"]))


def read_calibration(path: Path) -> Calibration:
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["format"]) != FORMAT:
            raise DiscodError(f"{path} is in format {version!r}; this discod reads format {FORMAT}.")
        return pydantic.TypeAdapter(Calibration).validate_python(fields)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DiscodError(f"The calibration {path} is damaged: delete it, or run discod calibrate again.") from error


def write_calibration(calibration: Calibration, folder: Path) -> Path:
    path = _file(folder, calibration.fingerprint)
    fields = {"format": FORMAT, "kind": "calibration", **asdict(calibration)}
    with writing_to(folder):
        write_atomically(path, json.dumps(fields, indent=1).encode() + b"\n")
    return path


def _file(folder: Path, fingerprint: str) -> Path:
    return folder / f"{fingerprint[:16]}.json"
