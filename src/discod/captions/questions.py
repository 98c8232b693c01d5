"""The questions that a caption answers, such as "what is it on?", each by a choice among rival phrases."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from discod.arrays import Array, Indices
from discod.captions.regions import Regions
from discod.encoders.protocol import Encoder
from discod.progress import Progress
from discod.vocabulary.built_in import embed_captions

PHRASES_FILE = Path(__file__).parent / "data" / "surroundings.txt"
TEMPERATURE = 0.012
_CARRIERS = ("an object", "an animal")
_SURE = 0.6  # the chance at which a narrow phrase is said in place of its line's first
# The region that answers each question best, and the chance that an answer needs. In the order of a caption.
_RULES = {
    "pose": ("whole", 0.8),
    "surface": ("below", 0.55),
    "setting": ("behind", 0.6),
    "place": ("background", 0.8),
    "view": ("whole", 0.65),
    "framing": ("whole", 0.7),
    "light": ("background", 0.65),
}


@dataclass(frozen=True, eq=False)
class Question:
    name: str
    phrases: list[str]
    lines: Indices  # [phrases]: which line of near synonyms each is from
    silent: set[int]  # the lines that are never said
    embeddings: Array  # [phrases, width]

    def answer(self, regions: Regions, lenience: float) -> str | None:
        region, needed = _RULES[self.name]
        chances = softmax(self.embeddings @ getattr(regions, region) / TEMPERATURE, axis=-1)
        by_line = np.bincount(self.lines, chances)
        if (line := int(by_line.argmax())) in self.silent or by_line[line] < needed - lenience:
            return None
        return self.phrases[int(chances.argmax() if chances.max() >= _SURE else np.argmax(self.lines == line))]


def load_questions(encoder: Encoder, progress: Progress) -> list[Question]:
    sections: dict[str, list[str]] = {}
    for line in PHRASES_FILE.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = sections.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            section.append(line)

    def question(name: str) -> Question:
        listed = [(n, phrase) for n, line in enumerate(sections[name]) for phrase in line.lstrip("- ").split(", ")]
        captions = [[f"a photo of {carrier} {phrase}" for carrier in _CARRIERS] for _, phrase in listed]
        silent = {n for n, line in enumerate(sections[name]) if line.startswith("-")}
        lines, phrases = np.array([n for n, _ in listed]), [phrase for _, phrase in listed]
        return Question(name, phrases, lines, silent, embed_captions(captions, encoder, progress))

    return list(map(question, _RULES))
