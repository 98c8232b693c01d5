"""Stage 1 as the DISCOD paper has it: hard prompts optimised with PEZ (Wen et al., 2023)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.nn import functional

from discod.arrays import Array
from discod.encoders.protocol import TokenEncoder
from discod.errors import DiscodError
from discod.progress import Progress, silent
from discod.settings import PezSettings

_WEIGHT_DECAY = 0.1  # as in PEZ


@dataclass(frozen=True)
class PezResult:
    ranked: list[list[tuple[int, ...]]]  # for the shared concept, then each set's: runs of token ids, best first
    steps_done: int


def fit_loss(texts: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    """The sum over sets of 1 - cos(I(set), T([shared; distinct])). Both are [sets, width]."""
    return (1 - (texts * images).sum(-1)).sum()


def information_loss(distinct: torch.Tensor, unit_table: torch.Tensor) -> torch.Tensor:
    """The sum over sets of CE(softmax(cos(E, token)), uniform), averaged over a concept's tokens."""
    cosines = functional.normalize(distinct, dim=-1) @ unit_table.T  # [sets, tokens, table rows]
    return -cosines.log_softmax(-1).mean((1, 2)).sum()


def nearest_tokens(vectors: torch.Tensor, unit_table: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
    return (vectors @ unit_table.T).masked_fill(~allowed, -torch.inf).argmax(-1)


def pez(
    sets: Sequence[Array], encoder: TokenEncoder, settings: PezSettings, seed: int, progress: Progress = silent
) -> PezResult:
    """Optimise the concepts' tokens. Ctrl-C ends the loop and keeps the best steps so far."""
    table = encoder.token_table
    unit_table = functional.normalize(table, dim=-1)
    allowed = torch.ones(len(table), dtype=torch.bool, device=table.device)
    allowed[encoder.special_ids] = False
    templates = [_parse(template, encoder, settings.tokens) for template in settings.templates]
    images = [torch.tensor(embeddings, device=table.device) for embeddings in sets]
    means = torch.stack([embeddings.mean(0) for embeddings in images])

    generator = torch.Generator().manual_seed(seed)

    def draw(limit: int, *shape: int) -> torch.Tensor:
        return torch.randint(limit, shape, generator=generator)

    start = allowed.nonzero()[:, 0][draw(int(allowed.sum()), 1 + len(sets), settings.tokens)]
    continuous = table[start].clone().requires_grad_()  # [concepts, tokens, token width]
    optimiser = torch.optim.AdamW([continuous], lr=settings.learning_rate, weight_decay=_WEIGHT_DECAY)

    history: list[tuple[float, list[list[int]]]] = []
    try:
        for step in range(settings.steps):
            ids = nearest_tokens(continuous.detach(), unit_table, allowed)
            snapped = table[ids].requires_grad_()
            template = templates[draw(len(templates))]
            texts = encoder.embed_token_vectors([_fill(template, snapped[0], distinct) for distinct in snapped[1:]])
            penalty = settings.regulariser * information_loss(snapped[1:], unit_table) if settings.regulariser else 0
            sampled = torch.stack([embeddings[draw(len(embeddings))] for embeddings in images])
            (continuous.grad,) = torch.autograd.grad(fit_loss(texts, sampled) + penalty, snapped)
            optimiser.step()
            # Steps are scored on the whole sets, or the best would be the one that drew the easiest images.
            history.append(((fit_loss(texts, means) + penalty).item(), ids.tolist()))
            progress("PEZ", step + 1, settings.steps)
    except KeyboardInterrupt:
        if not history:
            raise
    history.sort()
    return PezResult([_unlike([ids[concept] for _, ids in history]) for concept in range(len(start))], len(history))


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


def _unlike(runs: list[list[int]], limit: int = 5) -> list[tuple[int, ...]]:
    """The first runs that have no token in common."""
    kept: list[tuple[int, ...]] = []
    for run in runs:
        if len(kept) < limit and not any(set(run) & set(other) for other in kept):
            kept.append(tuple(run))
    return kept
