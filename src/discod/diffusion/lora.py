"""DreamBooth (Ruiz et al., 2023) with LoRA (Hu et al., 2022) on the UNet's attention."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch

from discod.diffusion.model import DiffusionModel
from discod.diffusion.stage2 import rate_at
from discod.errors import DiscodError
from discod.settings import LoraSettings

_LAYERS = ["to_q", "to_k", "to_v", "to_out.0"]
_TEXT_LAYERS = ["attn2.to_k", "attn2.to_v"]


@dataclass(frozen=True)
class Examples:
    latents: torch.Tensor
    captions: Sequence[str]


@contextmanager
def adapted(model: DiffusionModel, settings: LoraSettings, seed: int) -> Iterator[dict[str, torch.nn.Parameter]]:
    """The model with a new adapter, whose weights are given by name. Afterwards the model is as it was."""
    from peft import LoraConfig

    rank, layers = settings.rank, _TEXT_LAYERS if settings.text_layers_only else _LAYERS
    with torch.random.fork_rng(devices=[]):
        # Alpha equals the rank, so that a reader that is not told it still gets the strength right.
        model.unet.add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=layers))
    try:
        generator = torch.Generator().manual_seed(seed)
        weights = {name: weight for name, weight in model.unet.named_parameters() if weight.requires_grad}
        for name, weight in weights.items():  # float32 whatever the UNet's precision: Adam's steps are small
            start = torch.randn(weight.shape, generator=generator) / rank * (".lora_A." in name)
            weight.data = start.to(model.device)
        yield weights
    finally:
        model.unet.unload_lora()
        model.unet.requires_grad_(False)


class LoraTrainer:
    """Minimises the denoising loss of each set of examples. A step's randomness depends on the seed and its number."""

    def __init__(
        self,
        model: DiffusionModel,
        weights: dict[str, torch.nn.Parameter],
        sets: Sequence[Examples],
        settings: LoraSettings,
        seed: int,
    ) -> None:
        self.model, self.weights, self.sets, self.settings, self.seed = model, weights, sets, settings, seed
        self.optimiser = torch.optim.AdamW(weights.values(), settings.learning_rate, weight_decay=1e-4, foreach=True)
        self.losses: list[float] = []

    def step(self) -> None:
        model, generator = self.model, np.random.default_rng([self.seed, len(self.losses)])
        batch, total = self.settings.batch, 0.0
        chosen = [(own, row) for own in self.sets for row in generator.integers(len(own.latents), size=batch)]
        self.optimiser.zero_grad()
        for start in range(0, len(chosen), model.pass_size):
            part = chosen[start : start + model.pass_size]
            clean = torch.stack([own.latents[row] for own, row in part])
            condition = model.text.encode([[own.captions[row]] for own, row in part])
            times = torch.from_numpy(generator.integers(model.schedule.config.num_train_timesteps, size=len(part)))
            noise = torch.from_numpy(generator.standard_normal(clean.shape, dtype=np.float32))
            times, noise = times.to(model.device), noise.to(model.device)
            predicted = model.predict(model.schedule.add_noise(clean, noise, times), times, condition)
            loss = (predicted - model.target(clean, noise, times)).square().mean((1, 2, 3)).sum() / batch
            loss.backward()
            total += loss.item()
        if not np.isfinite(total):
            raise DiscodError(f"The loss is NaN at step {len(self.losses) + 1}; try a lower learning rate.")
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        self.optimiser.param_groups[0]["lr"] = rate_at(len(self.losses), self.settings)
        self.optimiser.step()
        self.losses.append(total)

    def state(self) -> dict[str, torch.Tensor]:
        tensors = {"losses": torch.tensor(self.losses, dtype=torch.float64)}
        for name, weight in self.weights.items():
            tensors[f"weight/{name}"] = weight.detach().clone()
            tensors |= {f"{key}/{name}": value.clone() for key, value in self.optimiser.state[weight].items()}
        return tensors

    def restore(self, tensors: Mapping[str, torch.Tensor]) -> None:
        self.losses = tensors["losses"].tolist()
        for name, weight in self.weights.items():
            weight.data.copy_(tensors[f"weight/{name}"])
            moments = {key: tensors[f"{key}/{name}"].to(weight.device) for key in ("exp_avg", "exp_avg_sq")}
            self.optimiser.state[weight] = moments | {"step": tensors[f"step/{name}"].cpu()}


def lora_files(model: DiffusionModel) -> list[bytes]:
    """The adapter as `load_lora_weights` reads it, and with kohya's keys for AUTOMATIC1111 and ComfyUI."""
    from diffusers.utils import convert_state_dict_to_kohya
    from peft import get_peft_model_state_dict

    tensors = {f"unet.{name}": weight.cpu() for name, weight in get_peft_model_state_dict(model.unet).items()}
    return [safetensors.torch.save(own, {"format": "pt"}) for own in (tensors, convert_state_dict_to_kohya(tensors))]
