"""Companions: phrases for what a picture shows besides its subject. docs/personalize.md explains the rule."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy.special import softmax

from discod.arrays import Array, Mask, unit
from discod.captions.backdrop import plain_backdrop, within_black_bars
from discod.captions.questions import TEMPERATURE, Question, load_questions
from discod.captions.regions import Regions, regions_of
from discod.encoders.pretrained import PretrainedEncoder
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.decode import decode
from discod.progress import Progress, counting
from discod.vocabulary.built_in import embed_words
from discod.vocabulary.grammar import stems
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OF_THINGS, PERSONAL, WHO, Word

_BLURRED = 0.45  # see `Regions.sharpness`
_NEARBY_CHANCE, _MAX_NEARBY = 0.75, 2
_PROPOSAL_LAG, _MAX_PROPOSED = 0.01, 2  # in cosine, behind the best core word for the same spot
_PROPOSAL_LEAD = 0.04  # of the background over the subject; what the subject wears lies between the two
_FEW, _LENIENCE = 2, 0.12  # a photo with fewer phrases is asked again, and its answers need this much less chance
_SUBJECT_WORDS = 10
_BESIDE_A_BACKDROP = ("pose", "surface", "view", "framing")


def find_companions(
    images: EmbeddedSet,
    vocabulary: Vocabulary,
    encoder: PretrainedEncoder,
    proposals: Sequence[Sequence[Word]],
    progress: Progress,
) -> list[list[str]]:
    """Each picture's phrases. `proposals` holds more phrases to try for each."""
    captioner = _Captioner(vocabulary, encoder, images.embeddings.mean(0), load_questions(encoder, progress))
    companions, report = [], counting(progress, "Captioning", len(images.pictures))
    for picture, whole, proposed in zip(images.pictures, images.embeddings, proposals, strict=True):
        inside = within_black_bars(photo := decode(picture.source, at_least=2 * encoder.input_size))
        companions.append(captioner.phrases(inside or photo, whole, proposed) + ["black bars"] * bool(inside))
        report(len(companions))
    return companions


@dataclass(frozen=True, eq=False)
class _Captioner:
    vocabulary: Vocabulary
    encoder: PretrainedEncoder
    mean: Array  # of all the subject's photos
    questions: list[Question]

    def phrases(self, picture: Image.Image, whole: Array, proposed: Sequence[Word]) -> list[str]:
        subject = unit(self.vocabulary.directions[self._likeliest[0]])
        regions, backdrop = (
            regions_of(picture, whole, self.encoder.embed_patches(picture), subject),
            plain_backdrop(picture),
        )
        said = self._phrases(regions, backdrop, proposed, 0)
        return said if backdrop or len(said) >= _FEW else self._phrases(regions, backdrop, proposed, _LENIENCE)

    def _phrases(self, regions: Regions, backdrop: str | None, proposed: Sequence[Word], lenience: float) -> list[str]:
        # A toy has no pose of its own to learn apart.
        asked = [question for question in self.questions if self._is_alive or question.name != "pose"]
        answers = {question.name: question.answer(regions, lenience) for question in asked}
        if backdrop:
            return _said(answers, _BESIDE_A_BACKDROP, f"{backdrop} background")
        is_blurred = regions.sharpness < _BLURRED
        said = _said(answers, answers, "blurred background" if is_blurred else None)
        for more, most in ((self._proposed(regions, proposed), _MAX_PROPOSED), (self._nearby(regions), _MAX_NEARBY)):
            said += _new(more, said)[:most]
        return said

    @cached_property
    def _likeliest(self) -> list[int]:
        """The words for the subject, best first."""
        affinity = np.where(self.vocabulary.is_subject, self.vocabulary.directions @ self.mean, -np.inf)
        return np.argsort(-affinity, kind="stable")[:_SUBJECT_WORDS].tolist()

    @cached_property
    def _names(self) -> list[str]:
        best = self._likeliest[0]
        return [self.vocabulary.words[word].label for word in (best, *self.vocabulary.ancestors[best])]

    @property
    def _is_alive(self) -> bool:
        return not {"animal", "person"}.isdisjoint(self._names)

    @cached_property
    def _things(self) -> Mask:
        return self.vocabulary.is_subject & ~self.vocabulary.is_broad

    def _nearby(self, regions: Regions) -> list[str]:
        """Things that are clearly the best word for some spot, and that belong more to the background."""
        words = np.flatnonzero(self._things)
        chances = softmax(regions.spots @ self.vocabulary.embeddings[words].T / TEMPERATURE, axis=-1).max(0)
        is_outside = self.vocabulary.directions[words] @ (regions.background - regions.subject) > 0
        ranked = [
            words[n] for n in np.argsort(-chances, kind="stable") if chances[n] >= _NEARBY_CHANCE and is_outside[n]
        ]
        entries = (self.vocabulary.words[word] for word in ranked)
        return [
            word.label
            for word in entries
            if word.mark not in (PERSONAL, OF_THINGS, WHO) and word.label not in self._names
        ]

    def _proposed(self, regions: Regions, proposed: Sequence[Word]) -> list[str]:
        """Those that fit the background as well as any core word does, and fit it better than they fit the subject."""
        names = [*self._names, *(self.vocabulary.words[word].label for word in self._likeliest[:3])]
        of_subject = {stem for name in names for stem in stems(name)}
        if not (proposed := [word for word in proposed if of_subject.isdisjoint(stems(word.label))]):
            return []
        embeddings, views = embed_words(proposed, self.encoder), np.array([regions.below, regions.behind])
        best = (views @ self.vocabulary.embeddings[self._things].T).max(1, keepdims=True)
        leads = (views @ embeddings.T - best).max(0)
        directions = embeddings - [self.vocabulary.centre_of(word) for word in proposed]
        holds = (leads > -_PROPOSAL_LAG) & (directions @ (regions.background - regions.subject) > _PROPOSAL_LEAD)
        return [proposed[n].label for n in np.argsort(-leads, kind="stable") if holds[n]]


def _said(answers: Mapping[str, str | None], names: Iterable[str], background: str | None) -> list[str]:
    phrases = [background, *(answers.get(name) for name in names)]
    # "Indoors" says as much as "in a room".
    return [phrase for phrase in phrases if phrase and (phrase != "in a room" or "indoors" not in phrases)]


def _new(phrases: Iterable[str], said: Sequence[str]) -> list[str]:
    """Those that share no word with an earlier one."""
    known, new = {stem for phrase in said for stem in stems(phrase)}, []
    for phrase in phrases:
        if known.isdisjoint(stems(phrase)):
            known.update(stems(phrase))
            new.append(phrase)
    return new
