import io
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

import discod
from discod.diffusion import lora
from discod.diffusion.model import open_model
from discod.diffusion.pipeline_files import find_pipeline, load_pipeline
from discod.diffusion.sampling import sample

pytestmark = pytest.mark.slow

QUICK = discod.LoraSettings(steps=4, learning_rate=0.02)


def train(photos, model, **options):
    return discod.personalize(photos, subject="sks toy", diffusion=model, **{"settings": QUICK} | options)


@pytest.mark.parametrize("family", ["sd1", "sd2", "sdxl"])
def test_both_files_draw_in_a_stock_pipeline_as_the_trained_model_does(run, tiny, family):
    files = train(run, tiny[family]).files
    model, tensors = open_model(find_pipeline(tiny[family])), safetensors.torch.load_file(files[0])

    def ours():
        return np.asarray(model.to_pictures(sample(model, [["sks toy"]], [1]))[0], int)

    untrained = ours()
    with lora.adapted(model, QUICK, 0) as weights:
        for name, weight in weights.items():
            weight.data = tensors["unet." + name.replace(".default", "")]
        trained = ours()
    assert np.array_equal(ours(), untrained)
    assert np.abs(trained - untrained).max() > 5
    assert all(key.startswith("lora_unet_") for key in safetensors.torch.load_file(files[1]))
    for file in files[:2]:
        stock = load_pipeline(find_pipeline(tiny[family]), torch.float32)
        stock.load_lora_weights(file.parent, weight_name=file.name)
        options = {"num_inference_steps": 3, "generator": torch.Generator().manual_seed(1)}
        assert np.abs(np.asarray(stock("sks toy", **options).images[0], int) - trained).max() <= 1


def test_a_stopped_training_resumes_to_the_same_weights(run, tiny, tmp_path):
    options = {"settings": replace(QUICK, prior="a toy", prior_images=2)}
    whole, seen = train(run, tiny["sd2"], output=tmp_path / "whole", **options), []

    def stop(stage, done, total):
        if (stage, done) == ("Training", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(run, tiny["sd2"], progress=stop, **options)
    with pytest.raises(discod.DiscodError, match="other settings"):
        train(run, tiny["sd2"])
    resumed = train(run, tiny["sd2"], progress=lambda *call: seen.append(call[:2]), **options)
    assert ("Training", 1) not in seen
    assert resumed.files[0].read_bytes() == whole.files[0].read_bytes()
    with pytest.raises(discod.DiscodError, match="already exists"):
        train(run, tiny["sd2"])


def test_plain_captions_name_the_subject_alone(run, tiny):
    found = discod.personalize(run, subject="sks toy", captions_only=True, output=run / "copies").captions
    assert all("background" in caption for caption in found.values())
    assert set(train(run, tiny["sd1"], plain=True).captions.values()) == {"a photo of sks toy"}


def test_a_user_at_a_terminal_edits_the_captions(command, folder_of, tiny, tmp_path, monkeypatch):
    photos, typed = folder_of("toy", "red", "star", 2), io.StringIO("e\nmy own words\n\ny\n")
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    options = ("--subject", "sks toy", "--diffusion", tiny["sd1"], "--steps", 1, "-o", tmp_path / "lora", "--json")
    done = command("personalize", photos, *options)
    trained_on = [photo["caption"] for photo in json.loads((tmp_path / "lora" / "lora.json").read_text())["photos"]]
    assert trained_on[0] == "my own words"
    assert trained_on[1].startswith("a photo of sks toy")
    assert list(json.loads(done.stdout)["captions"].values()) == trained_on


@pytest.mark.parametrize(
    ("subject", "cause"), [("sks {c}", "Unknown placeholder"), ("sks " * 40, "at most 75"), (" ", "needs a name")]
)
def test_mistakes_are_named_before_training(run, tiny, subject, cause):
    with pytest.raises(discod.DiscodError, match=cause):
        discod.personalize(run, subject=subject, diffusion=tiny["sd1"])
    assert not (run / "lora").exists()


def test_a_missing_image_is_named(run, tiny):
    next((run / "images").iterdir()).unlink()
    with pytest.raises(discod.DiscodError, match="Missing or changed"):
        train(run, tiny["sd1"])


def test_the_benchmark_captions_the_background_and_scores_both_methods(command, shapes_folder):
    """With this seed the subject is seen on black only. Whether the captions help is for the benchmark to say."""
    options = ("--seeds", 1, "--seed", 7, "--steps", 1, "--pez-steps", 0, "--json")
    figures = json.loads(command("bench", "personalize", "--diffusion", shapes_folder, *options).stdout)
    assert figures["captions"] and all("black background" in caption for caption in figures["captions"])
    assert all(0 <= figures["methods"][method]["success"] <= 1 for method in ("discod", "plain"))
