"""`compare`: from files to a `Comparison`."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from PIL import Image

from discod.concepts import Check, Comparison, Concept, ImageRecord, ImageSet, set_letter
from discod.discovery import evidence
from discod.discovery.file_notes import file_notes
from discod.discovery.ideas import Idea, direction_of, ideas_by_pez, ideas_by_search
from discod.discovery.vocabulary import load_vocabulary
from discod.discovery.words import WordsInput, users_words
from discod.encoders.embed import EmbeddedSet, Picture, embed_set, require_readable
from discod.encoders.protocol import Array, unit
from discod.errors import DiscodError
from discod.images.find import FoundSet, SetInput, find_images
from discod.progress import Progress, silent
from discod.settings import DEFAULT_MODEL, PezSettings, check_method, check_seed

log = logging.getLogger("discod")

MAX_SETS = 26
MAX_CHECKS = 100
SAMPLE_SIZE = 2000  # images of each set that the search and the tests see; every image is scored
_EXAMPLES = 6


def compare(
    *sets: SetInput,
    check: str | Sequence[str] = (),
    words: WordsInput | None = None,
    only_words: bool = False,
    encoder: str | os.PathLike[str] = DEFAULT_MODEL,
    method: str = "search",
    pez: PezSettings | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress | None = None,
) -> Comparison:
    """Say what sets of images share and what sets each apart.

    Args:
        sets: Each a folder, a glob, an image, or a list of paths or PIL images.
        check: Your own ideas, such as "blurry", to test beside the found ones.
        words: A word list (a file, or its lines) to search as well as the built-in vocabulary.
        only_words: Search `words` alone.
        encoder: A CLIP or SigLIP model, by hub name or folder.
        method: "search", or the paper's "pez" with the settings in `pez`.
        progress: Called with a stage's name, the units done and the units in all.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    checked = [check] if isinstance(check, str) else list(check)
    progress = progress or silent
    check_method(method, pez)
    check_seed(seed)
    if len(checked) > MAX_CHECKS:
        raise DiscodError(f"{len(checked)} ideas to check were given; the limit is {MAX_CHECKS}.")
    own_words = users_words(words, required=only_words)
    found = _find_sets(sets)

    from discod.encoders.pretrained import open_encoder  # torch takes seconds, so mistakes are reported first

    model = open_encoder(encoder, device, precision)
    vocabulary = load_vocabulary(model, own_words, only_words, progress)
    check_directions = [direction_of(text, vocabulary, model) for text in checked]
    embedded = [embed_set(images, model, progress) for images in found]

    generator = np.random.default_rng(seed)
    samples = [_sample(images, generator) for images in embedded]
    directions = unit(vocabulary.directions)
    p_value = evidence.permutation_p_value([rows @ directions.T for rows in samples], generator)
    settings: dict[str, object] = {
        "method": method,
        "words": [word.label for word in own_words],
        "only_words": only_words,
    }
    if method == "pez":
        pez = pez or PezSettings()
        ideas = ideas_by_pez(samples, vocabulary, model, pez, generator, progress)
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates), "steps_done": ideas.steps_done}
    else:
        ideas = ideas_by_search(samples, vocabulary, generator)

    scores: dict[str, list[Array]] = {}  # by id, then by set

    def examples(key: str, direction: Array) -> list[list[int]]:
        scores[key] = [images.embeddings @ direction for images in embedded]
        return [np.argsort(-values, kind="stable")[:_EXAMPLES].tolist() for values in scores[key]]

    def concepts(prefix: str, ranked: list[Idea]) -> list[Concept]:
        keys = [f"{prefix}-{rank}" for rank in range(1, len(ranked) + 1)]
        return [_concept(key, idea, examples(key, idea.direction)) for key, idea in zip(keys, ranked, strict=True)]

    shared = concepts("shared", ideas.shared)
    distinct = [concepts(set_letter(position), ranked) for position, ranked in enumerate(ideas.distinct)]
    checks = [
        _check(
            f"check-{number}",
            text,
            [rows @ direction for rows in samples],
            examples(f"check-{number}", direction),
            seed,
        )
        for number, (text, direction) in enumerate(zip(checked, check_directions, strict=True), 1)
    ]
    return Comparison(
        verdict=evidence.verdict(p_value),
        p_value=p_value,
        shared=shared,
        shared_is_notable=ideas.shared_is_notable,
        sets=[_image_set(images, distinct[position], scores, position) for position, images in enumerate(embedded)],
        checks=checks,
        notes=[*_duplicate_notes(embedded), *file_notes(embedded)],
        model=model.record,
        settings=settings,
        seed=int(seed),
        _in_memory={
            picture.sha256: picture.source
            for images in embedded
            for picture in images.pictures
            if isinstance(picture.source, Image.Image)
        },
    )


def _find_sets(sets: Sequence[SetInput]) -> list[FoundSet]:
    if not 2 <= len(sets) <= MAX_SETS:
        raise DiscodError(f"Give 2 to {MAX_SETS} sets, not {len(sets)}. In a shell, put globs in quotes.")
    found = [find_images(given, set_letter(position).upper()) for position, given in enumerate(sets)]
    for images in found:
        require_readable(images)
    if len({images.name for images in found}) < len(found):  # train/dogs against test/dogs
        found = [
            replace(images, name=f"{Path(images.origin).absolute().parent.name}/{images.name}") for images in found
        ]
    if len({images.name for images in found}) < len(found):
        found = [replace(images, name=f"{images.name} ({set_letter(n).upper()})") for n, images in enumerate(found)]
    return found


def _sample(images: EmbeddedSet, generator: np.random.Generator) -> Array:
    """Each different image once, in an order that owes nothing to file names."""
    _, first = np.unique([picture.sha256 for picture in images.pictures], return_index=True)
    return images.embeddings[generator.permutation(first)[:SAMPLE_SIZE]]


def _concept(key: str, idea: Idea, examples: list[list[int]]) -> Concept:
    separation, stability = (None if value is None else round(value, 4) for value in (idea.separation, idea.stability))
    coverage = [round(share, 4) for share in idea.coverage]
    return Concept(key, idea.label, idea.kind, coverage, examples, separation, stability, idea.tokens)


def _check(key: str, text: str, scores: list[Array], examples: list[list[int]], seed: int) -> Check:
    separations = [evidence.separation(*evidence.own_and_others(scores, own)) for own in range(len(scores))]
    p_value = evidence.permutation_p_value([values[:, None] for values in scores], np.random.default_rng(seed))
    return Check(key, text, int(np.argmax(separations)), round(max(separations), 4), p_value, examples)


def _image_set(images: EmbeddedSet, distinct: list[Concept], scores: dict[str, list[Array]], own: int) -> ImageSet:
    def record(row: int, picture: Picture) -> ImageRecord:
        path = None if isinstance(picture.source, Image.Image) else str(picture.source)
        own_scores = {key: round(float(values[own][row]), 4) for key, values in scores.items()}
        return ImageRecord(path, picture.sha256, **asdict(picture.header), scores=own_scores)

    records = [record(row, picture) for row, picture in enumerate(images.pictures)]
    return ImageSet(images.name, len(records), distinct, records, images.skipped)


def _duplicate_notes(sets: Sequence[EmbeddedSet]) -> Iterator[str]:
    hashes = [{picture.sha256 for picture in images.pictures} for images in sets]
    sets_holding = Counter(sha256 for own in hashes for sha256 in own)
    if repeated := {sha256 for sha256, count in sets_holding.items() if count > 1}:
        first = next(picture for images in sets for picture in images.pictures if picture.sha256 in repeated)
        name = f", such as {first.source.name}" if isinstance(first.source, Path) else ""
        note = (
            f"The same image is in {'both sets' if len(sets) == 2 else 'several sets'} ({len(repeated)} in all{name})."
        )
        log.warning("%s", note)
        yield note
    for images, own in zip(sets, hashes, strict=True):
        if copies := len(images.pictures) - len(own):
            yield f"{images.name} holds exact copies ({copies} in all); the evidence counts each image once."
