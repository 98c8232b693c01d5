"""One browser session's comparison, and what can be asked of it. Nothing here knows of Gradio."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

import discod
from discod.api.locate import heat_map, with_heat_map
from discod.diffusion.prompts import first_concepts, photo_of
from discod.encoders.pretrained import open_encoder
from discod.errors import DiscodError
from discod.inputs.photo import read_photo
from discod.progress import Progress
from discod.records.comparison import Check, Comparison, Concept
from discod.report.comparison import check_sentence, worded
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.table import direction_of

SHOWN_SIDE = 384
_SHOWN, _DRAWN = 4, 4


@dataclass(frozen=True)
class Models:
    encoder: str
    device: str
    precision: str
    diffusion: str | None
    base: str | None


@dataclass
class Session:
    models: Models
    sets: list[list[str]]
    run: Path
    comparison: Comparison
    drawn: dict[str, list[Path]] = field(default_factory=dict)  # by placeholder

    @classmethod
    def start(cls, models: Models, sets: list[list[str]], folder: Path, progress: Progress) -> "Session":
        if not all(sets):
            raise DiscodError("Add images to both sets, or choose an example.")
        session = cls(models, sets, Path(tempfile.mkdtemp(dir=folder)), _compare(models, sets, [], progress))
        session.comparison.save(session.run)
        return session

    @property
    def concepts(self) -> dict[str, tuple[str, Concept | Check, list[int]]]:
        """By id: its title, itself, and the sets whose images show it."""
        result, both = self.comparison, [0, 1]
        groups: list[tuple[str, list[Concept] | list[Check], list[int]]] = [
            ("Shared", result.shared if result.shared_is_notable else [], both),
            *((f"Only {found.name}", found.distinct, [position]) for position, found in enumerate(result.sets)),
            ("Yours", result.checks, both),
        ]
        return {
            one.id: (f"{title}: {one.label if isinstance(one, Check) else worded(one)}", one, sets)
            for title, ranked, sets in groups
            for one in ranked
        }

    def try_word(self, text: str, progress: Progress) -> str:
        tried = [check.label for check in self.comparison.checks if check.label != text.strip()]
        self.comparison = _compare(self.models, self.sets, [*tried, text.strip()], progress)
        self.comparison.save(self.run, overwrite=True)
        return f"{text.strip()}: {check_sentence(self.comparison.checks[-1], self.comparison)}."

    def pictures(self, key: str) -> list[tuple[Image.Image, Image.Image, str]]:
        """The images that show a concept most, each with its heat map and a caption."""
        _, concept, positions = self.concepts[key]
        model = open_encoder(self.models.encoder, self.models.device, self.models.precision)
        direction, shown = direction_of(concept.label, load_vocabulary(model), model), []
        for position in positions:
            found = self.comparison.sets[position]
            for index in concept.examples[position][: _SHOWN // len(positions)]:
                picture, name = read_photo(str(found.images[index].path), SHOWN_SIDE)
                shown.append(
                    (picture, with_heat_map(picture, heat_map(picture, direction, model)), f"{found.name}: {name}")
                )
        return shown

    def draw(self, refine: bool, progress: Progress) -> None:
        models, names = self.models, list(first_concepts(self.comparison))
        if refine:
            discod.refine(
                self.run, diffusion=models.diffusion, base=models.base, device=models.device, progress=progress
            )
        files = discod.draw(
            self.run,
            *map(photo_of, names),
            diffusion=models.diffusion,
            base=models.base,
            before=not refine,
            count=_DRAWN,
            device=models.device,
            progress=progress,
        )
        self.drawn = {name: files[place * _DRAWN : (place + 1) * _DRAWN] for place, name in enumerate(names)}


def _compare(models: Models, sets: list[list[str]], checks: list[str], progress: Progress) -> Comparison:
    return discod.compare(
        *([Path(file) for file in files] for files in sets),
        check=checks,
        encoder=models.encoder,
        device=models.device,
        precision=models.precision,
        progress=progress,
    )
