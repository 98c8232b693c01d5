"""The answers of the paper's study with people, one file for each person. See docs/app.md."""

import hashlib
import json
import logging
import uuid
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Literal

import pydantic

from discod.diffusion.prompts import first_concepts
from discod.files import write_atomically, writing_to
from discod.records.comparison import Comparison

log = logging.getLogger("discod")


@dataclass(frozen=True)
class Answer:
    placeholder: str
    label: str
    written: str  # before any concept was shown
    matches: bool
    rating: Literal[1, 2, 3, 4, 5]


@dataclass(frozen=True)
class Response:
    format: Literal[1]
    kind: Literal["study_response"]
    time: str
    shown_as: Literal["words", "images"]
    images: list[list[str]]  # the SHA-256 of each set's images
    answers: list[Answer]


@dataclass(frozen=True)
class Tally:
    placeholder: str
    label: str
    people: int
    alignment: float  # the share who say that the concept matches what they wrote
    agreement: float  # their mean rating, from 0 to 1


def save_response(folder: Path, comparison: Comparison, as_images: bool, answers: list[Answer]) -> Path:
    """Gives the subfolder that holds everyone's answers to the same images and concepts, shown the same way."""
    images = [sorted(image.sha256 for image in found.images) for found in comparison.sets]
    time = datetime.now(UTC).isoformat(timespec="seconds")
    response = Response(1, "study_response", time, "images" if as_images else "words", images, answers)
    question = json.dumps(
        [images, [concept.label for concept in first_concepts(comparison).values()], response.shown_as]
    )
    subfolder = folder / hashlib.sha256(question.encode()).hexdigest()[:12]
    with writing_to(folder):
        write_atomically(subfolder / f"{uuid.uuid4().hex}.json", json.dumps(asdict(response), indent=1).encode())
    return subfolder


def tally(folder: Path) -> list[Tally]:
    by_concept: dict[tuple[str, str], list[Answer]] = {}
    for path in sorted(folder.glob("*.json")):
        try:
            answers = pydantic.TypeAdapter(Response).validate_json(path.read_bytes()).answers
        except (OSError, pydantic.ValidationError):
            log.warning("Left out %s: it is not a study response in format 1.", path)
            continue
        for answer in answers:
            by_concept.setdefault((answer.placeholder, answer.label), []).append(answer)
    return [
        Tally(*key, len(answers), fmean(one.matches for one in answers), fmean((one.rating - 1) / 4 for one in answers))
        for key, answers in by_concept.items()
    ]
