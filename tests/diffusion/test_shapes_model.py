import random

import numpy as np
import pytest
import torch

from discod.diffusion.attention import attention_maps
from discod.diffusion.stage2 import shrunk
from discod.diffusion.start_words import choose_start_ranks
from discod.evaluation.scenes import COLOURS, random_scene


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


def test_shrinking_keeps_a_residuals_direction_and_stops_at_zero():
    residual = torch.tensor([[3.0, -3.0]])
    assert shrunk(residual, 1).tolist() == [pytest.approx([2, -2])]
    assert not shrunk(residual, 4).any()
    assert not shrunk(0 * residual, 0).any()


def test_a_later_word_takes_over_only_from_one_that_the_model_ignores(shapes_model):
    generator = random.Random(0)
    sets = {
        name: shapes_model.to_latents(random_scene(shape, COLOURS["yellow"], generator).picture() for _ in range(8))
        for name, shape in (("a", "circle"), ("b", "star"))
    }
    words = {"shared": ["yellow", "drawing"], "a": ["egg", "sun", "circle"], "b": ["star", "cartoon"]}
    candidates = {name: list(map(shapes_model.text.word_vectors, labels)) for name, labels in words.items()}
    assert choose_start_ranks(shapes_model, candidates, sets, 0) == {"shared": 0, "a": 2, "b": 0}
