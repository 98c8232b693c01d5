"""What each picture of a subject shows besides the subject. docs/personalize.md explains the rule."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array
from discod.captions.backdrop import plain_backdrop
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.inputs.decode import decode
from discod.inputs.embedded import EmbeddedSet
from discod.progress import Progress, counting
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import USUAL


@dataclass(frozen=True)
class Question:
    kinds: tuple[str, ...]
    tried: int  # words that fit the picture best
    kept: int
    least_fit: float  # the cosine with the word's direction
    least_gain: float  # how much better the subject's caption fits once the word is added
    needs_life: bool = False  # a toy car is not "driving"


# No question asks for an object, colour, material or shape: those are the subject.
QUESTIONS = (
    Question(("place", "background"), 6, 2, 0.10, 0.012),
    Question(("action",), 2, 1, 0.115, 0.0, needs_life=True),
    Question(("mood",), 1, 1, 0.10, 0.0, needs_life=True),
    Question(("lighting", "weather"), 2, 1, 0.105, 0.018),
)
_CLEAR_GAIN, _CLEAR_GAIN_FIT = 0.028, 0.08  # so large a gain makes up for a weaker fit
_BACKDROP = " background"


def find_companions(
    images: EmbeddedSet, vocabulary: Vocabulary, encoder: Encoder, found: Collection[str], progress: Progress
) -> list[list[str]]:
    """Each picture's words. Those `found` by a comparison are always tried."""
    fits = images.embeddings @ (vocabulary.directions / vocabulary.lengths[:, None]).T
    affinity = images.embeddings.mean(0) @ vocabulary.directions.T
    best = int(np.argmax(np.where(vocabulary.is_subject, affinity, -np.inf)))
    subject, *wider = (vocabulary.words[index].label for index in (best, *vocabulary.ancestors[best]))
    questions = [own for own in QUESTIONS if not own.needs_life or {"animal", "person"} & {subject, *wider}]
    companions, report = [], counting(progress, "Captioning", len(fits))
    for picture, embedding, fit in zip(images.pictures, images.embeddings, fits, strict=True):
        backdrop = plain_backdrop(decode(picture.source, at_least=96))
        words = [backdrop + _BACKDROP] if backdrop else []
        for question in questions:
            tried = _shortlist(question, fit, vocabulary, found)
            gains = _gains(embedding, subject, [vocabulary.words[index].label for index in tried], encoder)
            words += _answers(question, tried, fit[tried], gains, vocabulary)
        companions.append(words)
        report(len(companions))
    return companions


def _shortlist(question: Question, fit: Array, vocabulary: Vocabulary, found: Collection[str]) -> list[int]:
    members = [
        index
        for index, word in enumerate(vocabulary.words)
        if word.kind in question.kinds and word.mark != USUAL and not word.label.endswith(_BACKDROP)
    ]
    members.sort(key=lambda index: -fit[index])
    known = [index for index in members[question.tried :] if vocabulary.words[index].label in found]
    return [index for index in members[: question.tried] + known if fit[index] >= _CLEAR_GAIN_FIT]


def _gains(embedding: Array, subject: str, labels: Sequence[str], encoder: Encoder) -> Array:
    """A word that the subject alone implies, as a dog does "zoo", adds nothing to its caption."""
    bare = f"a photo of a {subject}"
    cosines = embed_texts([bare, *(f"{bare}, {label}" for label in labels)], encoder) @ embedding
    return cosines[1:] - cosines[0]


def _answers(question: Question, tried: list[int], fits: Array, gains: Array, vocabulary: Vocabulary) -> list[str]:
    holds = ((fits >= question.least_fit) & (gains > question.least_gain)) | (gains >= _CLEAR_GAIN)
    families: dict[int, str] = {}  # one word of each, so that "sea" does not follow "ocean"
    for place in np.argsort(-gains, kind="stable"):
        if holds[place]:
            index = tried[place]
            families.setdefault([index, *vocabulary.ancestors[index]][-1], vocabulary.words[index].label)
    return list(families.values())[: question.kept]
