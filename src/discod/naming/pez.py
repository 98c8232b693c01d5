"""Stage 1 as the DISCOD paper has it: hard prompts optimised with PEZ (Wen et al., 2023)."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from discod.arrays import Array, Indices
from discod.encoders.protocol import TokenEncoder
from discod.errors import DiscodError
from discod.progress import Progress, silent
from discod.settings import PezSettings

_WEIGHT_DECAY = 0.1  # as in PEZ
_BATCH = 16  # prompts


Tokens = tuple[int, ...]
_Prompt = tuple[int, Tokens, Tokens, int]  # the template's number, the shared and the distinct concept, and the set


@dataclass(frozen=True)
class PezResult:
    ranked: list[list[Tokens]]  # for the shared concept, then each set's: runs of token ids, best first
    steps_done: int
    was_stopped: bool = False  # by Ctrl-C


def fit_loss(texts: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    """1 - cos(I(set), T([shared; distinct])) for each row. Both are [prompts, width]."""
    return 1 - (texts * images).sum(-1)


def information_loss(distinct: torch.Tensor, unit_table: torch.Tensor, temperature: float = 1) -> torch.Tensor:
    """CE(softmax(cos(E, token) / temperature), uniform) for each concept, averaged over its tokens."""
    cosines = functional.normalize(distinct, dim=-1) @ unit_table.T  # [concepts, tokens, table rows]
    return -(cosines / temperature).log_softmax(-1).mean((1, 2))


class _Objective:
    """The loss of prompts on their whole sets, and its gradient at their tokens.

    The loss is linear in the image, so a set's mean gives the expectation of the paper's gradient on one image. That
    depends on the tokens alone, and most steps change none, so it is computed once for each prompt.
    """

    def __init__(self, sets: Sequence[Array], encoder: TokenEncoder, settings: PezSettings) -> None:
        self.encoder, self.settings = encoder, settings
        self.unit_table = functional.normalize(encoder.token_table, dim=-1)
        self.templates = [_parse(template, encoder, settings.tokens) for template in settings.templates]
        self.means = torch.tensor(np.stack([images.mean(0) for images in sets]), device=self.unit_table.device)
        self.known: dict[_Prompt, tuple[float, torch.Tensor]] = {}  # a gradient is [2 concepts, tokens, width]

    def __call__(self, prompts: list[_Prompt]) -> list[tuple[float, torch.Tensor]]:
        new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in self.known]
        for batch in (new[start : start + _BATCH] for start in range(0, len(new), _BATCH)):
            self.known.update(zip(batch, self._computed(batch), strict=True))
        return [self.known[prompt] for prompt in prompts]

    def _computed(self, prompts: list[_Prompt]) -> Iterator[tuple[float, torch.Tensor]]:
        settings, sets = self.settings, [number for *_, number in prompts]
        snapped = self.encoder.token_table[torch.tensor([prompt[1:3] for prompt in prompts])].requires_grad_()
        filled = [_fill(self.templates[prompt[0]], *pair) for prompt, pair in zip(prompts, snapped, strict=True)]
        losses = fit_loss(self.encoder.embed_token_vectors(filled), self.means[sets])
        if settings.regulariser:
            losses = losses + settings.regulariser * information_loss(
                snapped[:, 1], self.unit_table, settings.temperature
            )
        return zip(losses.tolist(), torch.autograd.grad(losses.sum(), snapped)[0], strict=True)


def pez(
    sets: Sequence[Array],
    encoder: TokenEncoder,
    settings: PezSettings,
    seed: int,
    progress: Progress = silent,
    start: Indices | None = None,
    among: Indices | None = None,
) -> PezResult:
    """Optimise the concepts' tokens, `among` some or all. Ctrl-C ends the loop and keeps the best steps so far.

    The restarts run side by side. `start` is [restarts, concepts, tokens]; without it the tokens start at random.
    """
    generator, table = np.random.default_rng(seed), encoder.token_table
    objective = _Objective(sets, encoder, settings)
    allowed = np.setdiff1d(np.arange(len(table)), encoder.special_ids) if among is None else among
    start = generator.choice(allowed, (settings.restarts, 1 + len(sets), settings.tokens)) if start is None else start
    continuous, choices = table[start].clone().requires_grad_(), objective.unit_table[allowed]
    optimiser = torch.optim.AdamW([continuous], lr=settings.learning_rate, weight_decay=_WEIGHT_DECAY)

    losses: dict[tuple[int, tuple[Tokens, ...]], float] = {}  # by template and concepts
    done, improved, least, was_stopped = 0, 0, math.inf, False
    try:
        while done < min(settings.steps, improved + settings.patience):
            nearest = allowed[(continuous.detach() @ choices.T).argmax(-1).cpu().numpy()]
            runs, template = (
                [tuple(map(tuple, run)) for run in nearest.tolist()],
                int(generator.integers(len(settings.templates))),
            )
            found = objective([(template, run[0], distinct, n) for run in runs for n, distinct in enumerate(run[1:])])
            gradients = torch.stack([gradient for _, gradient in found]).unflatten(0, (len(runs), len(sets)))
            continuous.grad = torch.cat([gradients[:, :, 0].sum(1, keepdim=True), gradients[:, :, 1]], 1)
            optimiser.step()
            totals = np.reshape([loss for loss, _ in found], (len(runs), len(sets))).sum(1)
            losses.update(zip([(template, run) for run in runs], totals, strict=True))
            done += 1
            if totals.min() < least:
                improved, least = done, totals.min()
            progress("PEZ", done, settings.steps)
    except KeyboardInterrupt:
        if not losses:
            raise
        was_stopped = True
    best = [run for _, run in sorted(losses, key=losses.__getitem__)]
    return PezResult([_unlike([run[concept] for run in best]) for concept in range(1 + len(sets))], done, was_stopped)


def _parse(template: str, encoder: TokenEncoder, tokens: int) -> list[str | torch.Tensor]:
    """A template as its placeholders and the token vectors of the text between them."""
    pieces = [piece.strip() for piece in re.split(r"(\{shared\}|\{distinct\})", template) if piece.strip()]
    parts = [
        piece if piece in ("{shared}", "{distinct}") else encoder.token_table[encoder.tokenize(piece)]
        for piece in pieces
    ]
    length = sum(tokens if isinstance(part, str) else len(part) for part in parts)
    if length > encoder.max_tokens:
        raise DiscodError(f"{template!r} comes to {length} tokens; the model reads at most {encoder.max_tokens}.")
    return parts


def _fill(template: list[str | torch.Tensor], shared: torch.Tensor, distinct: torch.Tensor) -> torch.Tensor:
    concept = {"{shared}": shared, "{distinct}": distinct}
    return torch.cat([concept[part] if isinstance(part, str) else part for part in template])


def _unlike(runs: list[Tokens], limit: int = 5) -> list[Tokens]:
    """The first runs that have no token in common."""
    kept: list[Tokens] = []
    for run in runs:
        if len(kept) < limit and not any(set(run) & set(other) for other in kept):
            kept.append(run)
    return kept
