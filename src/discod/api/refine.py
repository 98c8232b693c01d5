"""`refine`: stage 2, from a run's words to embeddings that a diffusion model draws with."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from discod.diffusion.prompts import fill, ranked_concepts, usual_prompts
from discod.errors import DiscodError
from discod.inputs.decode import decode
from discod.progress import Progress, counting, silent
from discod.records.comparison import Concept, ImageRecord, set_letter
from discod.records.diffusion import Embedding, Refinement
from discod.settings import PRESETS, RefineSettings, check_seed
from discod.store.workspace import Location, Run, Workspace

if TYPE_CHECKING:
    from discod.diffusion.stage2 import Learner

log = logging.getLogger("discod")

MAX_IMAGES = 200  # of each set; a run of the default length draws about as many


def refine(
    run: Location,
    *,
    diffusion: Location | None = None,
    base: Location | None = None,
    preset: str = "default",
    settings: RefineSettings | None = None,
    seed: int = 0,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress | None = None,
) -> Refinement:
    """Learn an embedding for each of a run's first concepts. An interrupted call resumes when it is repeated.

    Args:
        run: The folder of a saved comparison.
        diffusion: Stable Diffusion 1.x, 2.x or XL: a hub name, a folder or a .safetensors checkpoint.
        base: For a checkpoint, the model that it was made from.
        preset: "default", or "paper" for the paper's model and settings.
        settings: Used in place of the preset's.
        overwrite: Replace this model's refinement, if it has one with other settings.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    check_seed(seed)
    if preset not in PRESETS:
        raise DiscodError(f"Unknown preset {preset!r}: use {' or '.join(PRESETS)}.")
    preset_model, preset_settings = PRESETS[preset]
    settings, seed = settings or preset_settings, int(seed)
    opened = Run(run)
    generator = np.random.default_rng(seed)
    images = {
        set_letter(position): [found.images[row] for row in generator.permutation(len(found.images))[:MAX_IMAGES]]
        for position, found in enumerate(opened.comparison.sets)
    }
    opened.require_images([image for own in images.values() for image in own])
    if not opened.comparison.shared_is_notable:
        log.warning("The sets share nothing notable; refining the nearest word, %r.", opened.concepts["shared"].label)

    with opened.working_with(diffusion or preset_model, base, device, precision) as space:
        refinement = space.record.refinement
        if refinement and not overwrite and (refinement.settings, refinement.seed) != (settings, seed):
            raise DiscodError(f"{space.folder} holds a refinement with other settings: overwrite it (--overwrite).")
        if refinement is None or overwrite:
            refinement = _learn(space, images, settings, seed, overwrite, progress or silent)
        else:
            space.save()
    files = [replace(own, file=str(space.folder / own.file)) for own in refinement.embeddings]
    return replace(refinement, embeddings=files)


def _learn(
    space: Workspace,
    images: dict[str, list[ImageRecord]],
    settings: RefineSettings,
    seed: int,
    overwrite: bool,
    progress: Progress,
) -> Refinement:
    import torch

    from discod.diffusion.checkpoints import Checkpoint
    from discod.diffusion.model import BACKWARD_COST
    from discod.diffusion.stage2 import Learner, best_words, refinement_terms, synthesise

    model, words = space.model, space.words()
    for prompt in usual_prompts(list(words)):
        model.text.spans(fill(prompt, words))
    checkpoint = Checkpoint(space.folder, asdict(settings) | {"seed": seed})
    saved = checkpoint.read(overwrite)
    to_draw = [name for name in words if f"synthetic/{name}" not in saved]
    to_learn = (settings.steps - len(saved.get("losses", ()))) * settings.batch * (len(words) + len(images))
    model.warn_if_slow(len(to_draw) * settings.synthetic_images * model.steps * 2 + to_learn * BACKWARD_COST)

    real = {
        name: model.to_latents(model.square(decode(Path(str(image.path)), model.side)) for image in own)
        for name, own in images.items()
    }
    ranked = {name: own[: settings.candidates] for name, own in ranked_concepts(space.run.comparison).items()}
    if "ranks" not in saved:
        candidates = {name: [model.text.concept_vectors(concept) for concept in own] for name, own in ranked.items()}
        saved["ranks"] = torch.tensor(list(best_words(model, candidates, real, seed).values()))
    starts = {name: own[rank] for (name, own), rank in zip(ranked.items(), saved["ranks"].tolist(), strict=True)}
    for name, concept in starts.items():
        if concept is not (first := ranked[name][0]):
            log.warning("This model makes little of %r, so {%s} starts from %r.", first.label, name, concept.label)
            words[name] = model.text.concept_vectors(concept)
    for name in to_draw:
        count = settings.synthetic_images
        report = counting(progress, f"Drawing {{{name}}}", count)
        saved[f"synthetic/{name}"] = synthesise(model, words, name, count, seed, report)
        checkpoint.write(saved)
    synthetic = {name: saved[f"synthetic/{name}"].to(model.device) for name in words}
    learner = Learner(model, words, refinement_terms(real, synthetic, settings), settings, seed)
    checkpoint.train(learner, settings.steps, saved, counting(progress, "Refining", settings.steps))
    refinement = _export(space, learner, starts)
    checkpoint.remove()
    return refinement


def _export(space: Workspace, learner: "Learner", starts: dict[str, Concept]) -> Refinement:
    from discod.diffusion.embedding_files import file_stem, token_of, write_embedding

    embeddings = []
    for name, vectors in learner.concepts.items():
        label = starts[name].label
        file = f"embeddings/{file_stem(label, name)}.safetensors"
        write_embedding(space.folder / file, vectors, space.model)
        embeddings.append(Embedding(name, label, token_of(Path(file)), file))
    record = space.record
    record.refinement = Refinement(embeddings, learner.settings, learner.seed, [round(x, 5) for x in learner.losses])
    # Pictures of the embeddings that these replace leave the report; their files stay.
    record.drawings = [drawing for drawing in record.drawings if not drawing.refined]
    record.attention = [entry for entry in record.attention if not entry.refined]
    record.edits = [edit for edit in record.edits if not edit.refined]
    space.save()
    return record.refinement
