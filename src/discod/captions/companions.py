"""Companions: phrases for what a picture shows besides its subject. docs/personalize.md explains the rule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy.special import softmax

from discod.arrays import Mask, unit
from discod.captions.backdrop import plain_backdrop, within_black_bars
from discod.captions.questions import TEMPERATURE, Question, load_questions
from discod.captions.regions import Regions, regions_of
from discod.encoders.pretrained import PretrainedEncoder
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.decode import decode
from discod.naming.namer import Namer
from discod.progress import Progress, counting
from discod.vocabulary.grammar import stems
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OF_THINGS, PERSONAL, WHO, Word

_BLURRED = 0.45  # see `Regions.sharpness`
# Of a phrase's probability among its rivals and its probability by the presence classifier, which has this weight.
_MIN_MEAN, _WEIGHT = 0.7, 1 / 3
_NEARBY_PROBABILITY = 0.75  # of a thing among all things at some spot
_MAX_ADDED = 2  # things or proposals in a caption
_PROPOSAL_MARGIN = 0.04  # of the background over the subject; what the subject wears lies between the two
_PROPOSAL_SLACK = 0.01  # in cosine, behind the best core word for the same region
_SUBJECT_WORDS = 10
_BESIDE_A_BACKDROP = ("pose", "surface", "view", "framing")


def find_companions(
    images: EmbeddedSet,
    namer: Namer,
    vocabulary: Vocabulary,
    encoder: PretrainedEncoder,
    proposals: Sequence[Sequence[Word]],
    progress: Progress,
) -> list[list[str]]:
    """Return each picture's phrases. `proposals` holds more phrases to try for each."""
    captioner = _Captioner(images, namer, vocabulary, encoder, load_questions(encoder, progress))
    companions, report = [], counting(progress, "Captioning", len(images.pictures))
    for row, (picture, proposed) in enumerate(zip(images.pictures, proposals, strict=True)):
        inside = within_black_bars(photo := decode(picture.source, at_least=2 * encoder.input_size))
        companions.append(captioner.phrases(row, inside or photo, proposed) + (["black bars"] if inside else []))
        report(len(companions))
    return companions


@dataclass(frozen=True, eq=False)
class _Captioner:
    """A photo's regions propose phrases, and the presence classifier checks each."""

    images: EmbeddedSet  # all the subject's photos
    namer: Namer
    vocabulary: Vocabulary
    encoder: PretrainedEncoder
    questions: list[Question]

    def phrases(self, row: int, picture: Image.Image, proposed: Sequence[Word]) -> list[str]:
        subject, backdrop = unit(self.vocabulary.directions[self._likeliest[0]]), plain_backdrop(picture)
        regions = regions_of(picture, self.images.embeddings[row], self.encoder.embed_patches(picture), subject)
        is_blurred = regions.sharpness < _BLURRED
        said = [f"{backdrop or 'blurred'} background"] if backdrop or is_blurred else []
        for question in self.questions:
            # A toy has no pose of its own to learn apart.
            if (self._is_alive or question.name != "pose") and (not backdrop or question.name in _BESIDE_A_BACKDROP):
                said += self._shown(row, *question.answers(regions))[:1]
        if "indoors" in said and "in a room" in said:
            said.remove("in a room")
        for more in () if backdrop else (self._proposed(regions, proposed), self._nearby(regions)):
            said += _new(self._shown(row, more, _NEARBY_PROBABILITY), said)[:_MAX_ADDED]
        return said

    def _shown(self, row: int, phrases: Sequence[str], among_rivals: float) -> list[str]:
        photo = self.images.only(np.array([row]))
        (probabilities,) = self.namer.presence.probabilities(
            photo.embeddings, self.namer.book.ideas(phrases), photo.regions
        )
        means = _WEIGHT * probabilities + (1 - _WEIGHT) * among_rivals
        return [phrase for phrase, mean in zip(phrases, means, strict=True) if mean >= _MIN_MEAN]

    @cached_property
    def _likeliest(self) -> list[int]:
        """The words for the subject, best first."""
        mean = self.images.embeddings.mean(0)
        affinity = np.where(self.vocabulary.is_subject, self.vocabulary.directions @ mean, -np.inf)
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
        probabilities = softmax(regions.spots @ self.vocabulary.embeddings[words].T / TEMPERATURE, axis=-1).max(0)
        is_outside = self.vocabulary.directions[words] @ (regions.background - regions.subject) > 0
        ranked = [
            words[n]
            for n in np.argsort(-probabilities, kind="stable")
            if probabilities[n] >= _NEARBY_PROBABILITY and is_outside[n]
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
        labels = [word.label for word in proposed if of_subject.isdisjoint(stems(word.label))]
        views = np.array([regions.below, regions.behind])
        best = (views @ self.vocabulary.embeddings[self._things].T).max(1, keepdims=True)
        return [
            label
            for label, idea in zip(labels, self.namer.book.ideas(labels), strict=True)
            if (views @ idea.embeddings.T - best).max() > -_PROPOSAL_SLACK
            and idea.direction @ (regions.background - regions.subject) > _PROPOSAL_MARGIN
        ]


def _new(phrases: Iterable[str], said: Sequence[str]) -> list[str]:
    """Those that share no word with an earlier one."""
    known, new = {stem for phrase in said for stem in stems(phrase)}, []
    for phrase in phrases:
        if known.isdisjoint(stems(phrase)):
            known.update(stems(phrase))
            new.append(phrase)
    return new
