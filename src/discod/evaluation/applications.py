"""Benchmarks of editing and personalising, in the small model's world of shapes."""

import random
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from discod.api.compare import compare
from discod.api.subject import open_subject
from discod.captions.wording import Captions
from discod.diffusion.edits import describe_change, edited_pictures
from discod.diffusion.inversion import invert, tune_null_text
from discod.diffusion.model import DiffusionModel
from discod.diffusion.prompt_to_prompt import draw_edit
from discod.diffusion.prompts import fill, photo_of
from discod.diffusion.sampling import sample
from discod.diffusion.stage2 import run_stage2
from discod.diffusion.text import Vectors
from discod.evaluation.checker import Reading, read_picture
from discod.evaluation.scenes import BACKGROUNDS, COLOURS, OUTLINES, random_scene
from discod.progress import Progress, counted
from discod.results.comparison.record import ranked_concepts
from discod.results.comparison.result import Comparison
from discod.settings import PAPER_EDIT, EditSettings, EncoderOptions, LoraSettings, PezSettings, RefineSettings

MIN_OVERLAP = 0.8  # of the shape before and after an edit, as intersection over union
EDITS_PER_CONCEPT = 6
SUBJECT_COLOURS = {"teal": (15, 135, 135), "orange": (245, 130, 25), "pink": (245, 115, 175)}
_SUBJECT = "sks shape"
SUBJECT_PHOTOS, PICTURES_PER_BACKGROUND = 6, 10
MAX_COLOUR_ERROR, MAX_BACKGROUND_ERROR = 50, 30  # RGB distances; the backgrounds are 65 or more apart
# The paper's rate and batch suit a UNet over a thousand times as large. This one forgets its other
# backgrounds if its self-attention is adapted, with or without captions.
SMALL_MODEL_LORA = LoraSettings(steps=400, learning_rate=2e-3, batch=4, text_layers_only=True, decay=True)

Captioner = Callable[[Path, int], Captions]  # from a folder of photos and a seed


def is_edited(before: Reading, after: Reading, colour: str) -> bool:
    overlap = (before.mask & after.mask).sum() / max(1, (before.mask | after.mask).sum())
    return bool(after.colour == colour and after.shape and after.shape == before.shape and overlap >= MIN_OVERLAP)


def psnr(picture: Image.Image, original: Image.Image) -> float:
    return float(10 * np.log10(255**2 / np.mean((np.asarray(picture, float) - np.asarray(original, float)) ** 2)))


def bench_edit(
    model: DiffusionModel, compare: Callable[..., Comparison], count: int, seed: int, progress: Progress
) -> dict[str, Any]:
    """Find and refine a colour, then put it on pictures of other colours: drawn ones, and photos through inversion."""
    generator, settings = random.Random(seed), EditSettings()
    outcomes: dict[str, list[tuple[bool, bool]]] = {}
    qualities = []
    for number in range(count):
        if number % EDITS_PER_CONCEPT == 0:
            colour = list(COLOURS)[number // EDITS_PER_CONCEPT % len(COLOURS)]
            concepts = _refined_colour(model, compare, colour, generator)
        shape, old = list(OUTLINES)[number % len(OUTLINES)], generator.choice(sorted(set(COLOURS) - {colour}))
        prompts, picture_seed = (f"a {old} {shape}", f"a {{shared}} {shape}"), generator.getrandbits(31)
        change = describe_change(model, concepts, prompts, settings)
        local = describe_change(model, concepts, prompts, settings, only=[shape])
        usual = describe_change(model, concepts, prompts, replace(settings, self_attention=PAPER_EDIT.self_attention))
        source, edited = edited_pictures(model, picture_seed, change, [1], settings)
        photo = random_scene(shape, COLOURS[old], generator).picture(model.side)
        results = {
            "discod": [source, edited],
            "discod_usual_self_attention": edited_pictures(model, picture_seed, usual, [1], settings),
            "redraw": [source, *model.to_pictures(sample(model, [fill(prompts[1], concepts)], [picture_seed]))],
            "discod_local": edited_pictures(model, picture_seed, local, [1], settings),
            "discod_photo": edited_pictures(model, photo, change, [1], settings),
            "discod_photo_local": edited_pictures(model, photo, local, [1], settings),
        }
        for name, pictures in results.items():
            before, after = map(read_picture, pictures)
            is_kept = np.linalg.norm(np.subtract(after.background, before.background)) < MAX_BACKGROUND_ERROR
            outcomes.setdefault(name, []).append((is_edited(before, after, colour), bool(is_kept)))
        if number % 3 == 0:
            qualities.append(inversion_quality(model, photo, prompts[0]))
        progress("Edits", number + 1, count)
    inversion = {name: float(np.mean([quality[name] for quality in qualities])) for name in qualities[0]}
    methods = {
        name: dict(zip(("success", "background"), np.mean(results, 0).tolist(), strict=True))
        | {"edits": [edited for edited, _ in results]}
        for name, results in outcomes.items()
    }
    loss = inversion["vae"] - inversion["discod"]
    return {"edits": count, "methods": methods, "psnr": inversion, "inversion_loss_db": loss}


def _refined_colour(
    model: DiffusionModel, compare: Callable[..., Comparison], colour: str, generator: random.Random
) -> Vectors:
    shapes, settings, seed = generator.sample(list(OUTLINES), 2), RefineSettings(), generator.getrandbits(31)
    sets = [
        [random_scene(shape, COLOURS[colour], generator).picture(model.side) for _ in range(10)] for shape in shapes
    ]
    ranked = ranked_concepts(compare(*sets))
    return run_stage2(model, ranked, dict(zip("ab", sets, strict=True)), settings, seed).vectors


def inversion_quality(model: DiffusionModel, photo: Image.Image, prompt: str) -> dict[str, float]:
    """The PSNR of an edit that changes nothing, as the parts of the inversion are taken away one after another.

    `discod` adds its error back at each step, so it equals `vae` by construction. `null_text_alone` lacks that
    correction, `ddim` also lacks null-text inversion, and `unguided` also lacks guidance.
    """
    settings, latents = EditSettings(), model.to_latents([photo])
    change, found = describe_change(model, {}, (prompt, prompt), settings), {"vae": latents}
    inverted = invert(model, latents, change.condition[[0]], model.steps)
    for name in ("discod", "null_text_alone", "ddim", "unguided"):
        trajectory = replace(inverted, empties=list(inverted.empties), corrects=name == "discod")
        if name in ("discod", "null_text_alone"):
            tune_null_text(trajectory, change.condition[[0]], model.guidance, model.null_text_steps)
        found[name] = draw_edit(model, trajectory, change, 1, 1 if name == "unguided" else model.guidance)[0][1:]
    return {name: psnr(model.to_pictures(result)[0], photo) for name, result in found.items()}


def papers_captioner(encoder: EncoderOptions, pez: PezSettings) -> Captioner:
    def captions(folder: Path, seed: int) -> Captions:
        by_pez = partial(compare, method="pez", pez=pez, encoder=encoder.name, device=encoder.device, seed=seed)
        return open_subject(folder).papers_captions(_SUBJECT, encoder, by_pez)

    return captions


def bench_personalize(
    model: DiffusionModel,
    personalize: Callable[..., Any],
    by_pez: Captioner | None,
    seeds: range,
    progress: Progress,
) -> dict[str, Any]:
    methods = ["discod", "plain", "untrained", *(["paper"] if by_pez else [])]
    found = {
        method: [personalized(model, personalize, by_pez, method, seed) for seed in counted(seeds, method, progress)]
        for method in methods
    }
    captions = [caption for subject in found["discod"] for caption in subject["captions"]]
    return {"methods": {method: _shares(subjects) for method, subjects in found.items()}, "captions": captions}


def personalized(
    model: DiffusionModel,
    personalize: Callable[..., Any],
    by_pez: Captioner | None,
    method: str,
    seed: int,
) -> dict[str, Any]:
    """Each seed has a different subject: a shape in a colour that no caption names, on one background.

    The paper's recipe sees two photos. `paper_true_words` gives it the background as the shared concept, and nothing
    as the distinct ones.
    """
    generator, rgb = random.Random(seed), list(SUBJECT_COLOURS.values())[seed % len(SUBJECT_COLOURS)]
    shape, seen = generator.choice(list(OUTLINES)), list(BACKGROUNDS)[seed % len(BACKGROUNDS)]
    is_papers, captions = method.startswith("paper"), []
    with tempfile.TemporaryDirectory() as temporary:
        (source := Path(temporary) / "photos").mkdir()
        files = [source / f"{n}.png" for n in range(2 if is_papers or method == "plain_two_photos" else SUBJECT_PHOTOS)]
        for file in files:
            random_scene(shape, rgb, generator, BACKGROUNDS[seen]).picture(model.side).save(file)
        options: dict[str, Any] = {
            "plain": method.startswith("plain"),
            "seed": seed,
            "output": Path(temporary) / "lora",
        }
        if method == "paper" and by_pez:
            for file, caption in by_pez(source, seed).items():
                file.with_suffix(".txt").write_text(caption)
        elif is_papers:
            for file in files:
                file.with_suffix(".txt").write_text(f"{photo_of()} {seen} background {_SUBJECT}")
        if method != "untrained":
            result = personalize(source, subject=_SUBJECT, **options)
            captions = sorted(set(result.captions.values()))
            model.pipeline.load_lora_into_unet(load_file(result.files[0]), None, model.unet)
    try:
        right = np.concatenate([_score_pictures(model, shape, rgb, name, seed) for name in BACKGROUNDS if name != seen])
    finally:
        model.pipeline.unload_lora_weights()
    subject, background = right.mean(0).tolist()
    return {"success": float(right.all(1).mean()), "subject": subject, "background": background, "captions": captions}


@torch.no_grad()
def _score_pictures(model: DiffusionModel, shape: str, rgb: tuple[int, ...], background: str, seed: int) -> np.ndarray:
    """[pictures, 2]: whether the subject is right, and whether the background is."""
    seeds = np.random.default_rng([seed, *background.encode()]).integers(2**31, size=PICTURES_PER_BACKGROUND).tolist()
    pictures = model.to_pictures(sample(model, [[f"a photo of {_SUBJECT}, {background} background"]], seeds))
    return np.array(
        [
            (
                reading.shape == shape and np.linalg.norm(np.subtract(reading.rgb or 0, rgb)) < MAX_COLOUR_ERROR,
                np.linalg.norm(np.subtract(reading.background, BACKGROUNDS[background])) < MAX_BACKGROUND_ERROR,
            )
            for reading in map(read_picture, pictures)
        ]
    )


def _shares(subjects: list[dict[str, Any]]) -> dict[str, Any]:
    means = {key: float(np.mean([found[key] for found in subjects])) for key in ("success", "subject", "background")}
    return means | {"seeds": [found["success"] for found in subjects]}
