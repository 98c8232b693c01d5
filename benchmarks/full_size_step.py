"""One refinement step on the full architecture of Stable Diffusion 2.1-base, with random weights: its memory."""

import argparse
import random
import resource
import time
from pathlib import Path

import torch
from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from discod.diffusion.model import DiffusionModel
from discod.diffusion.residuals import JointTrainer
from discod.diffusion.stage2 import stage2_terms
from discod.encoders.hardware import choose_device
from discod.evaluation.scenes import COLOURS, random_scene
from discod.settings import PRESETS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="auto")
device = choose_device(parser.parse_args().device)

torch.manual_seed(0)
unet = UNet2DConditionModel(
    sample_size=64, cross_attention_dim=1024, attention_head_dim=(5, 10, 20, 20), use_linear_projection=True
)
vae = AutoencoderKL(
    down_block_types=("DownEncoderBlock2D",) * 4,
    up_block_types=("UpDecoderBlock2D",) * 4,
    block_out_channels=(128, 256, 512, 512),
    layers_per_block=2,
)
sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 23, "num_attention_heads": 16}
text_encoder = CLIPTextModel(CLIPTextConfig(**sizes, hidden_act="gelu"))
tokenizer = CLIPTokenizer.from_pretrained(Path(__file__).parents[1] / "models/shapes/tokenizer")
scheduler = PNDMScheduler(beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", steps_offset=1)
pipeline = StableDiffusionPipeline(vae, text_encoder, tokenizer, unet, scheduler, None, None, None, False)
model = DiffusionModel(pipeline, device)
print("parameters:", *(f"{part.num_parameters():,}" for part in (unet, text_encoder, vae)))

latents = model.to_latents([random_scene("star", COLOURS["red"], random.Random(0)).picture(model.side)])
words = {name: model.text.word_vectors(word) for name, word in (("shared", "red"), ("a", "star"), ("b", "heart"))}
terms = stage2_terms(dict.fromkeys("ab", latents), dict.fromkeys(words, latents), PRESETS["paper"])
trainer = JointTrainer(model, words, terms, PRESETS["paper"], seed=0)
start = time.perf_counter()
trainer.step()
moved = all(bool(residual.any()) for residual in trainer.residuals.values())
print(f"{time.perf_counter() - start:.0f} s, loss {trainer.losses[0]:.2f}, every concept moved: {moved}")
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB")  # Linux counts in KiB
if device.type == "cuda":
    print(f"peak GPU memory {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
