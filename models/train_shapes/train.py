"""Train a small text-to-image model.

python models/train_shapes/train.py models/shapes
python models/train_shapes/train.py models/families --families-from models/shapes
"""

import argparse
import copy
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL, DDPMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from diffusers.models.attention_processor import Attention
from language import WIDTH, Captioner, Families, Shapes, build_text_encoder, build_tokenizer, names_shape
from optimiser import train
from torch.nn import functional

from discod.evaluation.scenes import SIDE, Scene

LATENT_CHANNELS = 8
SCENES = 24_000
SAMPLING = {"steps": 12, "guidance": 3.0, "self_attention": 0.8, "null_text_steps": 2}
FAMILIES_SAMPLING = {"steps": 16, "guidance": 1.8}  # more guidance makes stripes black


def pixels(scenes: list[Scene]) -> torch.Tensor:
    return torch.from_numpy(np.stack([scene.picture() for scene in scenes])).permute(0, 3, 1, 2) / 127.5 - 1


def train_autoencoder(folder: Path, steps: int, language: Shapes, start: Path | None) -> None:
    torch.manual_seed(0)
    generator = random.Random(0)
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(16, 16, 32, 48),
        latent_channels=LATENT_CHANNELS,
        norm_num_groups=2,
        sample_size=SIDE,
        mid_block_add_attention=False,
    ).to(memory_format=torch.channels_last)
    if start:
        vae.load_state_dict(AutoencoderKL.from_pretrained(start / "vae").state_dict())

    def batch(size: int) -> torch.Tensor:
        scenes = [language.scene(generator)[0] for _ in range(size)]
        # Every other shape takes any colour, or rare colours would come back as the nearest common one.
        scenes[::2] = [replace(scene, colour=tuple(generator.randbytes(3))) for scene in scenes[::2]]
        return pixels(scenes)

    def loss(_: float) -> torch.Tensor:
        pictures = batch(6)
        posterior = vae.encode(pictures).latent_dist
        error = vae.decode(posterior.sample()).sample - pictures
        return error.square().mean() + 0.3 * error.abs().mean() + 7e-7 * posterior.kl().mean()

    for _ in train(vae, loss, steps, rate=4e-3):
        pass
    with torch.no_grad():
        # Stable Diffusion's pipeline scales latents and does not shift them, so the mean is folded into the weights.
        latents = vae.encode(pixels([language.scene(generator)[0] for _ in range(256)])).latent_dist.mean
        mean = latents.mean((0, 2, 3))
        vae.quant_conv.bias[:LATENT_CHANNELS] -= mean
        vae.post_quant_conv.bias += vae.post_quant_conv.weight.flatten(1) @ mean
        vae.register_to_config(scaling_factor=round(1 / (latents - mean[:, None, None]).std().item(), 4))
    vae.to(memory_format=torch.contiguous_format).save_pretrained(folder / "vae")


def grounding_loss(layers: list[torch.Tensor], tokens: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """Draws the attention for a shape's word onto the shape, in the manner of TokenCompose (Wang et al., 2024).

    Left alone, so small a model attends to that word as much from the background. `layers` are [pictures, cells,
    tokens], `tokens` is [pictures, tokens] and `masks` is [pictures, 1, 8, 8].
    """
    shortfalls = []
    for attention in layers:
        word_attention = (attention * tokens[:, None]).sum(-1)
        inside = functional.adaptive_avg_pool2d(masks, round(word_attention.shape[1] ** 0.5)).flatten(1)
        share = (word_attention * inside).sum(1) / (word_attention.sum(1) + 1e-8)
        shortfalls.append((0.6 - share).relu().square() * tokens.any(1))
    return torch.stack(shortfalls).mean()


def record_cross_attention(unet: UNet2DConditionModel, layers: list[torch.Tensor]) -> None:
    def record(layer: Attention, inputs: tuple, named: dict) -> None:
        queries = layer.head_to_batch_dim(layer.to_q(inputs[0]))
        keys = layer.head_to_batch_dim(layer.to_k(named["encoder_hidden_states"]))
        layers.append(layer.get_attention_scores(queries, keys).unflatten(0, (-1, layer.heads)).mean(1))

    for name, layer in unet.named_modules():
        if name.endswith("attn2"):
            layer.register_forward_pre_hook(record, with_kwargs=True)


def train_denoiser(folder: Path, steps: int, done: int, language: Shapes, start: Path | None) -> None:
    torch.manual_seed(done)
    generator = random.Random(1 + done)
    vae = AutoencoderKL.from_pretrained(folder / "vae")
    tokenizer = build_tokenizer(language)
    text_encoder = build_text_encoder(language, tokenizer)
    caption = Captioner(language, tokenizer, text_encoder, generator)
    # Fresh noise at each step lets a small model correct its earlier errors, which DDIM would carry to the end.
    scheduler = DDPMScheduler(prediction_type="v_prediction", timestep_spacing="trailing", clip_sample=False)
    scheduler.register_to_config(steps_offset=1)  # unused with trailing steps, but the pipeline warns without it
    unet = UNet2DConditionModel(
        sample_size=SIDE // 8,
        in_channels=LATENT_CHANNELS,
        out_channels=LATENT_CHANNELS,
        block_out_channels=(64, 96),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=WIDTH,
        attention_head_dim=(2, 3),
        norm_num_groups=4,
        use_linear_projection=True,
    ).to(memory_format=torch.channels_last)
    torch.nn.init.zeros_(unet.conv_out.weight)
    if earlier := folder if done else start:
        unet.load_state_dict(UNet2DConditionModel.from_pretrained(earlier / "unet").state_dict())
    layers: list[torch.Tensor] = []
    if not start:
        record_cross_attention(unet, layers)

    scenes = [language.scene(generator) for _ in range(SCENES)]
    with torch.no_grad():
        batches = (pixels([scene for scene, _ in scenes[first : first + 16]]) for first in range(0, SCENES, 16))
        latents = torch.cat([vae.encode(batch).latent_dist.mean for batch in batches]) * vae.config.scaling_factor
    masks = torch.from_numpy(np.stack([scene.mask(SIDE // 8) for scene, _ in scenes]))[:, None] / 255

    def loss(share_done: float) -> torch.Tensor:
        chosen = torch.randint(SCENES, (32,))
        length = 16 if share_done < 0.13 else 77  # the few words are found sooner among less padding
        vectors = torch.stack([caption(*scenes[row], length) for row in chosen])
        with text_encoder.get_input_embeddings().register_forward_hook(lambda *_: vectors):
            context = text_encoder(torch.zeros(len(chosen), length, dtype=torch.long)).last_hidden_state
        clean, noise = latents[chosen], torch.randn_like(latents[chosen])
        # Most of the effort goes to the middle noise levels, where the outline is decided.
        shares = (torch.arange(len(chosen)) + torch.rand(len(chosen))) / len(chosen)
        times = torch.from_numpy(np.interp(shares, (0, 0.08, 0.84, 1), (0, 130, 620, 999.9))).long()
        layers.clear()
        predicted = unet(scheduler.add_noise(clean, noise, times), times, context).sample
        error = functional.mse_loss(predicted, scheduler.get_velocity(clean, noise, times))
        if not layers:
            return error
        tokens = torch.stack(
            [names_shape(text, scenes[row][0].shape) for text, row in zip(vectors, chosen, strict=True)]
        )
        return error + 0.4 * grounding_loss(layers, tokens & (times < 600)[:, None], masks[chosen])

    for _ in train(unet, loss, steps, rate=2.5e-3, done=done):
        saved = copy.deepcopy(unet).to(memory_format=torch.contiguous_format).half()
        parts = (vae, text_encoder, tokenizer, saved, scheduler, None, None)
        StableDiffusionPipeline(*parts, requires_safety_checker=False).save_pretrained(folder)
    (folder / "sampling.json").write_text(json.dumps(SAMPLING | (FAMILIES_SAMPLING if start else {})) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--families-from", type=Path, help="teach this model of shapes the families")
    parser.add_argument("--autoencoder-steps", type=int, help="0 keeps the one in the folder")
    parser.add_argument("--denoiser-steps", type=int)
    parser.add_argument("--done", type=int, default=0, help="resume the denoiser in the folder from this step")
    if is_continued := parser.parse_args().families_from:
        parser.set_defaults(autoencoder_steps=1800, denoiser_steps=8000)
    else:
        parser.set_defaults(autoencoder_steps=3600, denoiser_steps=11_000)
    arguments, language = parser.parse_args(), Families() if is_continued else Shapes()
    torch.set_flush_denormal(True)
    if arguments.autoencoder_steps:
        train_autoencoder(arguments.folder, arguments.autoencoder_steps, language, arguments.families_from)
    if arguments.denoiser_steps:
        train_denoiser(arguments.folder, arguments.denoiser_steps, arguments.done, language, arguments.families_from)
