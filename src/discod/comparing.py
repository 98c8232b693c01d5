"""`compare`: from files to a `Comparison`."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from PIL import Image

from discod.concepts import Check, Comparison, Concept, ImageSet, Part, scores_file, set_letter
from discod.discovery import evidence, parts
from discod.discovery.file_notes import file_notes
from discod.discovery.ideas import Idea, direction_of, ideas_by_pez, ideas_by_search
from discod.discovery.reshuffles import Design, Indices
from discod.discovery.samples import Sample, draw_sample, sample_units
from discod.discovery.steering import steered
from discod.discovery.vocabulary import load_vocabulary
from discod.discovery.words import WordsInput, users_words
from discod.encoders.cluster import embed_on_cluster, require_ray
from discod.encoders.embed import EmbeddedSet, embed_set
from discod.encoders.protocol import Array
from discod.encoders.protocol import unit as normalised
from discod.errors import DiscodError
from discod.images.find import FoundSet, SetInput
from discod.listing import Listing, project
from discod.progress import Progress, silent
from discod.sets import TableOptions, open_sets
from discod.settings import DEFAULT_MODEL, PezSettings, check_method, check_seed

log = logging.getLogger("discod")

MAX_CHECKS = 100


def compare(
    *sets: SetInput | Array,
    by: str | None = None,
    unit: str | None = None,
    path_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    about: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    check: str | Sequence[str] = (),
    words: WordsInput | None = None,
    only_words: bool = False,
    encoder: str | os.PathLike[str] | None = None,
    method: str = "search",
    pez: PezSettings | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    ray: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Say what sets of images share and what sets each apart.

    Args:
        sets: Each a folder, a glob, an image, a list of paths or PIL images, a table of paths, or embeddings as an
            array, .npy or Parquet.
        by: With one table, the column whose values are the sets.
        unit: A column that marks related images, such as one patient's. The tests keep them together.
        path_column, image_folder: Where a table's paths are, and what they start from.
        about: Answer only with words of this kind, such as "lighting".
        ignore: Words not to answer with.
        check: Your own ideas, such as "blurry", to test beside the found ones.
        words: A word list (a file, or its lines) to search as well as the built-in vocabulary.
        only_words: Search `words` alone.
        encoder: A CLIP or SigLIP model, by hub name or folder. With embeddings, the one that made them.
        method: "search", or the paper's "pez" with the settings in `pez`.
        ray: "local", or the address of a Ray cluster, to embed on.
        progress: Called with a stage's name, the units done and the units in all.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    checked, topics, ignored = ([own] if isinstance(own, str) else list(own) for own in (check, about, ignore))
    progress = progress or silent
    check_method(method, pez)
    check_seed(seed)
    if (most := max(map(len, (checked, topics, ignored)))) > MAX_CHECKS:
        raise DiscodError(f"{most} ideas to check, keep to or ignore were given; the limit is {MAX_CHECKS}.")
    if method == "pez" and (topics or ignored or unit):
        raise DiscodError("--about, --ignore and --unit need the method search.")
    if ray is not None:
        require_ray()
    own_words = users_words(words, required=only_words)
    given = open_sets(sets, TableOptions(by, unit, path_column, Path(image_folder) if image_folder else None))
    ready = [own for own in given if isinstance(own, EmbeddedSet)]
    if ready and encoder is None:
        raise DiscodError(f"Name the model that made the embeddings (--encoder), such as {DEFAULT_MODEL}.")

    from discod.encoders.pretrained import open_encoder  # torch takes seconds, so mistakes are reported first

    model = open_encoder(encoder or DEFAULT_MODEL, device, precision)
    vocabulary = steered(load_vocabulary(model, own_words, only_words, progress), topics, ignored, model)
    for own in ready:
        if (width := own.embeddings.shape[1]) != (wanted := vocabulary.embeddings.shape[1]):
            raise DiscodError(f"The embeddings of {own.name} are {width} wide, and those of {encoder} are {wanted}.")
    check_directions = [direction_of(text, vocabulary, model) for text in checked]
    if ray is not None:
        embed_on_cluster([own for own in given if isinstance(own, FoundSet)], model, ray, progress)
    embedded = [own if isinstance(own, EmbeddedSet) else embed_set(own, model, progress) for own in given]

    generator = np.random.default_rng(seed)
    samples = [draw_sample(images, generator) for images in embedded]
    seen, units = [own.embeddings for own in samples], sample_units(embedded, samples)
    p_value, part_p_values = _test(seen, normalised(vocabulary.directions[vocabulary.answers]), units, generator)
    settings: dict[str, object] = {
        "method": method,
        "words": [word.label for word in own_words],
        "only_words": only_words,
    }
    settings |= {"about": topics, "ignore": ignored, "by": by, "unit": unit}
    if method == "pez":
        pez = pez or PezSettings()
        ideas = ideas_by_pez(seen, vocabulary, model, pez, generator, progress)
        settings["pez"] = asdict(pez) | {"templates": list(pez.templates), "steps_done": ideas.steps_done}
    else:
        ideas = ideas_by_search(
            seen, vocabulary, generator, units, [own for own, p in enumerate(part_p_values) if p <= parts.SUSPECT]
        )

    lists = {"shared": ideas.shared} | {set_letter(n): ranked for n, ranked in enumerate(ideas.distinct)}
    keyed = {name: {f"{name}-{rank}": idea for rank, idea in enumerate(own, 1)} for name, own in lists.items()}
    directions = {key: idea.direction for own in keyed.values() for key, idea in own.items()}
    directions |= {f"check-{number}": direction for number, direction in enumerate(check_directions, 1)}
    members = [_members(images, samples[n], keyed[set_letter(n)]) for n, images in enumerate(embedded)]
    listings = [
        Listing(images, dict(zip(directions, project(images, list(directions.values())), strict=True)), own)
        for images, own in zip(embedded, members, strict=True)
    ]
    tables = {scores_file(n): table for n, listing in enumerate(listings) if (table := listing.table())}

    def examples(key: str) -> list[list[int]]:
        return [listing.examples[key] for listing in listings]

    def image_set(own: int, images: EmbeddedSet, listing: Listing) -> ImageSet:
        distinct = [_concept(key, idea, examples(key)) for key, idea in keyed[set_letter(own)].items()]
        for place, concept in enumerate(distinct):
            if concept.id in members[own]:
                rows = listing.rows[members[own][concept.id]].tolist()
                distinct[place] = replace(concept, part=Part(concept.coverage[own], part_p_values[own], rows))
        file = scores_file(own) if scores_file(own) in tables else None
        return ImageSet(images.name, listing.count, distinct, listing.records(), images.skipped, file)

    return Comparison(
        verdict=evidence.verdict(p_value),
        p_value=p_value,
        shared=[_concept(key, idea, examples(key)) for key, idea in keyed["shared"].items()],
        shared_is_notable=ideas.shared_is_notable,
        sets=[image_set(n, *own) for n, own in enumerate(zip(embedded, listings, strict=True))],
        checks=[
            _check(f"check-{n}", text, [rows @ direction for rows in seen], examples(f"check-{n}"), units, seed)
            for n, (text, direction) in enumerate(zip(checked, check_directions, strict=True), 1)
        ],
        notes=[*_duplicate_notes(embedded, samples), *([] if ready else file_notes(embedded))],
        model=model.record,
        settings=settings,
        seed=int(seed),
        _in_memory={
            **tables,
            **{
                own.sha256: own.source
                for images in embedded
                for own in images.pictures
                if isinstance(own.source, Image.Image)
            },
        },
    )


def _test(
    sets: list[Array], directions: Array, units: list[Indices] | None, generator: np.random.Generator
) -> tuple[float | None, list[float]]:
    """The p-value of any difference, whole or in part, and each set's for a part alone."""
    whole = evidence.permutation_p_value([rows @ directions.T for rows in sets], generator, units)
    if whole is None or min(map(len, sets)) < parts.LEAST_IMAGES:
        return whole, []
    partial = parts.part_p_values(sets, Design.of([len(rows) for rows in sets], units), generator)
    return min(1.0, 2 * whole, 2 * len(sets) * min(partial)), partial  # Bonferroni: half the level for each kind


def _members(images: EmbeddedSet, sample: Sample, ideas: dict[str, Idea]) -> dict[str, np.ndarray]:
    found = {}
    for key, idea in ideas.items():
        if part := idea.part:
            found[key] = project(images, [part.weights])[0] > part.cut
            found[key][sample.positions] = part.members
    return found


def _concept(key: str, idea: Idea, examples: list[list[int]]) -> Concept:
    separation, stability = (None if value is None else round(value, 4) for value in (idea.separation, idea.stability))
    coverage = [round(share, 4) for share in idea.coverage]
    return Concept(key, idea.label, idea.kind, coverage, examples, separation, stability, idea.tokens)


def _check(
    key: str, text: str, scores: list[Array], examples: list[list[int]], units: list[Indices] | None, seed: int
) -> Check:
    separations = [evidence.separation(*evidence.own_and_others(scores, own)) for own in range(len(scores))]
    p_value = evidence.permutation_p_value([values[:, None] for values in scores], np.random.default_rng(seed), units)
    return Check(key, text, int(np.argmax(separations)), round(max(separations), 4), p_value, examples)


def _duplicate_notes(sets: Sequence[EmbeddedSet], samples: Sequence[Sample]) -> Iterator[str]:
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
    for images, own, sample in zip(sets, hashes, samples, strict=True):
        if copies := len(images.pictures) - len(own):
            yield f"{images.name} holds exact copies ({copies} in all); the evidence counts each image once."
        if sample.near_copies:
            yield f"{images.name} holds near copies; the evidence leaves out {sample.near_copies} of them."
