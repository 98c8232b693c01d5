"""What stage 2 and LoRA training share: the optimiser's step, and its state as named tensors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import torch

from discod.errors import DiscodError
from discod.settings import LoraSettings, RefineSettings


class Trainer(ABC):
    """A step's randomness depends only on the seed and the step's number, so a resumed job gives the same result."""

    parameter_prefix: str  # starts a parameter's name in a checkpoint, so it is part of that format

    def __init__(
        self,
        parameters: Mapping[str, torch.Tensor],
        optimiser: torch.optim.Optimizer,
        schedule: RefineSettings | LoraSettings,
        seed: int,
        loss_scale: float,
    ) -> None:
        self.parameters, self.optimiser, self.schedule, self.seed = parameters, optimiser, schedule, seed
        self.loss_scale = loss_scale
        self.losses: list[float] = []

    @abstractmethod
    def backward(self, generator: np.random.Generator, scale: float) -> float:
        """Draw a batch, leave the gradient of `scale` times its loss in the parameters, and return the loss."""

    @property
    def phase(self) -> range:
        """The steps that share a schedule with the one in progress."""
        return range(self.schedule.steps)

    @property
    def learning_rate(self) -> float:
        """That of the step in progress. With decay, it falls linearly to zero over the second half of its phase."""
        share_left = 1 - (len(self.losses) - self.phase.start) / len(self.phase)
        return self.schedule.learning_rate * (min(1, 2 * share_left) if self.schedule.decay else 1)

    @property
    def is_finished(self) -> bool:
        return len(self.losses) >= self.schedule.steps

    def step(self) -> None:
        loss = self._gradient(self.loss_scale)
        if not math.isfinite(loss):
            raise DiscodError(
                f"The loss is NaN at step {len(self.losses) + 1}; try a lower learning rate or the precision float32."
            )
        self.optimiser.param_groups[0]["lr"] = self.learning_rate
        self.update()
        self.losses.append(loss)

    def _gradient(self, scale: float) -> float:
        """The loss. If the scaled gradient overflows in float16, the same batch is tried with a lower scale."""
        self.optimiser.zero_grad()
        loss = self.backward(np.random.default_rng([self.seed, len(self.losses)]), scale)
        if self.loss_scale == 1 or not math.isfinite(loss):
            return loss
        gradients = [parameter.grad.div_(scale) for parameter in self.parameters.values() if parameter.grad is not None]
        if torch.stack([gradient.isfinite().all() for gradient in gradients]).all():
            return loss
        return self._gradient(scale / 16) if scale > 1 else math.nan

    def update(self) -> None:
        self.optimiser.step()

    def state(self) -> dict[str, torch.Tensor]:
        """Copies of the losses, the parameters, and Adam's moments and step count."""
        tensors = {"losses": torch.tensor(self.losses, dtype=torch.float64)}
        for name, parameter in self.parameters.items():
            tensors[f"{self.parameter_prefix}/{name}"] = parameter.detach().clone()
            tensors |= {f"{key}/{name}": value.clone() for key, value in self.optimiser.state[parameter].items()}
        return tensors

    def restore(self, tensors: Mapping[str, torch.Tensor]) -> None:
        self.losses = tensors["losses"].tolist()
        for name, parameter in self.parameters.items():
            parameter.data.copy_(tensors[f"{self.parameter_prefix}/{name}"])
            if f"step/{name}" not in tensors:  # its turn has not come
                continue
            moments = {key: tensors[f"{key}/{name}"].to(parameter.device) for key in ("exp_avg", "exp_avg_sq")}
            self.optimiser.state[parameter] = moments | {"step": tensors[f"step/{name}"].cpu()}
