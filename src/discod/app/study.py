"""The answers of the paper's study with people: a folder for each pair, a file for each person. See docs/formats.md."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Literal

import pydantic

from discod.app.study_pairs import OfferedPair
from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.stats.intervals import Share

log = logging.getLogger("discod")

Rating = Literal[1, 2, 3, 4, 5]


@dataclass(frozen=True)
class Answer:
    placeholder: str
    label: str
    written: str  # before any concept was shown
    matches: bool
    rating: Rating


@dataclass(frozen=True)
class Response:
    format: Literal[1]
    kind: Literal["study_response"]
    time: str
    shown_as: Literal["words", "images"]
    images: list[list[str]]  # the SHA-256 of each set's images
    answers: list[Answer]


@dataclass(frozen=True)
class Summary:
    placeholder: str
    label: str
    people: int
    alignment: float  # the share who say that the concept matches what they wrote
    agreement: float  # their mean rating, from 0 to 1

    def interval(self, figure: str) -> list[float]:
        """95%. No rating from 0 to 1 varies more than a yes or no with the same mean, so Wilson's serves for both."""
        return Share(getattr(self, figure), self.people).interval()


class Turn:
    """One person's turn at one pair. The files are named after a digest, which differs from pair to pair."""

    def __init__(self, folder: Path, pair: OfferedPair, person: str) -> None:
        name = hashlib.sha256(f"{folder.name} {person}".encode()).hexdigest()[:32] + ".json"
        self.pair, self._response, self._begun = pair, folder / name, folder / "begun" / name

    @property
    def is_done(self) -> bool:
        return self._response.exists()

    @property
    def written(self) -> dict[str, str] | None:
        """By placeholder."""
        return json.loads(self._begun.read_bytes())["written"] if self._begun.exists() else None

    def write(self, texts: dict[str, str]) -> None:
        """The first answers stand, as the person has seen the concepts since."""
        if not self.is_done and self.written is None:
            self._save(self._begun, {"format": 1, "kind": "study_turn", "written": texts})

    def finish(self, given: list[tuple[bool, Rating]]) -> None:
        if self.is_done:
            return
        if (written := self.written) is None or len(given) != len(self.pair.concepts):
            raise DiscodError("Answer every question first.")
        answers = [
            Answer(concept.placeholder, concept.label, written[concept.placeholder], *rated)
            for concept, rated in zip(self.pair.concepts, given, strict=True)
        ]
        time = datetime.now(UTC).isoformat(timespec="seconds")
        self._save(
            self._response, asdict(Response(1, "study_response", time, self.pair.shown_as, self.pair.images, answers))
        )
        self._begun.unlink(missing_ok=True)

    @staticmethod
    def _save(path: Path, fields: dict[str, object]) -> None:
        with writing_to(path.parent):
            write_atomically(path, json.dumps(fields, indent=1).encode())


def responses(folder: Path) -> list[Response]:
    found = []
    for path in sorted(folder.glob("*.json")):
        try:
            found.append(pydantic.TypeAdapter(Response).validate_json(path.read_bytes()))
        except (OSError, pydantic.ValidationError):
            log.warning("Left out %s: it is not a study response in format 1.", path)
    return found


def summarise(folder: Path) -> list[Summary]:
    by_concept: dict[tuple[str, str], list[Answer]] = {}
    for answer in (answer for response in responses(folder) for answer in response.answers):
        by_concept.setdefault((answer.placeholder, answer.label), []).append(answer)
    return [
        Summary(
            *key, len(answers), fmean(one.matches for one in answers), fmean((one.rating - 1) / 4 for one in answers)
        )
        for key, answers in by_concept.items()
    ]
