"""What a model's settings alone tell, before its weights are fetched: whether a job is sound, and whether it fits."""

import json
import os
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from discod.diffusion import memory
from discod.diffusion.few_steps import few_steps, sampling_in
from discod.encoders.hardware import choose_device
from discod.errors import DiscodError
from discod.progress import duration
from discod.settings import DEFAULT_DIFFUSION, PAPER_DIFFUSION, XL_DIFFUSION, DiffusionJob

_GB = 2**30
# For each cell of the latents and each byte of a number, in training. From benchmarks/full_size_step.py.
_WORKING_BYTES = 1.2 * _GB / (64 * 64 * 4)
_PASSES_A_PICTURE = 60  # 30 steps, with guidance
_EFFICIENCY = 0.6  # of a UNet, against one large product of matrices


@dataclass(frozen=True)
class Preflight:
    title: str
    folder: Path  # of the model's settings
    job: DiffusionJob

    @cached_property
    def device(self) -> torch.device:
        return choose_device(self.job.device)

    @cached_property
    def precision(self) -> str:
        return memory.precision_on(self.device, self.job.precision)

    def require_sound(self) -> None:
        scheduler = json.loads((self.folder / "scheduler/scheduler_config.json").read_bytes())
        if self.job.trains and few_steps(self.title, scheduler, sampling_in(self.folder)):
            config = self._unet.config
            base = PAPER_DIFFUSION if config.use_linear_projection else DEFAULT_DIFFUSION
            base = XL_DIFFUSION if config.addition_embed_type else base
            raise DiscodError(
                f"{self.title} is distilled for few steps and no longer predicts the noise in a photo, so it cannot be "
                f"trained on. Train on its base model (--diffusion {base}), and draw with this one."
            )

    def require_memory(self) -> None:
        available, needed = self._available, self.gigabytes(self.precision, self.job.low_memory)
        if needed <= available:
            return
        half = "bfloat16" if self.device.type == "cpu" else "float16"
        ways = {"--low-memory": self.precision, f"--low-memory --precision {half}": half}
        fitting = [way for way, precision in ways.items() if self.gigabytes(precision, True) <= available]
        smaller = [f"--diffusion {DEFAULT_DIFFUSION}, a smaller model"] if self._unet.config.addition_embed_type else []
        other = "a machine with more memory" if self.device.type != "cuda" else "--device cpu, or a larger GPU"
        raise DiscodError(
            f"{self.title} needs about {needed:.1f} GB on the device {self.device}, which has {available:.1f}. "
            f"Try {[*fitting, *smaller, other][0]}."
        )

    def forecast(self) -> str:
        """Return a sentence on the memory and the time that the model will take."""
        seconds = self._flops() / (_flops_a_second(self.device, self.precision) * _EFFICIENCY)
        return (
            f"Fetching {self.title}. On the device {self.device} it will need about "
            f"{self.gigabytes(self.precision, self.job.low_memory):.1f} of {self._available:.0f} GB, and about "
            f"{duration(seconds * _PASSES_A_PICTURE)} for a picture."
            + (" Training takes as long as some hundred pictures." if self.job.trains else "")
        )

    def gigabytes(self, precision: str, low_memory: bool) -> float:
        """Return the least that the job needs. A card can leave all but the UNet in the machine's own memory."""
        width, cells = getattr(torch, precision).itemsize, self._unet.config.sample_size**2
        if self.device.type == "cpu" and not low_memory and cells >= memory.CELLS_PER_PASS // 5:
            cells = max(cells, memory.CELLS_PER_PASS)
        others = 0 if self.device.type == "cuda" else 4 * self._other_parameters
        working = cells * width * _WORKING_BYTES * (1 if self.job.trains else 0.5)
        return (self._unet.num_parameters() * width + others + working) / _GB

    @property
    def _available(self) -> float:
        """Apple's GPU shares the machine's memory with the parts that are left on the CPU."""
        of_card = memory.gigabytes_of(self.device) if self.device.type == "cuda" else None
        return of_card or os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / _GB

    @cached_property
    def _unet(self) -> Any:
        return self._without_weights("unet", "UNet2DConditionModel")

    @cached_property
    def _other_parameters(self) -> int:
        from transformers import CLIPTextConfig, CLIPTextModel

        with torch.device("meta"):
            encoders = [
                CLIPTextModel(CLIPTextConfig.from_pretrained(part)) for part in self.folder.glob("text_encoder*")
            ]
        return sum(part.num_parameters() for part in (*encoders, self._without_weights("vae", "AutoencoderKL")))

    def _without_weights(self, part: str, kind: str) -> Any:
        import diffusers

        with torch.device("meta"):
            return getattr(diffusers, kind).from_config(json.loads((self.folder / part / "config.json").read_bytes()))

    def _flops(self) -> int:
        """Of one forward pass."""
        config, added = self._unet.config, None
        with torch.device("meta"), torch.no_grad(), FlopCounterMode(display=False) as counter:
            if config.addition_embed_type:
                pooled = config.projection_class_embeddings_input_dim - 6 * config.addition_time_embed_dim
                added = {"text_embeds": torch.zeros(1, pooled), "time_ids": torch.zeros(1, 6)}
            latents = torch.zeros(1, config.in_channels, config.sample_size, config.sample_size)
            self._unet(latents, torch.zeros(1), torch.zeros(1, 77, config.cross_attention_dim), added_cond_kwargs=added)
        return counter.get_total_flops()


def _flops_a_second(device: torch.device, precision: str) -> float:
    side = 512 if device.type == "cpu" else 4096
    matrix, seconds = torch.ones(side, side, device=device, dtype=getattr(torch, precision)), []
    for _ in range(3):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()  # which waits for the device
        seconds.append(time.perf_counter() - start)
    return 2 * side**3 / min(seconds)
