"""The pairs that the study offers. Each is copied into the folder of answers, so that it outlives the app."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import pydantic

from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.results.comparison.record import Concept
from discod.results.comparison.result import Comparison
from discod.results.comparison.view import headlines
from discod.results.page import small_jpeg
from discod.settings import set_letter

log = logging.getLogger("discod")

MAX_IMAGES = 200  # of a set; a person must look at them all
_SIDE, _RECORD, _WITHDRAWN = 512, "pair/pair.json", "pair/withdrawn.json"


@dataclass(frozen=True)
class Shown:
    placeholder: str
    label: str
    drawn: int  # pictures


@dataclass(frozen=True)
class OfferedPair:
    format: Literal[1]
    kind: Literal["study_pair"]
    time: str
    shown_as: Literal["words", "images"]
    images: list[list[str]]  # the SHA-256 of each set's images
    concepts: list[Shown]


def findings_of(comparison: Comparison) -> dict[str, Concept]:
    """By placeholder: the first concepts that discod stands by. It raises if the sets do not suit the study."""
    if len(comparison.sets) != 2 or max(found.image_count for found in comparison.sets) > MAX_IMAGES:
        raise DiscodError(f"The study takes two sets of up to {MAX_IMAGES} images each.")
    lists = {"shared": comparison.shared} | {set_letter(n): found.distinct for n, found in enumerate(comparison.sets)}
    stated = zip(lists.items(), headlines(comparison), strict=True)
    if not (found := {name: ranked[0] for (name, ranked), line in stated if not line.is_doubtful}):
        raise DiscodError("This result has no finding for people to rate.")
    return found


def offer(answers: Path, comparison: Comparison, drawn: Mapping[str, Sequence[Path]]) -> None:
    """`drawn` has pictures for each placeholder, or is empty if the concepts are to be shown as words."""
    sets = [sorted(found.images, key=lambda image: image.sha256) for found in comparison.sets]
    concepts = [Shown(name, one.label, len(drawn.get(name, ()))) for name, one in findings_of(comparison).items()]
    time, hashes = datetime.now(UTC).isoformat(), [[image.sha256 for image in images] for images in sets]
    pair = OfferedPair(1, "study_pair", time, "images" if drawn else "words", hashes, concepts)
    question = json.dumps([hashes, [concept.label for concept in concepts], pair.shown_as])
    folder = answers / hashlib.sha256(question.encode()).hexdigest()[:12]
    if (folder / _RECORD).exists():
        return
    if any(other.images == hashes[::-1] for other in offered(answers).values()):
        raise DiscodError("These sets are in the study already, the other way round.")
    groups = {f"set-{set_letter(n)}": [Path(image.path or "") for image in images] for n, images in enumerate(sets)}
    with writing_to(answers):
        for group, files in (groups | dict(drawn)).items():
            for number, file in enumerate(files):
                if (content := small_jpeg(file, _SIDE)) is None:
                    raise DiscodError(f"The study needs every image, and {file.name or 'one'} cannot be read.")
                write_atomically(picture_of(folder, group, number), content)
        write_atomically(folder / _RECORD, json.dumps(asdict(pair), indent=1).encode())


def withdraw(folder: Path) -> None:
    """Its answers stay, and it can be offered again."""
    with writing_to(folder), suppress(FileNotFoundError):  # a second click
        (folder / _RECORD).replace(folder / _WITHDRAWN)


def picture_of(folder: Path, group: str, number: int) -> Path:
    return folder / "pair" / f"{group}-{number}.jpg"


def offered(answers: Path, ever: bool = False) -> dict[str, OfferedPair]:
    """Return them by the name of their folder, the oldest first. `ever` includes those that were withdrawn."""
    pairs = {}
    for path in [*(answers.glob(f"*/{_WITHDRAWN}") if ever else ()), *answers.glob(f"*/{_RECORD}")]:
        try:
            pairs[path.parents[1].name] = pydantic.TypeAdapter(OfferedPair).validate_json(path.read_bytes())
        except (OSError, pydantic.ValidationError):
            log.warning("Left out %s: it is not a study pair in format 1.", path)
    return dict(sorted(pairs.items(), key=lambda entry: entry[1].time))
