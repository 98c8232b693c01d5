"""The paper's way to name a bias: PEZ on the two classes' mistakes, in its templates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from discod.arrays import Array, Indices
from discod.bias import prompts
from discod.bias.classified import Classified
from discod.bias.diagnosis import Cause, Diagnoser, Diagnosis
from discod.bias.methods import MethodAnswers, Prompter
from discod.errors import DiscodError
from discod.naming.candidates import Candidates
from discod.naming.token_candidates import candidates_by_pez, with_probability_seen
from discod.progress import Progress
from discod.settings import PezSettings
from discod.slices.shortcuts import without_meaning
from discod.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

_TEMPLATES = tuple(f"a photo of {{shared}} {link} a {{distinct}}" for link in ("with", "in", "of"))


def with_audit_templates(settings: PezSettings | None) -> PezSettings:
    """The paper's templates for audits, unless the user gave others."""
    settings = settings or PezSettings()
    return replace(settings, templates=_TEMPLATES) if settings.templates == PezSettings().templates else settings


@dataclass(frozen=True)
class Inverter:
    vocabulary: Vocabulary
    encoder: "PretrainedEncoder"
    settings: PezSettings
    generator: np.random.Generator
    progress: Progress

    def __call__(self, sets: Sequence[Array]) -> Candidates:
        return candidates_by_pez(sets, self.vocabulary, self.encoder, self.settings, self.generator, self.progress)


def paper_method(validation: Classified, prompter: Prompter, invert: Inverter) -> MethodAnswers:
    """As it stands there, with no test and no filter of words: both distinct concepts go into every template."""
    sets = [validation.embeddings[validation.wrong & (validation.labels == label)] for label in (0, 1)]
    for name, mistakes in zip(prompter.audited.dataset.classes, sets, strict=True):
        if not len(mistakes):
            raise DiscodError(f"The paper's experiment needs mistakes of both classes, and {name} has none.")
    words = list(dict.fromkeys(ranked[0].label for ranked in invert(sets).distinct if ranked))
    return prompter.outcome(words or [""], prompts.CONCEPT_PHRASES, in_full=True)


def renamed_by_pez(diagnosis: Diagnosis, diagnoser: Diagnoser, rows: Indices, invert: Inverter) -> Diagnosis:
    """Tokens for a class's mistakes against its correct images. The word that counts the images goes second."""
    images, words = diagnoser.images[rows], without_meaning(diagnoser.classes)(invert.vocabulary, [])
    banned = {words.words[word].label for word in np.flatnonzero(~words.is_allowed)}
    banned |= {name.casefold() for name in diagnoser.classes.names}

    def renamed(found: Cause) -> Cause:
        sets = [images.embeddings[(images.labels == found.truth) & side] for side in (images.wrong, ~images.wrong)]
        for entry in with_probability_seen(invert(sets), sets, diagnoser.namer).distinct[0]:
            if not any({token, token.removesuffix("s")} & banned for token in entry.label.casefold().split()):
                names: dict[str, Any] = {"word": entry.label, "kind": entry.kind, "also": (found.slice.label,)}
                return replace(found, slice=replace(found.slice, **names, is_negated=False, candidate=entry))
        return found

    return replace(diagnosis, biases=list(map(renamed, diagnosis.biases)))
