"""A training loop with Muon (Jordan et al., 2024), which needs far fewer steps than AdamW on small networks."""

import time
from collections.abc import Callable, Iterator

import torch


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Newton-Schulz steps in float32. torch's own Muon takes no convolutions, and its bfloat16 is slow with AVX2."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def train(
    model: torch.nn.Module, loss_at: Callable[[float], torch.Tensor], steps: int, rate: float, done: int = 0
) -> Iterator[int]:
    """Minimise `loss_at(share of the steps done)`. Yields the step now and then, for the caller to save."""
    matrices = {p: torch.zeros_like(p) for p in model.parameters() if p.ndim > 1 and min(p.shape[:2]) >= 16}
    adam = torch.optim.AdamW([p for p in model.parameters() if p not in matrices], betas=(0.9, 0.98), fused=True)
    start, losses = time.monotonic(), []
    for step in range(done + 1, steps + 1):
        now = rate * min((step - done) / 40, 1, (steps + 1 - step) / (0.6 * steps))
        model.zero_grad()
        loss = loss_at(step / steps)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        adam.param_groups[0]["lr"] = now
        adam.step()
        with torch.no_grad():
            for weight, momentum in matrices.items():
                update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.08), 0.92).flatten(1)
                # Scaled to the size of an Adam step, so that one rate serves both.
                scale = 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - 0.03 * now).sub_(orthogonalised(update).reshape(weight.shape), alpha=now * scale)
        losses.append(loss.item())
        if step % 100 == 0 or step == steps:
            print(f"step {step} of {steps}: loss {sum(losses) / len(losses):.4f}, {time.monotonic() - start:.0f} s")
            losses.clear()
            yield step
