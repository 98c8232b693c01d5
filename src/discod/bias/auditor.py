"""The steps of an audit that need its models."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from discod.arrays import Array, Indices, unit
from discod.bias import prompts
from discod.bias.class_words import ClassWords, find_class_words
from discod.bias.classified import Audited, Classified
from discod.bias.diagnosis import ClueFinder, Diagnoser, Diagnosis
from discod.bias.methods import Mitigation, Outcome, Prompter, fitted_methods, prompt_methods, skewed_methods
from discod.bias.mitigation import Kinds, kinds_of
from discod.bias.naming import name_by_search
from discod.bias.original import UserScores, ZeroShot
from discod.bias.paper import paper_method
from discod.bias.pez_clues import PezNamer, with_audit_templates
from discod.bias.phrases import Phraser, never_said
from discod.bias.splits import DataSplit, related
from discod.bias.suspects import Doubts, label_doubts
from discod.encoders.crops import Cropper
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import PretrainedEncoder
from discod.errors import DiscodError
from discod.inputs.dataset import TRAIN, Dataset
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.progress import Progress
from discod.settings import PezSettings, Stage1Options
from discod.vocabulary.built_in import has_shipped_table, load_vocabulary
from discod.vocabulary.phrasebook import load_phrasebook
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OBJECT, SUBJECT_CAPTIONS, Word

MAX_KEYWORDS = 200
_LEAST_KINDS = 3
_AROUND_THE_SUBJECT = ("place", "background", "weather", "tokens", *SUBJECT_CAPTIONS)


@dataclass(frozen=True)
class Wording:
    """The words that the user gave."""

    words: list[Word]
    only_words: bool
    keywords: list[str]

    def __post_init__(self) -> None:
        if len(self.keywords) > MAX_KEYWORDS:
            raise DiscodError(f"{len(self.keywords)} keywords were given; the limit is {MAX_KEYWORDS}.")


@dataclass(frozen=True)
class Auditor:
    encoder: PretrainedEncoder  # finds and mitigates biases
    classifier: PretrainedEncoder  # the zero-shot model; the encoder itself unless another is named
    wording: Wording
    stage1: Stage1Options
    generator: np.random.Generator
    progress: Progress

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.encoder, self.wording.words, self.wording.only_words, self.progress)

    def embed_and_classify(self, dataset: Dataset, may_crop: bool) -> Audited:
        subject = self._subject(dataset) if may_crop and self.encoder.has_patches else None
        way = None if subject is None else Cropper(self.encoder, subject).whole
        embedded = by_classifier = embed_set(dataset.files, self.encoder, self.progress, way=way)
        dataset = dataset.where(np.isin(range(len(dataset.paths)), embedded.rows).tolist())  # type: ignore[arg-type]
        if self.classifier is not self.encoder:
            by_classifier = embed_set(dataset.files, self.classifier, self.progress)
        original, scores, predictions = self._classify(dataset, by_classifier.embeddings)
        hashes, embeddings = [picture.sha256 for picture in embedded.pictures], embedded.embeddings
        units = related(hashes, dataset.units)
        images = Classified(embeddings, dataset.labels, predictions, scores, units, embeddings[:, :0])
        return Audited(dataset, hashes, embedded.skipped, images, original, by_classifier.embeddings, subject)

    def with_crops(self, audited: Audited, diagnosis: Diagnosis) -> Audited:
        """Only for a bias that lies around the subject. No crop removes blur or darkness, which spoil the boxes."""
        kinds = {finding.confusion.clues[0].kind for finding in diagnosis.biases}
        if audited.subject is None or kinds.isdisjoint(_AROUND_THE_SUBJECT):
            return audited
        crops = Cropper(self.encoder, audited.subject).embed_crops(audited.dataset.files, self.progress)
        return replace(audited, images=replace(audited.images, crops=crops))

    def doubts(self, audited: Audited, rows: Indices) -> Doubts:
        """About the labels of these rows, from them alone."""
        dataset, images = audited.dataset, audited.images[rows]
        view = images.crops if images.crops.size else images.embeddings
        opinions = [images.scores if audited.original else np.eye(len(dataset.classes))[images.predictions]]
        if dataset.splits and not isinstance(audited.original, ZeroShot):  # the user's model learnt those labels
            is_seen = (np.array(dataset.splits)[rows] == TRAIN) | (images.predictions < 0)
            opinions[0] = np.where(is_seen[:, None], np.nan, opinions[0])
        if dataset.has_named_classes:
            opinions.append(view @ self._names(dataset).T)
        # In the order of their hashes, so that the order of the rows changes nothing.
        order = np.argsort(np.array(audited.hashes)[rows], kind="stable")
        opinions = [scores[order] for scores in opinions]
        doubts = label_doubts(view[order], images.labels[order], images.units[order], opinions, self.generator)
        back = np.argsort(order)
        return Doubts(doubts.suggested[back], doubts.support[back], doubts.chance[back])

    def diagnose(self, audited: Audited, rows: Indices, is_reported: bool = True) -> Diagnosis:
        """A diagnosis that is not reported needs only its groups, so it does without PEZ and phrases."""
        classes, searched = audited.dataset.classes, audited.images[rows]
        class_words = self._class_words(classes, searched)
        namer: ClueFinder = partial(name_by_search, vocabulary=self.vocabulary, class_words=class_words)
        if self.stage1.method == "pez" and is_reported:
            pez = with_audit_templates(self.stage1.pez)
            namer = PezNamer(classes, self.vocabulary, class_words, self.encoder, pez, self.generator, self.progress)
        phraser = (lambda *found: self._phraser(classes)(*found)) if is_reported else None
        diagnoser = Diagnoser(self.vocabulary, class_words, namer, phraser, self.generator)
        return diagnoser.diagnose(searched, self.doubts(audited, rows))

    def mitigate(self, audited: Audited, split: DataSplit, diagnosis: Diagnosis) -> Mitigation:
        images, validation = audited.images, split.validation
        prompter, kinds = Prompter(audited, self.classifier, self.progress), self._kinds(audited, validation)
        outcomes = prompt_methods(prompter, diagnosis, validation, self.wording.keywords)
        fitted = fitted_methods(images, split, diagnosis, kinds, self.generator)
        outcomes |= fitted.outcomes
        if diagnosis.biases:
            again = partial(self.diagnose, replace(audited, images=images.without_crops()), is_reported=False)
            outcomes |= skewed_methods(images, split, diagnosis.biases[0], again, kinds, self.generator)
        return replace(fitted, outcomes=outcomes)

    def as_in_the_paper(self, audited: Audited, split: DataSplit, settings: PezSettings) -> Outcome:
        prompter, validation = Prompter(audited, self.classifier, self.progress), audited.images[split.validation]
        return paper_method(validation, prompter, self.vocabulary, self.encoder, settings, self.generator)

    def _classify(self, dataset: Dataset, embeddings: Array) -> tuple[ZeroShot | UserScores | None, Array, Indices]:
        """The classifier under audit, its scores and its predictions, with -1 where it has none."""
        if dataset.scores is not None:
            user_model = UserScores.like(dataset.score_columns, dataset.scores)
            scores = user_model.logits(dataset.scores)
            best = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
            return user_model, scores, best if dataset.predictions is None else dataset.predictions
        if dataset.predictions is not None:
            return None, np.zeros((len(embeddings), len(dataset.classes)), np.float32), dataset.predictions
        vectors = prompts.class_vectors(dataset.classes, self.classifier, self.progress)
        scores = embeddings @ vectors.T
        return ZeroShot(self.classifier.record, vectors), scores, scores.argmax(1)

    def _subject(self, dataset: Dataset) -> Array | None:
        """What the classes are kinds of, or else what their names have in common."""
        if not dataset.has_named_classes:
            return None
        vocabulary = self.vocabulary
        words = find_class_words(dataset.classes, vocabulary.embeddings[:0], dataset.labels[:0], vocabulary).subjects
        directions = vocabulary.directions[words] if len(words) else self._names(dataset) - vocabulary.centres[OBJECT]
        return unit(directions.mean(0))

    def _names(self, dataset: Dataset) -> Array:
        return prompts.name_vectors(dataset.classes, self.encoder, self.progress)

    def _class_words(self, classes: list[str], images: Classified) -> ClassWords:
        found = find_class_words(classes, images.embeddings, images.labels, self.vocabulary)
        return replace(found, banned=found.banned | never_said(images.embeddings, self.vocabulary))

    def _kinds(self, audited: Audited, validation: Indices) -> Kinds | None:
        if not audited.dataset.has_named_classes:
            return None
        # Another encoder's phrases are only estimates.
        vocabulary = self._namer.book.vocabulary if has_shipped_table(self.encoder) else self.vocabulary
        images = audited.images[validation]
        found = find_class_words(audited.dataset.classes, images.embeddings, images.labels, vocabulary)
        if len(found.kinds) < _LEAST_KINDS or not found.is_object.all():
            return None
        return kinds_of(vocabulary.embeddings[found.kinds], self._names(audited.dataset))

    def _phraser(self, classes: list[str]) -> Phraser:
        return Phraser(self._namer, classes, self.stage1.method != "pez")

    @cached_property
    def _namer(self) -> Namer:
        book, (calibration, _) = load_phrasebook(self.encoder, self.progress), calibration_for(self.encoder.record)
        return Namer.of(book, calibration, self.wording.words, self.wording.only_words)
