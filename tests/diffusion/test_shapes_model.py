import random

import numpy as np
import pytest
import torch

from discod.diffusion import memory
from discod.diffusion.attention import attention_maps
from discod.diffusion.checkpoints import TrainingCheckpoint
from discod.diffusion.denoising_loss import real_terms
from discod.diffusion.residuals import AdaptiveTrainer
from discod.diffusion.start_words import choose_start_ranks
from discod.evaluation.scenes import COLOURS, random_scene
from discod.evaluation.wordless import TINTS
from discod.settings import RefineSettings


@pytest.mark.parametrize("name", ["shapes", "families"])
def test_it_is_small_and_names_no_machine(shapes_folder, name):
    folder = shapes_folder.with_name(name)
    assert 1e6 < sum(path.stat().st_size for path in folder.rglob("*")) < 15e6
    assert not [path for path in folder.rglob("*.json") if "_name_or_path" in path.read_text()]


def test_attention_is_dense_on_the_shape(shapes_model):
    scene = random_scene("heart", COLOURS["red"], random.Random(0))
    prompt = ["a red", shapes_model.text.word_vectors("heart")]
    (heat,), inside = attention_maps(shapes_model, scene.picture(), prompt, 12), np.asarray(scene.mask()) > 127
    assert heat[inside].mean() > 2 * heat[~inside].mean()


@pytest.mark.parametrize(
    ("colours", "shapes", "words", "lacking"),
    [
        (["colour 7"] * 2, ["heart", "square"], ["blue", "heart", "square"], "shared"),
        (["colour 7", "red"], ["heart"] * 2, ["heart", "blue", "red"], "a"),
    ],
)
def test_the_concept_that_lacks_a_word_gains_most_and_no_gain_is_no_move(shapes_model, colours, shapes, words, lacking):
    generator, settings = random.Random(0), RefineSettings(steps=36, batch=3)
    sets = {
        name: shapes_model.to_latents(
            random_scene(shape, (COLOURS | TINTS)[colour], generator).picture() for _ in range(10)
        )
        for name, colour, shape in zip("ab", colours, shapes, strict=True)
    }
    start = dict(zip(("shared", "a", "b"), map(shapes_model.text.word_vectors, words), strict=True))
    trainer = AdaptiveTrainer(shapes_model, start, real_terms(sets), settings, 0)
    TrainingCheckpoint().train(trainer)
    assert max(trainer.gains, key=trainer.gains.get) == lacking
    assert bool(trainer.gains["shared"]) == (lacking == "shared")
    assert all(vectors.equal(start[name]) == (not trainer.gains[name]) for name, vectors in trainer.result().items())


def test_attention_does_without_the_call_that_gives_nan_on_mps(shapes_model, monkeypatch):
    monkeypatch.setattr("diffusers.models.attention_processor.Attention.get_attention_scores", pytest.fail)
    picture = random_scene("heart", COLOURS["red"], random.Random(0)).picture()
    assert np.isfinite(attention_maps(shapes_model, picture, [shapes_model.text.word_vectors("heart")], 2)).all()


def test_apples_gpu_gets_half_precision_and_is_treated_as_a_small_card(shapes_model, monkeypatch):
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 2**20)
    assert memory.precision_on(torch.device("mps"), "auto") == "float16"
    assert memory.is_tight(shapes_model.pipeline, torch.device("mps"))


def test_a_later_word_takes_over_only_from_one_that_the_model_ignores(shapes_model):
    generator = random.Random(0)
    sets = {
        name: shapes_model.to_latents(random_scene(shape, COLOURS["yellow"], generator).picture() for _ in range(8))
        for name, shape in (("a", "circle"), ("b", "star"))
    }
    words = {"shared": ["yellow", "drawing"], "a": ["egg", "sun", "circle"], "b": ["star", "cartoon"]}
    candidates = {name: list(map(shapes_model.text.word_vectors, labels)) for name, labels in words.items()}
    assert choose_start_ranks(shapes_model, candidates, sets, 0) == {"shared": 0, "a": 2, "b": 0}
