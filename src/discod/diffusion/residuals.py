"""Training a residual on each concept's token vectors through a frozen diffusion model: all at once, or in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from discod.diffusion.denoising_loss import LossTerm, Predictor, log_losses, noisy_batches, predict_jointly
from discod.diffusion.model import DiffusionModel
from discod.diffusion.prompts import SHARED
from discod.diffusion.text import Vectors
from discod.diffusion.training import Trainer
from discod.settings import RefineSettings

HELD_OUT_DRAWS = 48  # of noise, for each set
_HELD_OUT = 5  # one image in so many; a smaller set is judged on new noise alone
_MIN_Z = 2.5  # standard errors by which a gain must exceed zero
_MIN_BALANCE = 0.25  # the shared concept's gain on any set, as a share of its largest


class JointTrainer(Trainer):
    """Minimises the sum of the terms over all the residuals, as the paper and textual inversion do."""

    parameter_prefix = "residual"

    def __init__(
        self,
        model: DiffusionModel,
        start: Vectors,
        terms: Sequence[LossTerm],
        settings: RefineSettings,
        seed: int,
        predictor: Predictor = predict_jointly,
    ) -> None:
        self.model, self.start, self.terms, self.settings, self.predictor = model, start, terms, settings, predictor
        self.residuals = {name: torch.zeros_like(vectors, requires_grad=True) for name, vectors in start.items()}
        self.gains: dict[str, float] = {}  # none are measured here
        super().__init__(self.residuals, torch.optim.Adam(self.residuals.values()), settings, seed, model.loss_scale)

    @property
    def concepts(self) -> Vectors:
        return {name: self.start[name] + residual for name, residual in self.residuals.items()}

    def result(self) -> Vectors:
        return {name: vectors.detach() for name, vectors in self.concepts.items()}

    def backward(self, generator: np.random.Generator, scale: float) -> float:
        total = 0.0
        for batch in noisy_batches(self.model, self._terms(), self.settings.batch, generator):
            errors = batch.errors(self.predictor(self.model, self.concepts, batch))
            (self._objective(errors) @ batch.weights * scale / self.settings.batch).backward()
            total += float(errors.detach() @ batch.weights) / self.settings.batch
        return total

    def _terms(self) -> Sequence[LossTerm]:
        return self.terms

    def _objective(self, errors: torch.Tensor) -> torch.Tensor:
        return errors


class AdaptiveTrainer(JointTrainer):
    """Trains the shared concept and then the distinct ones, and keeps each residual only if held-out images gain.

    Trained at once, the concepts would divide what one of them lacks. Alone, the shared concept helps every set only
    if it is the one that lacks a word. `gains` has the share by which each kept residual lowers the held-out loss.
    """

    def __init__(
        self, model: DiffusionModel, start: Vectors, terms: Sequence[LossTerm], settings: RefineSettings, seed: int
    ) -> None:
        held = [len(term.latents) // _HELD_OUT if len(term.names) > 1 else 0 for term in terms]
        trained = [replace(term, latents=term.latents[count:]) for term, count in zip(terms, held, strict=True)]
        self.held_out = [
            replace(term, latents=term.latents[: count or None])
            for term, count in zip(terms, held, strict=True)
            if len(term.names) > 1
        ]
        super().__init__(model, start, trained, settings, seed)
        self.gains = dict.fromkeys(start, 0.0)

    @property
    def phase(self) -> range:
        turn = self.settings.steps // 3
        return range(turn) if len(self.losses) < turn else range(turn, self.settings.steps)

    @property
    def _in_turn(self) -> list[str]:
        return [name for name in self.start if (name == SHARED) == (self.phase.stop < self.settings.steps)]

    def backward(self, generator: np.random.Generator, scale: float) -> float:
        for name, residual in self.residuals.items():
            residual.requires_grad_(name in self._in_turn)
        return super().backward(generator, scale)

    def update(self) -> None:
        super().update()
        if len(self.losses) + 1 == self.phase.stop:
            self._keep_what_pays()

    def state(self) -> dict[str, torch.Tensor]:
        return super().state() | {"gains": torch.tensor(list(self.gains.values()), dtype=torch.float64)}

    def restore(self, tensors: Mapping[str, torch.Tensor]) -> None:
        super().restore(tensors)
        self.gains = dict(zip(self.gains, tensors["gains"].tolist(), strict=True))

    def _terms(self) -> Sequence[LossTerm]:
        """The order of the concepts alternates, so that each also works at the start of a prompt."""
        terms = [term for term in self.terms if set(term.names) & set(self._in_turn)]
        return [replace(term, names=term.names[::-1]) for term in terms] if len(self.losses) % 2 else terms

    def _objective(self, errors: torch.Tensor) -> torch.Tensor:
        """Fine detail, such as a texture, shows at noise levels whose loss is small."""
        return errors.log()

    def _keep_what_pays(self) -> None:
        generator, after = np.random.default_rng([self.seed, 0, 2]), self.result()
        before = {**after, **{name: self.start[name] for name in self._in_turn}}
        batches = noisy_batches(self.model, self.held_out, HELD_OUT_DRAWS, generator)
        gains = log_losses(self.model, before, batches) - log_losses(self.model, after, batches)
        by_set = gains.view(len(self.held_out), -1)  # [sets, draws]
        for name in self._in_turn:
            own = by_set[[name in term.names for term in self.held_out]]
            means, standard_errors = own.mean(1), own.std(1) / HELD_OUT_DRAWS**0.5
            if (means > _MIN_Z * standard_errors).all() and means.min() >= _MIN_BALANCE * means.max():
                self.gains[name] = float(1 - (-means.mean()).exp())
            else:
                self.residuals[name].data.zero_()
