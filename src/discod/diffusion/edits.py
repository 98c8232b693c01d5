"""From two prompts and a photo or a seed to edited pictures."""

from collections.abc import Mapping, Sequence

import torch
from PIL import Image

from discod.diffusion.alignment import read_words, token_map
from discod.diffusion.inversion import FIXED_POINT_ROUNDS, InvertedTrajectory, SeededTrajectory, invert, tune_null_text
from discod.diffusion.model import BACKWARD_COST, DiffusionModel
from discod.diffusion.prompt_to_prompt import PromptChange, draw_edit
from discod.diffusion.text import Vectors
from discod.progress import Progress, counting, silent
from discod.settings import EditSettings


def describe_change(
    model: DiffusionModel,
    concepts: Vectors,
    prompts: tuple[str, str],
    settings: EditSettings,
    weights: Mapping[str, float] | None = None,
    only: Sequence[str] = (),
) -> PromptChange:
    source, target = (read_words(prompt, concepts, model.text) for prompt in prompts)
    factors = torch.ones(model.text.length, device=model.device)
    for phrase, weight in (weights or {}).items():
        factors[target.positions(phrase, concepts)] = weight
    local = [[token for phrase in only for token in words.positions(phrase, concepts)] for words in (source, target)]
    with torch.no_grad():
        condition = model.text.encode([source.parts, target.parts])
    shares = token_map(source, target, model.text.length).to(model.device)
    self_share = model.self_attention if settings.self_attention is None else settings.self_attention
    return PromptChange(condition, shares, factors, local if only else [], settings.cross_attention, self_share)


def edited_pictures(
    model: DiffusionModel,
    start: Image.Image | int,
    change: PromptChange,
    strengths: Sequence[float],
    settings: EditSettings,
    progress: Progress = silent,
) -> list[Image.Image]:
    """The photo, or the picture of the seed, followed by its edit at each strength."""
    steps, guidance = settings.steps or model.steps, settings.guidance or model.guidance
    null_steps = model.null_text_steps if settings.null_text_steps is None else settings.null_text_steps
    tuning = 0 if isinstance(start, int) else 3 + FIXED_POINT_ROUNDS + null_steps * BACKWARD_COST
    model.warn_if_slow(steps * (tuning + 4 * len(strengths)))
    trajectory: SeededTrajectory | InvertedTrajectory
    if not isinstance(start, int):
        latents = model.to_latents([start.resize(model.size_for(start), Image.Resampling.LANCZOS)])
        report = counting(progress, "Inverting the photo", steps)
        trajectory = invert(model, latents, change.condition[[0]], steps)
        if null_steps:
            tune_null_text(trajectory, change.condition[[0]], guidance, null_steps, report)
        report(steps)
    pictures, report = [], counting(progress, "Editing", len(strengths))
    for done, strength in enumerate(strengths, 1):
        if isinstance(start, int):
            trajectory = SeededTrajectory(model, start, steps)
        latents, mask = draw_edit(model, trajectory, change, strength, guidance)
        before = model.to_pictures(latents[:1])[0] if isinstance(start, int) else start
        after = model.to_pictures(latents[1:])[0].resize(before.size, Image.Resampling.LANCZOS)
        if mask is not None:  # outside the mask the photo keeps its pixels, which the autoencoder would blur
            cover = Image.fromarray((mask * 255).byte().cpu().numpy()).resize(before.size, Image.Resampling.BICUBIC)
            after = Image.composite(after, before, cover)
        pictures.append(after)
        report(done)
    return [before, *pictures]
