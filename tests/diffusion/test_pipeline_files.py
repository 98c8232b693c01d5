import json
import re
import shutil
import sys
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from diffusers import DiffusionPipeline
from safetensors.torch import save_file

import discod
from discod import DiscodError
from discod.diffusion.model import open_model
from discod.diffusion.pipeline_files import find_pipeline
from discod.diffusion.sampling import sample

# From diffusers' names to those of a single checkpoint, for a model of two levels with one layer each.
UNET_NAMES = [
    (r"(resnets\.\d\.)norm1", r"\1in_layers.0"),
    (r"(resnets\.\d\.)conv1", r"\1in_layers.2"),
    (r"(resnets\.\d\.)norm2", r"\1out_layers.0"),
    (r"(resnets\.\d\.)conv2", r"\1out_layers.3"),
    ("time_emb_proj", "emb_layers.1"),
    ("conv_shortcut", "skip_connection"),
    ("time_embedding.linear_1", "time_embed.0"),
    ("time_embedding.linear_2", "time_embed.2"),
    ("^conv_in", "input_blocks.0.0"),
    ("^conv_norm_out", "out.0"),
    ("^conv_out", "out.2"),
    ("down_blocks.0.downsamplers.0.conv", "input_blocks.2.0.op"),
    (r"down_blocks.(\d).(resnets|attentions).0", lambda m: f"input_blocks.{2 * int(m[1]) + 1}.{int(m[2][0] == 'a')}"),
    ("mid_block.attentions.0", "middle_block.1"),
    (r"mid_block.resnets.(\d)", lambda m: f"middle_block.{2 * int(m[1])}"),
    ("up_blocks.0.upsamplers.0", "output_blocks.1.1"),
    (
        r"up_blocks.(\d).(resnets|attentions).(\d)",
        lambda m: f"output_blocks.{2 * int(m[1]) + int(m[3])}.{int(m[2][0] == 'a')}",
    ),
]
VAE_NAMES = [
    ("conv_shortcut", "nin_shortcut"),
    ("conv_norm_out", "norm_out"),
    (r"mid_block.resnets.(\d)", lambda m: f"mid.block_{int(m[1]) + 1}"),
    ("mid_block.attentions.0", "mid.attn_1"),
    ("group_norm", "norm"),
    ("to_out.0", "proj_out"),
    ("to_([qkv])", r"\1"),
    (r"down_blocks.(\d)", r"down.\1"),
    (r"up_blocks.(\d)", lambda m: f"up.{1 - int(m[1])}"),
    ("resnets", "block"),
    (r"samplers\.0", "sample"),
]


def single_file(folder, path, metadata=None, text_prefix="text_model.", **extra):
    pipeline, tensors = DiffusionPipeline.from_pretrained(folder), extra
    parts = {
        "model.diffusion_model.": (pipeline.unet, UNET_NAMES),
        "first_stage_model.": (pipeline.vae, VAE_NAMES),
        "cond_stage_model.transformer.": (pipeline.text_encoder, [("^(text_model.)?", text_prefix)]),
    }
    for prefix, (part, renames) in parts.items():
        for name, tensor in part.state_dict().items():
            for old, new in renames:
                name = re.sub(old, new, name)
            tensors[prefix + name] = tensor[..., None, None] if "attn_1" in name and tensor.ndim == 2 else tensor
    save_file(tensors, path, metadata)
    return path


def test_a_single_checkpoint_draws_what_its_folder_draws(tiny, run, tmp_path):
    (expected,) = discod.draw(run, "{a}", diffusion=tiny["sd1"], count=1)
    path = single_file(tiny["sd1"], tmp_path / "mine.safetensors")
    (drawn,) = discod.draw(run, "{a}", diffusion=path, base=tiny["sd1"], count=1)
    assert drawn != expected
    assert drawn.read_bytes() == expected.read_bytes()
    assert discod.draw(run, "{a}", count=1) == [drawn]

    marked = single_file(tiny["sd1"], tmp_path / "v.safetensors", v_pred=torch.zeros(0))
    assert open_model(find_pipeline(marked, tiny["sd1"])).schedule.config.prediction_type == "v_prediction"
    with pytest.raises(DiscodError, match="different families"):
        find_pipeline(path, tiny["sdxl"])


def test_a_checkpoint_with_older_text_encoder_keys(tiny, run, tmp_path):
    (expected,) = discod.draw(run, "{a}", diffusion=tiny["sd1"], count=1)
    path = single_file(tiny["sd1"], tmp_path / "old.safetensors", text_prefix="")
    assert discod.draw(run, "{a}", diffusion=path, base=tiny["sd1"], count=1)[0].read_bytes() == expected.read_bytes()


def test_what_a_checkpoint_says_of_its_sampling(tiny, tmp_path):
    def opened(name, metadata=None, **marks):
        path = single_file(tiny["sd1"], tmp_path / f"{name}.safetensors", metadata, **marks)
        return open_model(find_pipeline(path, tiny["sd1"]))

    velocity, mark = {"modelspec.prediction_type": "v"}, torch.zeros(0)
    assert opened("kohya", velocity).pipeline.scheduler.config.prediction_type == "v_prediction"
    model = opened("zero", velocity, ztsnr=mark)
    model.pipeline.scheduler.set_timesteps(5)
    assert model.pipeline.scheduler.alphas_cumprod[model.pipeline.scheduler.timesteps[0]] == 0
    assert sample(model, [["a"]], [0]).isfinite().all()
    for cause, metadata, marks in (
        ("zero terminal SNR", None, {"ztsnr": mark}),
        ("predicts 'flow'", {"modelspec.prediction_type": "flow"}, {}),
        ("EDM", None, {"edm_mean": mark}),
    ):
        with pytest.raises(DiscodError, match=cause):
            opened("refused", metadata, **marks)


@pytest.mark.parametrize(
    ("name", "spacing", "steps"),
    [
        ("sdxl_lightning_8step", "leading", 8),
        ("Dream-Turbo", "leading", 4),
        ("renamed", "trailing", 4),
        ("usual", "leading", 30),
    ],
)
def test_distilled_models_take_their_own_steps(tiny, run, quick, tmp_path, name, spacing, steps):
    folder = shutil.copytree(tiny["sdxl"], tmp_path / name, ignore=shutil.ignore_patterns("sampling.json"))
    config = folder / "scheduler/scheduler_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"timestep_spacing": spacing}))
    model, is_distilled = open_model(find_pipeline(folder)), steps < 30
    model.pipeline.scheduler.set_timesteps(model.steps)
    assert (model.steps, model.guidance == 1, model.pipeline.scheduler.timesteps[0] == 999) == (
        steps,
        *[is_distilled] * 2,
    )
    options = {"subject": "sks", "plain": True, "settings": discod.LoraSettings(steps=1)}
    for train in (partial(discod.personalize, **options), partial(discod.refine, settings=quick)):
        refusal = pytest.raises(DiscodError, match="--diffusion stabilityai/stable-diffusion-xl-base")
        with refusal if is_distilled else nullcontext():
            train(run, diffusion=folder)


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("model.ckpt", ["x"], "pickled weights are never loaded"),
        ("flux.safetensors", ["double_blocks.0.img_attn.qkv.weight"], "not a whole Stable Diffusion checkpoint"),
        (
            "two.safetensors",
            ["cond_stage_model.model.ln_final.weight", "model.diffusion_model.input_blocks.0.0.weight"],
            "noise or velocity.*--base",
        ),
    ],
)
def test_other_files_are_refused(tmp_path, name, keys, message):
    save_file({key: torch.zeros(1) for key in keys}, tmp_path / name)
    with pytest.raises(DiscodError, match=message):
        find_pipeline(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"_class_name": "FluxPipeline"}, "is a FluxPipeline; discod takes"),
        ({"_class_name": "StableDiffusionInpaintPipeline"}, "discod takes"),
        ({"unet": ["my_unet", "MyUnet"]}, "custom code"),
    ],
)
def test_other_families_are_refused(tiny, tmp_path, change, message):
    index = shutil.copytree(tiny["sd1"], tmp_path / "other") / "model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    with pytest.raises(DiscodError, match=message):
        find_pipeline(index.parent)


def test_damaged_and_pickled_weights_are_refused(tiny, tmp_path):
    weights = shutil.copytree(tiny["sd1"], tmp_path / "copy") / "unet/diffusion_pytorch_model.safetensors"
    weights.write_bytes(b"cut off")
    with pytest.raises(DiscodError, match="Cannot load"):
        open_model(find_pipeline(tmp_path / "copy"))
    weights.rename(weights.with_suffix(".bin"))
    with pytest.raises(DiscodError, match="pickled weights are never loaded"):
        find_pipeline(tmp_path / "copy")


def test_a_folder_with_only_half_precision_files_loads(tiny, tmp_path):
    DiffusionPipeline.from_pretrained(tiny["sdxl"]).to(torch.float16).save_pretrained(tmp_path, variant="fp16")
    model = open_model(find_pipeline(tmp_path), "cpu")
    assert {part.dtype for part in (model.unet, model.vae, *model.text.encoders)} == {torch.float32}


def test_a_hub_name_is_read_from_the_hub_cache(tiny, tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--someone--model", "a" * 40
    shutil.copytree(tiny["sd2"], repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert find_pipeline("someone/model").fingerprint == find_pipeline(tiny["sd2"]).fingerprint


def test_a_missing_extra_gives_the_line_that_installs_it(monkeypatch, tiny):
    monkeypatch.setitem(sys.modules, "diffusers", None)
    with pytest.raises(DiscodError, match=r"pip install 'discod\[diffusion\]'"):
        find_pipeline(tiny["sd1"])
