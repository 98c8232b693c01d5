"""What the small diffusion models draw, and what refining and editing with them achieve."""

import itertools
import json
import random

import numpy as np
import pytest
from PIL import Image

import discod
from discod.diffusion.sampling import sample
from discod.evaluation import claims, wordless
from discod.evaluation.checker import read_picture
from discod.evaluation.scenes import COLOURS, OUTLINES, random_scene
from discod.evaluation.synthetic import METHODS
from discod.settings import PRESETS, RefineSettings


def test_it_draws_what_is_asked_for(shapes_model):
    right = []
    for seed, asked in enumerate(itertools.product(COLOURS, OUTLINES)):
        latents = sample(shapes_model, [["a {} {}".format(*asked)]], [seed, 100 + seed])
        right += [(seen.colour, seen.shape) == asked for seen in map(read_picture, shapes_model.to_pictures(latents))]
    assert np.mean(right) >= 0.9


def test_refinement_finds_a_colour_between_words(shapes_folder, tmp_path):
    rgb, generator = (35, 125, 165), random.Random(0)
    sets = [[random_scene(shape, rgb, generator).picture() for _ in range(6)] for shape in ("star", "heart")]
    discod.compare(*sets).save(tmp_path)
    discod.refine(tmp_path, diffusion=shapes_folder)

    def error(before):
        files = discod.draw(tmp_path, "the photo of {shared}", count=8, before=before)
        return np.mean([np.linalg.norm(np.subtract(read_picture(Image.open(file)).rgb, rgb)) for file in files])

    assert error(before=False) < error(before=True) / 2


@pytest.mark.parametrize("concept", ["shape 1", "texture 2"])
def test_the_model_of_families_can_draw_what_it_was_never_shown(shapes_folder, concept):
    model = claims.open_model(claims.find_pipeline(shapes_folder.with_name("families")))
    assert wordless.freely_inverted(model, concept) >= 0.75


def test_the_benchmark_scores_its_edits(command, shapes_folder, short_edit_benchmark):
    figures = json.loads(command("bench", "edit", "--diffusion", shapes_folder, "--edits", 2, "--json").stdout)
    assert figures["methods"]["discod"]["success"] == 1
    assert figures["psnr"]["null_text_alone"] > figures["psnr"]["ddim"]


def test_the_command_scores_every_method(command, shapes_folder, tiny_clip, monkeypatch):
    monkeypatch.setitem(PRESETS, "default", RefineSettings(steps=3, synthetic_images=4))
    monkeypatch.setattr("discod.evaluation.synthetic.COMPOSITION_PICTURES", 2)
    monkeypatch.setitem(PRESETS, "paper", RefineSettings(steps=2, synthetic_images=2, anchor=1, adaptive=False))
    monkeypatch.setattr("discod.evaluation.synthetic._MAX_ROUNDS", 2)
    options = ("--pairs", 1, "--pez-steps", 2, "--judge", tiny_clip, "--json")
    methods = json.loads(command("bench", "synthetic", "--diffusion", shapes_folder, *options).stdout)["methods"]
    assert list(methods) == list(METHODS)
    assert (methods["no_stage2"]["discovery"], methods["no_stage2"]["composition"]) == (1, 1)
