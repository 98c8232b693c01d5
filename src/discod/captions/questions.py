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
_SURE = 0.6  # the probability at which a narrow phrase goes before its line's first
# The region that answers each question best, in the order of a caption.
_REGIONS = {
    "pose": "whole",
    "surface": "below",
    "setting": "behind",
    "place": "background",
    "view": "whole",
    "framing": "whole",
    "light": "background",
}


@dataclass(frozen=True, eq=False)
class Question:
    name: str
    phrases: list[str]
    lines: Indices  # [phrases]: which line of near synonyms each is from
    silent: set[int]  # the lines that are never said
    embeddings: Array  # [phrases, width]

    def answers(self, regions: Regions) -> tuple[list[str], float]:
        """Return the winning line's phrases that are worth checking, the best first, and that line's probability."""
        probabilities = softmax(self.embeddings @ getattr(regions, _REGIONS[self.name]) / TEMPERATURE, axis=-1)
        by_line = np.bincount(self.lines, probabilities)
        if (line := int(by_line.argmax())) in self.silent:
            return [], 0.0
        broad, best = int(np.argmax(self.lines == line)), int(np.argmax(probabilities * (self.lines == line)))
        order = (best, broad) if probabilities[best] >= _SURE else (broad, best)
        return [self.phrases[n] for n in order], float(by_line[line])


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

    return list(map(question, _REGIONS))
