"""Stage 1's answer, whatever the method: labelled directions in the embedding space, with their evidence."""

from dataclasses import dataclass, field

from discod.arrays import Array
from discod.vocabulary.grammar import stems
from discod.vocabulary.relations import SYNONYM_COSINE


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    tokenizer: str
    pieces: list[str] = field(default_factory=list)  # each id's entry in that tokenizer's vocabulary


@dataclass(frozen=True, eq=False)
class Candidate:
    label: str
    kind: str
    direction: Array  # [width], unit; an image's score is its cosine with this
    confidence: float = 0.0
    separation: float | None = None
    stability: float | None = None
    tokens: Tokens | None = None

    def is_like(self, other: "Candidate") -> bool:
        """For words from different searches, which have no vocabulary in common."""
        shorter, longer = sorted((set(stems(candidate.label)) for candidate in (self, other)), key=len)
        return shorter <= longer or bool(self.direction @ other.direction > SYNONYM_COSINE)


@dataclass(frozen=True)
class Candidates:
    shared: list[Candidate]
    distinct: list[list[Candidate]]
    shared_is_likely: bool  # enough for a headline, if the images bear it out
    steps_done: int | None = None
    was_stopped: bool = False  # by Ctrl-C
