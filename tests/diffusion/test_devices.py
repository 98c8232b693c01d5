"""What a GPU would meet: a second device, float16, little memory."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import discod
from discod.diffusion import model as diffusion_model
from discod.diffusion.denoising_loss import real_terms
from discod.diffusion.memory import precision_on
from discod.diffusion.pipeline_files import find_pipeline
from discod.diffusion.residuals import JointTrainer
from discod.diffusion.sampling import sample
from discod.encoders import pretrained
from discod.encoders.embed import embed_set
from discod.inputs.read import table_of
from tests.second_device import DEVICE, SecondDevice, is_on_device

pytestmark = pytest.mark.slow


@pytest.fixture
def second_device(monkeypatch):
    for module in ("discod.diffusion.model", "discod.encoders.hardware"):
        monkeypatch.setattr(f"{module}.choose_device", lambda wanted: DEVICE)
    for cached in (diffusion_model._recent_model, pretrained._recent_encoder):
        cached.cache_clear()
    with SecondDevice():
        yield
    for cached in (diffusion_model._recent_model, pretrained._recent_encoder):
        cached.cache_clear()


def test_the_stand_in_refuses_mixed_devices(second_device):
    here, there = torch.ones(2), torch.ones(2, device=DEVICE)
    assert (there * torch.tensor(2.0)).device == DEVICE and (there.cpu() + here).numpy().tolist() == [2, 2]
    for mixed in (lambda: here + there, lambda: torch.cat([there, here]), lambda: here[there.long()]):
        with pytest.raises(RuntimeError, match="same device"):
            mixed()


@pytest.mark.parametrize(("family", "low_memory"), [("sd1", False), ("sdxl", False), ("sdxl", True)])
def test_every_diffusion_path_runs_on_a_second_device(tiny, run, quick, shapes, second_device, family, low_memory):
    options = {"diffusion": tiny[family], "low_memory": low_memory}
    discod.refine(run, settings=replace(quick, steps=1, synthetic_images=1), **options)
    settings = discod.EditSettings(steps=1, null_text_steps=1)
    files = discod.edit(
        run, shapes("red", "star", 1)[0], prompt="{a}", to="{b}", only="{a}", settings=settings, **options
    )
    files += discod.edit(run, prompt="{a}", to="{b}", settings=settings, **options)
    files += discod.draw(run, "{a}", count=1, steps=2, **options) + discod.attend(run, count=1, steps=1, **options)
    lora = discod.LoraSettings(steps=1, prior="a", prior_images=1)
    files += discod.personalize(run, subject="sks", plain=True, settings=lora, **options).files
    assert all(file.stat().st_size for file in files)
    model = diffusion_model.open_model(find_pipeline(tiny[family]), low_memory=low_memory)
    placed = [is_on_device(next(part.parameters())) for part in (model.unet, model.vae, *model.text.encoders)]
    assert placed == [True] + [not low_memory] * (len(placed) - 1) and model.vae.use_tiling == low_memory


def test_the_encoder_runs_on_a_second_device(tiny_clip, shapes, empty_cache, second_device):
    encoder, pictures = pretrained.open_encoder(tiny_clip, precision="float32"), shapes("red", "star", 2)
    assert is_on_device(encoder.transformers_model.token_table)
    assert encoder.embed_images(pictures) == pytest.approx(encoder.embed_with_patches(pictures)[0], abs=1e-5)
    assert encoder.embed_texts(["a"]).shape == (1, 24)

    from discod.naming.pez import pez

    sets = [encoder.embed_images(pictures), encoder.embed_images(shapes("red", "circle", 2))]
    assert pez(sets, encoder.transformers_model, discod.PezSettings(steps=2), 0, lambda *_: None).steps_done == 2


def test_a_gpu_gets_larger_batches(tiny_clip, empty_cache):
    files, sizes = pretrained.open_encoder(tiny_clip).files, []
    encoder = pretrained.PretrainedEncoder(files, "cuda:0", "float32")
    encoder.embed_images = lambda pictures: sizes.append(len(pictures)) or np.ones((len(pictures), 4))
    embed_set(table_of([Image.new("RGB", (8, 8), (n, 0, 0)) for n in range(100)], "many"), encoder)
    assert sizes == [64, 36]


def test_a_card_without_bfloat16_takes_float16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    assert precision_on(torch.device("cuda"), "auto") == precision_on(torch.device("mps"), "auto") == "float16"


def fresh_model(folder, precision):
    return diffusion_model._recent_model.__wrapped__(find_pipeline(folder), torch.device("cpu"), precision, False)


def test_float16_keeps_small_gradients(tiny, quick):
    def gradient(precision):
        model = fresh_model(tiny["sd1"], precision)
        latents = torch.randn(2, *model.latent_shape, generator=torch.Generator().manual_seed(0))
        terms = [replace(term, weight=1e-4) for term in real_terms({"a": latents})]  # as small as at full size
        start = {name: model.text.word_vectors(name) for name in ("shared", "a")}
        (trainer := JointTrainer(model, start, terms, quick, 0)).step()
        return trainer.residuals["a"].grad.flatten()

    assert torch.cosine_similarity(gradient("float16"), gradient("float32"), 0, eps=1e-30) > 0.99


def test_float16_survives_attention_that_would_overflow(tiny):
    model = fresh_model(tiny["sd2"], "float16")
    for name, layer in model.unet.named_modules():
        if name.endswith("attn1.to_q"):
            layer.weight.data *= 2e5
    assert sample(model, [["a"]], [0], steps=1).isfinite().all()


def test_running_out_of_memory_is_one_line_with_flags(tiny, run, command, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation.")

    monkeypatch.setattr(diffusion_model.DiffusionModel, "predict", fail)
    for arguments in (("draw", run), ("personalize", run, "--subject", "sks", "--plain", "-y")):
        done = command(*arguments, "--diffusion", tiny["sd1"])
        assert (done.returncode, "--low-memory" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_the_doctor_runs_every_path_and_names_what_fails(tiny, command, tmp_path):
    done = command("doctor", "--diffusion", tiny["sdxl"])
    assert done.returncode == 0, done.stdout
    passed = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("ok")]
    assert {"versions", "device", "encoder", "pez", "refine", "edit", "personalize"} <= set(passed)
    assert "yellow, star, triangle" in done.stdout
    failed = command("doctor", "--diffusion", tmp_path)
    assert (failed.returncode, "model_index.json" in failed.stdout) == (2, True)
