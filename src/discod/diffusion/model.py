"""One wrapper over Stable Diffusion 1.x, 2.x and XL, whether they predict noise or velocity."""

import logging
import math
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from discod.diffusion import memory
from discod.diffusion.few_steps import few_step_scheduler, few_steps, sampling_in, title_of
from discod.diffusion.pipeline_files import SUPPORTED, PipelineFiles, load_pipeline
from discod.diffusion.text import Condition, TextEncoders
from discod.encoders.hardware import choose_device
from discod.errors import DiscodError
from discod.progress import duration

log = logging.getLogger("discod")

BACKWARD_COST = 2.5  # of a training pass, in forward passes
_SMALL_CARD = 16  # gigabytes; a larger one takes more cells in proportion
_HALF_LOSS_SCALE = 4096.0  # gradients would underflow in float16
_GRADIENT_CHECKPOINTING_FROM_CELLS = 32 * 32
_WARN_FROM_SECONDS = 600


class DiffusionModel:
    def __init__(
        self,
        pipeline: Any,
        device: torch.device,
        sampling: dict[str, Any] | None = None,
        name: str = "",
        low_memory: bool = False,
    ) -> None:
        """With `low_memory`, or on a card that needs it, the text encoders and the autoencoder stay on the CPU."""
        from diffusers import DDIMScheduler

        self.pipeline, self.device, self.unet, self.vae = pipeline, device, pipeline.unet, pipeline.vae
        self.text = TextEncoders(pipeline, device)
        config = self.unet.config
        if config.in_channels != self.vae.config.latent_channels or config.time_cond_proj_dim:
            raise DiscodError(f"This is an inpainting, depth or distilled model; {SUPPORTED}.")
        if pipeline.scheduler.config.get("prediction_type", "epsilon") not in ("epsilon", "v_prediction"):
            raise DiscodError(f"This model predicts neither noise nor velocity; {SUPPORTED}.")
        if "beta_schedule" not in pipeline.scheduler.config:
            raise DiscodError(f"This model's noise schedule is of another family; {SUPPORTED}.")
        for part in (self.unet, self.vae, *self.text.encoders):
            part.eval().requires_grad_(False)

        self.family = "sdxl" if self.text.is_xl else "sd2" if config.use_linear_projection else "sd1"
        self._place(low_memory)
        self.schedule = DDIMScheduler.from_config(pipeline.scheduler.config, clip_sample=False)
        self.latent_shape = (config.in_channels, config.sample_size, config.sample_size)
        self.side: int = config.sample_size * pipeline.vae_scale_factor
        self.pass_size: int = 1 if self.is_offloaded else max(1, int(_cells_per_pass(device)) // config.sample_size**2)
        if config.sample_size**2 >= _GRADIENT_CHECKPOINTING_FROM_CELLS:
            self.unet.enable_gradient_checkpointing()
        usual: dict[str, Any] = {"steps": 30, "guidance": 5.0 if self.text.is_xl else 7.5}
        stated = dict(pipeline.scheduler.config) | {"_class_name": type(pipeline.scheduler).__name__}
        if steps := few_steps(name, stated, sampling or {}):
            pipeline.scheduler = few_step_scheduler(pipeline.scheduler)
            usual = {"steps": steps, "guidance": 1.0, "null_text_steps": 0}
            log.warning("This looks like a model distilled for few steps, so it takes %d, with no guidance.", steps)
        sampling = usual | (sampling or {})
        self.steps, self.guidance = int(sampling["steps"]), float(sampling["guidance"])
        self.self_attention = float(sampling.get("self_attention", 0.4))  # see `EditSettings`
        self.null_text_steps = int(sampling.get("null_text_steps", 10))

    def _place(self, low_memory: bool) -> None:
        is_half = self.unet.dtype == torch.float16
        if is_half and (self.family == "sd2" or self.unet.config.upcast_attention):
            memory.upcast_attention(self.unet)
        self.loss_scale = _HALF_LOSS_SCALE if is_half else 1.0
        self.is_offloaded = low_memory or memory.is_tight(self.pipeline, self.device)
        if low_memory or (memory.gigabytes_of(self.device) or math.inf) <= _SMALL_CARD:
            memory.tile(self.vae, self.pipeline.vae_scale_factor)
        for part in (self.unet, *([] if self.is_offloaded else [self.vae, *self.text.encoders])):
            part.to(self.device)

    def predict(self, noisy: torch.Tensor, times: torch.Tensor, condition: Condition) -> torch.Tensor:
        """The noise or the velocity, whichever the model predicts, in float32."""
        dtype, added = self.unet.conv_in.weight.dtype, None
        if condition.pooled is not None:
            size = [side * self.pipeline.vae_scale_factor for side in noisy.shape[2:]]
            sizes = torch.tensor([[*size, 0, 0, *size]], device=self.device, dtype=torch.float32)
            added = {"text_embeds": condition.pooled.to(dtype), "time_ids": sizes.expand(len(noisy), -1)}
        return self.unet(noisy.to(dtype), times, condition.context.to(dtype), added_cond_kwargs=added).sample.float()

    def target(self, clean: torch.Tensor, noise: torch.Tensor, times: torch.Tensor) -> torch.Tensor:
        """What a perfect `predict` gives for `schedule.add_noise(clean, noise, times)`."""
        if self.schedule.config.prediction_type == "v_prediction":
            return self.schedule.get_velocity(clean, noise, times)
        return noise

    def square(self, picture: Image.Image) -> Image.Image:
        return ImageOps.fit(picture, (self.side, self.side), Image.Resampling.LANCZOS)

    def fitted(self, picture: Image.Image) -> Image.Image:
        return ImageOps.fit(picture, self.size_for(picture), Image.Resampling.LANCZOS)

    def size_for(self, picture: Image.Image) -> tuple[int, int]:
        """A size with the model's usual area and the picture's proportions, up to 2 to 1, that the UNet can halve."""
        unit = self.pipeline.vae_scale_factor * 2 ** (len(self.unet.down_blocks) - 1)
        stretch = min(max(picture.width / picture.height, 0.5), 2) ** 0.5
        width, height = (max(1, round(self.side * factor / unit)) * unit for factor in (stretch, 1 / stretch))
        return width, height

    @torch.no_grad()
    def to_latents(self, pictures: Iterable[Image.Image]) -> torch.Tensor:
        # One at a time: at full size the autoencoder takes more memory than the UNet.
        rows = (torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None] / 127.5 - 1 for picture in pictures)
        with memory.borrowed(self.vae, self.device):
            latents = torch.cat([self.vae.encode(row.to(self.device)).latent_dist.mean for row in rows])
        return latents * self.vae.config.scaling_factor

    @torch.no_grad()
    def to_pictures(self, latents: torch.Tensor) -> list[Image.Image]:
        decoded = (self.vae.decode(row[None] / self.vae.config.scaling_factor).sample for row in latents)
        with memory.borrowed(self.vae, self.device):
            return [self.pipeline.image_processor.postprocess(pixels)[0] for pixels in decoded]

    @torch.no_grad()
    def warn_if_slow(self, passes: float) -> None:
        """Time one batch, and say so if `passes` forward passes of one picture will take long on the CPU."""
        if self.device.type != "cpu":
            return
        count = min(16, max(1, self.pass_size // 5))
        condition = self.text.encode([[]])[[0] * count]
        start = time.perf_counter()
        self.predict(torch.zeros(count, *self.latent_shape, device=self.device), torch.tensor(500), condition)
        seconds = (time.perf_counter() - start) / count * passes
        if seconds > _WARN_FROM_SECONDS:
            log.warning("This will take about %s on the CPU. A GPU (--device cuda) is much faster.", duration(seconds))


def _cells_per_pass(device: torch.device) -> float:
    return memory.CELLS_PER_PASS * (memory.gigabytes_of(device) or _SMALL_CARD) / _SMALL_CARD


def open_model(
    files: PipelineFiles, device: str = "auto", precision: str = "auto", low_memory: bool = False
) -> DiffusionModel:
    chosen = choose_device(device)
    return _recent_model(files, chosen, memory.precision_on(chosen, precision), low_memory)


@lru_cache(maxsize=1)
def _recent_model(files: PipelineFiles, device: torch.device, precision: str, low_memory: bool) -> DiffusionModel:
    pipeline = load_pipeline(files, getattr(torch, precision))
    try:
        return DiffusionModel(
            pipeline, device, sampling_in(files.folder), title_of(files.name, files.title), low_memory
        )
    except (ValueError, TypeError) as error:
        raise DiscodError(f"The settings of {files.name} are damaged: {error}") from error
