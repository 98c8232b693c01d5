"""SD 1.5, 2.1 and XL in small, with random weights, against diffusers' own pipelines."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import DDIMInverseScheduler, DDPMScheduler, DiffusionPipeline
from PIL import Image
from safetensors.torch import load_file

import discod
from discod.diffusion.attention import attention_maps
from discod.diffusion.denoising_loss import noisy_batches, predict_jointly, real_terms
from discod.diffusion.inversion import invert
from discod.diffusion.model import open_model
from discod.diffusion.pipeline_files import find_pipeline
from discod.diffusion.residuals import JointTrainer
from discod.results.comparison.record import first_concepts

pytestmark = pytest.mark.slow

every_family = pytest.mark.parametrize("family", ["sd1", "sd2", "sdxl"])


def largest_difference(picture, path):
    return np.abs(np.asarray(picture, int) - np.asarray(Image.open(path), int)).max()


@every_family
def test_a_stock_pipeline_draws_the_same_picture_from_the_exported_files(tiny, run, quick, family):
    moving = replace(quick, adaptive=False)  # with random weights, no residual would pay
    shared, a, _ = discod.refine(run, diffusion=tiny[family], settings=moving).embeddings
    (before,) = discod.draw(run, "a {shared}, {a}!", count=1, seed=8, before=True)
    _, after = discod.draw(run, "a {shared}, {a}!", count=2, seed=7)

    stock = DiffusionPipeline.from_pretrained(tiny[family])
    for embedding in (shared, a):
        if family == "sdxl":
            tensors = load_file(embedding.file)
            stock.load_textual_inversion(tensors["clip_l"], embedding.token, stock.tokenizer, stock.text_encoder)
            stock.load_textual_inversion(tensors["clip_g"], embedding.token, stock.tokenizer_2, stock.text_encoder_2)
            stock.text_encoder_2.text_model.eos_token_id = stock.tokenizer_2.eos_token_id
        else:
            stock.load_textual_inversion(embedding.file)

    def drawn(prompt):
        return stock(prompt, num_inference_steps=3, generator=torch.Generator().manual_seed(8)).images[0]

    assert largest_difference(drawn(f"a {shared.token}, {a.token}!"), after) <= 1
    assert largest_difference(drawn(f"a {shared.label}, {a.label}!"), before) <= 1
    assert largest_difference(Image.open(before), after) > 5
    assert Path(shared.file).stem == "yellow-shared"
    assert {len(tensor) for tensor in load_file(shared.file).values()} == {len("yellow")}


@every_family
def test_the_loss_is_zero_for_the_prediction_that_the_scheduler_expects(tiny, family):
    model = open_model(find_pipeline(tiny[family]))
    assert model.family == family
    clean, noise = torch.randn(2, 1, *model.latent_shape, generator=torch.Generator().manual_seed(0))
    times = torch.tensor([601])
    model.schedule.set_timesteps(10)
    step = model.schedule.step(model.target(clean, noise, times), 601, model.schedule.add_noise(clean, noise, times))
    torch.testing.assert_close(step.pred_original_sample, clean, atol=1e-5, rtol=0)


def stock_parts(folder, picture, prompt):
    """The latents, and a call of the UNet, as diffusers' training scripts make them."""
    stock = DiffusionPipeline.from_pretrained(folder)
    latents = stock.vae.encode(stock.image_processor.preprocess(picture)).latent_dist.mean
    encoded = stock.encode_prompt(prompt, device="cpu", num_images_per_prompt=1, do_classifier_free_guidance=False)
    added = None
    if len(encoded) == 4:
        sizes = stock._get_add_time_ids(picture.size, (0, 0), picture.size, torch.float32, 24)
        added = {"text_embeds": encoded[2], "time_ids": sizes}

    def predict(noisy, time):
        return stock.unet(noisy, time, encoded[0], added_cond_kwargs=added).sample

    return latents * stock.vae.config.scaling_factor, predict, stock.scheduler.config


@every_family
@torch.no_grad()
def test_the_loss_is_that_of_diffusers_training_scripts(tiny, family, shapes):
    model = open_model(find_pipeline(tiny[family]))
    picture = model.square(shapes("red", "star", 1)[0])
    words = {"shared": model.text.word_vectors("red"), "a": model.text.word_vectors("star")}
    (batch,) = noisy_batches(model, real_terms({"a": model.to_latents([picture])}), 1, np.random.default_rng(0))

    latents, predict, config = stock_parts(tiny[family], picture, "the photo of red star")
    schedule = DDPMScheduler.from_config(config)
    signal = schedule.alphas_cumprod[batch.times]
    noise = (batch.noisy - signal.sqrt() * latents) / (1 - signal).sqrt()
    target = schedule.get_velocity(latents, noise, batch.times) if family == "sd2" else noise
    expected = torch.nn.functional.mse_loss(
        predict(schedule.add_noise(latents, noise, batch.times), batch.times), target
    )
    assert batch.errors(predict_jointly(model, words, batch)).item() == pytest.approx(expected.item(), rel=1e-4)


@every_family
@torch.no_grad()
def test_unrefined_inversion_is_that_of_diffusers(tiny, family, shapes):
    model = open_model(find_pipeline(tiny[family]))
    picture = model.square(shapes("red", "star", 1)[0])
    ours = invert(model, model.to_latents([picture]), model.text.encode([["a star"]]), steps=5, rounds=0).start

    latents, predict, config = stock_parts(tiny[family], picture, "a star")
    inverse = DDIMInverseScheduler.from_config(
        config, timestep_spacing="trailing", clip_sample=False, set_alpha_to_one=True
    )
    inverse.set_timesteps(5)
    for time in inverse.timesteps:
        latents = inverse.step(predict(latents, time), time, latents).prev_sample
    torch.testing.assert_close(ours, latents, atol=1e-4, rtol=1e-4)


@every_family
def test_small_passes_and_gradient_checkpointing_leave_the_gradient_alone(tiny, quick, family, monkeypatch):
    model = open_model(find_pipeline(tiny[family]))
    start = {name: model.text.word_vectors(name) for name in ("shared", "a", "b")}
    terms = real_terms({name: torch.randn(3, *model.latent_shape) for name in "ab"})

    def gradient():
        trainer = JointTrainer(model, start, terms, replace(quick, batch=3), seed=0)
        trainer.step()
        return torch.cat([residual.grad for residual in trainer.residuals.values()])

    whole = gradient()
    monkeypatch.setattr(model, "pass_size", 2)
    model.unet.enable_gradient_checkpointing()
    split = gradient()
    model.unet.disable_gradient_checkpointing()
    assert whole.abs().min() > 0
    torch.testing.assert_close(split, whole, atol=1e-4 * whole.abs().max(), rtol=0)


@every_family
def test_mixed_precision_follows_float32(tiny, run, quick, family):
    def refined(precision):
        return discod.refine(run, diffusion=tiny[family], settings=quick, precision=precision, overwrite=True)

    mixed, full = refined("bfloat16").losses, refined("float32").losses
    assert mixed != full
    assert mixed == pytest.approx(full, rel=0.03)


@every_family
def test_attention_keeps_a_photos_proportions_and_restores_the_processors(tiny, family):
    model = open_model(find_pipeline(tiny[family]))
    usual = model.unet.attn_processors
    picture = model.fitted(Image.effect_noise((300, 200), 60).convert("RGB"))
    maps = attention_maps(model, picture, ["a", model.text.word_vectors("red"), model.text.word_vectors("cat")], 2)
    assert picture.size == (20, 12)
    assert maps.shape == (2, 12, 20)
    assert not np.allclose(maps[0], maps[1])
    assert model.unet.attn_processors == usual


def test_pez_tokens_carry_over_only_to_the_same_tokenizer(tiny, tiny_clip, shapes):
    sets = shapes("red", "star", 2), shapes("red", "circle", 2)
    options = {"words": ["cat"], "only_words": True, "method": "pez", "pez": discod.PezSettings(steps=2, tokens=4)}
    concept = first_concepts(discod.compare(*sets, encoder=tiny_clip, **options))["shared"]
    text = open_model(find_pipeline(tiny["sd1"])).text
    assert torch.equal(
        text.concept_vectors(concept), text.encoders[0].get_input_embeddings().weight[concept.tokens.ids]
    )
    assert not torch.equal(text.concept_vectors(concept), text.word_vectors(concept.label))
    foreign = replace(concept, tokens=replace(concept.tokens, pieces=["▁other"] * 4))
    assert torch.equal(text.concept_vectors(foreign), text.word_vectors(concept.label))
