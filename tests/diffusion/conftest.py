import shutil
import string

import pytest
import torch
import transformers

import discod


def build_pipeline(family):
    """A small model with random weights and the architecture, scheduler and quirks of the real one."""
    import diffusers

    torch.manual_seed(0)
    letters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]

    def tokenizer(pad):
        vocab = {token: n for n, token in enumerate(tokens)}
        return transformers.CLIPTokenizer(vocab=vocab, merges=[], model_max_length=77, pad_token=pad)

    def text_config(width):
        # The published configs give 2 as the end mark, which makes transformers pool at the largest id.
        sizes = {"hidden_size": width, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        return transformers.CLIPTextConfig(**sizes, vocab_size=len(tokens), projection_dim=24, eos_token_id=2)

    blocks = {"block_out_channels": (16, 32), "norm_num_groups": 8, "layers_per_block": 1}
    unet = blocks | {
        "sample_size": 8,
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
        "cross_attention_dim": 16,
        "attention_head_dim": 2,
        "use_linear_projection": family != "sd1",
    }
    vae = diffusers.AutoencoderKL(
        **blocks, down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2
    )
    betas = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}
    text = transformers.CLIPTextModel(text_config(16))
    if family == "sdxl":
        unet |= {
            "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
            "up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D"),
            "cross_attention_dim": 16 + 24,
            "transformer_layers_per_block": (1, 2),
            "addition_embed_type": "text_time",
            "addition_time_embed_dim": 4,
            "projection_class_embeddings_input_dim": 6 * 4 + 24,
        }
        return diffusers.StableDiffusionXLPipeline(
            *(vae, text, transformers.CLIPTextModelWithProjection(text_config(24))),
            *(tokenizer("<|endoftext|>"), tokenizer("!"), diffusers.UNet2DConditionModel(**unet)),
            diffusers.EulerDiscreteScheduler(**betas, timestep_spacing="leading"),
        )
    if family == "sd1":
        scheduler = diffusers.PNDMScheduler(**betas, skip_prk_steps=True)
    else:
        scheduler = diffusers.DDIMScheduler(**betas, clip_sample=False, prediction_type="v_prediction")
    pad = "<|endoftext|>" if family == "sd1" else "!"
    parts = (vae, text, tokenizer(pad), diffusers.UNet2DConditionModel(**unet), scheduler, None, None)
    return diffusers.StableDiffusionPipeline(*parts, requires_safety_checker=False)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Folders by family."""
    root = tmp_path_factory.mktemp("diffusion")
    for family in ("sd1", "sd2", "sdxl"):
        build_pipeline(family).save_pretrained(root / family)
        (root / family / "sampling.json").write_text('{"steps": 3}')
    return {folder.name: folder for folder in root.iterdir()}


@pytest.fixture(scope="session")
def quick():
    return discod.RefineSettings(steps=4, learning_rate=0.01, batch=1, synthetic_images=2, candidates=1)


@pytest.fixture(scope="session")
def compared(tmp_path_factory, shapes):
    folder = tmp_path_factory.mktemp("compared") / "run"
    discod.compare(shapes("yellow", "star"), shapes("yellow", "triangle")).save(folder)
    return folder


@pytest.fixture
def run(compared, tmp_path):
    return shutil.copytree(compared, tmp_path / "run")
