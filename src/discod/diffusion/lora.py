"""DreamBooth (Ruiz et al., 2023) with LoRA (Hu et al., 2022) on the UNet's attention."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from PIL import Image

from discod.diffusion.checkpoints import TrainingCheckpoint
from discod.diffusion.model import BACKWARD_COST, DiffusionModel
from discod.diffusion.sampling import sample
from discod.diffusion.training import Trainer
from discod.progress import Progress, counting
from discod.settings import LoraSettings

_LAYERS = ["to_q", "to_k", "to_v", "to_out.0"]
_KOHYA_FAMILIES = {"sd1": "sd_v1", "sd2": "sd_v2", "sdxl": "sdxl_base_v1-0"}
_TEXT_LAYERS = ["attn2.to_k", "attn2.to_v"]


@dataclass(frozen=True)
class CaptionedLatents:
    latents: torch.Tensor  # [images, channels, height, width]
    captions: Sequence[str]


@dataclass(frozen=True)
class TrainedLora:
    diffusers_file: bytes  # as `load_lora_weights` reads it
    kohya_file: bytes  # the same weights with kohya's keys, for AUTOMATIC1111 and ComfyUI
    losses: list[float]


def train_lora(
    model: DiffusionModel,
    pictures: Iterable[Image.Image],
    captions: Sequence[str],
    name: str,
    settings: LoraSettings,
    seed: int,
    checkpoint: TrainingCheckpoint,
    progress: Progress,
) -> TrainedLora:
    sets = [CaptionedLatents(model.to_latents(map(model.square, pictures)), captions)]
    if settings.prior:
        sets.append(_prior_set(model, settings.prior, settings.prior_images, seed, checkpoint, progress))
    with adapted(model, settings, seed) as weights:
        trainer = LoraTrainer(model, weights, sets, settings, seed)
        checkpoint.train(trainer, counting(progress, "Training", settings.steps))
        return _exported(model, name, settings.rank, trainer.losses)


def passes_left(model: DiffusionModel, settings: LoraSettings, checkpoint: TrainingCheckpoint) -> float:
    """The work that `train_lora` has left, in forward passes of one picture."""
    to_draw = settings.prior_images if settings.prior and "prior" not in checkpoint.tensors else 0
    to_train_on = (settings.steps - checkpoint.steps_done) * settings.batch * (2 if settings.prior else 1)
    return to_draw * model.steps * 2 + to_train_on * BACKWARD_COST


@contextmanager
def adapted(model: DiffusionModel, settings: LoraSettings, seed: int) -> Iterator[dict[str, torch.nn.Parameter]]:
    """Add a new adapter to the model and yield its weights by name. Afterwards the adapter is removed."""
    from peft import LoraConfig

    rank, layers = settings.rank, _TEXT_LAYERS if settings.text_layers_only else _LAYERS
    with torch.random.fork_rng(devices=[]):
        # Alpha equals the rank, so that a program that does not read alpha still applies the right strength.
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


class LoraTrainer(Trainer):
    """Minimises the sum of the sets' denoising losses over an adapter's weights."""

    parameter_prefix = "weight"

    def __init__(
        self,
        model: DiffusionModel,
        weights: dict[str, torch.nn.Parameter],
        sets: Sequence[CaptionedLatents],
        settings: LoraSettings,
        seed: int,
    ) -> None:
        self.model, self.sets, self.batch = model, sets, settings.batch
        optimiser = torch.optim.AdamW(weights.values(), settings.learning_rate, weight_decay=1e-4, foreach=True)
        super().__init__(weights, optimiser, settings, seed, model.loss_scale)

    def backward(self, generator: np.random.Generator, scale: float) -> float:
        model, total = self.model, 0.0
        examples = [
            (images.latents[row], images.captions[row])
            for images in self.sets
            for row in generator.integers(len(images.latents), size=self.batch)
        ]
        for start in range(0, len(examples), model.pass_size):
            latents, captions = zip(*examples[start : start + model.pass_size], strict=True)
            clean, condition = torch.stack(latents), model.text.encode([[caption] for caption in captions])
            times = torch.from_numpy(generator.integers(model.schedule.config.num_train_timesteps, size=len(clean)))
            noise = torch.from_numpy(generator.standard_normal(clean.shape, dtype=np.float32))
            times, noise = times.to(model.device), noise.to(model.device)
            predicted = model.predict(model.schedule.add_noise(clean, noise, times), times, condition)
            loss = (predicted - model.target(clean, noise, times)).square().mean((1, 2, 3)).sum() / self.batch
            (loss * scale).backward()
            total += loss.item()
        return total

    def update(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters.values(), 1.0)
        super().update()


def _prior_set(
    model: DiffusionModel, prompt: str, count: int, seed: int, checkpoint: TrainingCheckpoint, progress: Progress
) -> CaptionedLatents:
    """For prior preservation: what the model draws for the subject's class before training."""
    if "prior" not in checkpoint.tensors:
        seeds = np.random.default_rng(seed).integers(2**31, size=count).tolist()
        on_drawn = counting(progress, "Drawing the prior", count)
        checkpoint.tensors["prior"] = sample(model, [[prompt]], seeds, on_drawn=on_drawn)
        checkpoint.write()
    return CaptionedLatents(checkpoint.tensors["prior"].to(model.device), [prompt] * count)


def _exported(model: DiffusionModel, name: str, rank: int, losses: list[float]) -> TrainedLora:
    from diffusers.utils import convert_state_dict_to_kohya
    from peft import get_peft_model_state_dict

    tensors = {f"unet.{key}": weight.cpu() for key, weight in get_peft_model_state_dict(model.unet).items()}
    diffusers_file = safetensors.torch.save(tensors, {"format": "pt"})
    # AUTOMATIC1111 takes a LoRA with other metadata for SD 1, and hides it under any other model.
    metadata = {
        "format": "pt",
        "ss_base_model_version": _KOHYA_FAMILIES[model.family],
        "ss_v2": str(model.family == "sd2"),
        "ss_output_name": name,
        "ss_network_module": "networks.lora",
        "ss_network_dim": str(rank),
        "ss_network_alpha": str(rank),
    }
    kohya_file = safetensors.torch.save(convert_state_dict_to_kohya(tensors), metadata)
    return TrainedLora(diffusers_file, kohya_file, losses)
