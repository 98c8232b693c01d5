"""Name a confusion as the paper does: PEZ on the two classes' mistakes, in its templates."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from discod.bias.class_words import ClassWords
from discod.bias.confusions import Clue, Confusion
from discod.naming.candidates import Candidate
from discod.naming.token_candidates import candidates_by_pez
from discod.progress import Progress
from discod.settings import PezSettings
from discod.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

_TEMPLATES = tuple(f"a photo of {{shared}} {link} a {{distinct}}" for link in ("with", "in", "of"))


def with_audit_templates(settings: PezSettings | None) -> PezSettings:
    """The paper's templates for audits, unless the user gave others."""
    settings = settings or PezSettings()
    return replace(settings, templates=_TEMPLATES) if settings.templates == PezSettings().templates else settings


@dataclass(frozen=True)
class PezNamer:
    classes: list[str]
    vocabulary: Vocabulary
    class_words: ClassWords
    encoder: "PretrainedEncoder"
    settings: PezSettings
    generator: np.random.Generator
    progress: Progress
    _found: dict[tuple[int, int], list[Candidate]] = field(default_factory=dict)  # one run names both directions

    def __call__(self, confusion: Confusion, opposite: Confusion | None) -> list[Clue]:
        key = confusion.truth, confusion.taken_for
        if key not in self._found:
            mistakes, correct = confusion.sides
            sets = [mistakes, opposite.sides[0] if opposite else correct]
            candidates = candidates_by_pez(
                sets, self.vocabulary, self.encoder, self.settings, self.generator, self.progress
            )
            self._found[key] = candidates.distinct[0]
            if opposite:
                self._found[key[1], key[0]] = candidates.distinct[1]
        banned = {self.vocabulary.words[word].label for word in np.flatnonzero(self.class_words.banned)}
        banned |= {name.casefold() for name in self.classes}
        return [
            Clue(candidate.label, candidate.kind, candidate.direction)
            for candidate in self._found[key]
            if not any({token, token.removesuffix("s")} & banned for token in candidate.label.casefold().split())
        ]
