"""The paper's experiment as it stands there: no test, no filter of words, and no choice among the concepts."""

from typing import TYPE_CHECKING

import numpy as np

from discod.bias import prompts
from discod.bias.classified import Classified
from discod.bias.methods import Outcome, Prompter
from discod.errors import DiscodError
from discod.naming.token_candidates import candidates_by_pez
from discod.settings import PezSettings
from discod.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder


def paper_method(
    validation: Classified,
    prompter: Prompter,
    vocabulary: Vocabulary,
    encoder: "PretrainedEncoder",
    settings: PezSettings,
    generator: np.random.Generator,
) -> Outcome:
    """PEZ on the mistakes of each of two classes; both distinct concepts then go into every template."""
    sets = [validation.embeddings[validation.wrong & (validation.labels == label)] for label in (0, 1)]
    for name, mistakes in zip(prompter.audited.dataset.classes, sets, strict=True):
        if not len(mistakes):
            raise DiscodError(f"The paper's experiment needs mistakes of both classes, and {name} has none.")
    found = candidates_by_pez(sets, vocabulary, encoder, settings, generator, prompter.progress)
    words = list(dict.fromkeys(ranked[0].label for ranked in found.distinct if ranked))
    return prompter.outcome(words or [""], prompts.CONCEPT_PHRASES, in_full=True)
