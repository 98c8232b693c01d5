import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import discod
from discod.diffusion.alignment import read_words, token_map
from discod.diffusion.edits import describe_change, edited_pictures
from discod.diffusion.inversion import invert, tune_null_text
from discod.diffusion.prompt_to_prompt import draw_edit
from discod.evaluation.applications import is_edited, psnr
from discod.evaluation.checker import read_picture
from discod.evaluation.scenes import COLOURS, random_scene

pytestmark = pytest.mark.slow

QUICK = discod.EditSettings(null_text_steps=0)


def pixels(picture):
    return np.asarray(picture if isinstance(picture, Image.Image) else Image.open(picture), int)


def photo(shape="star", colour="blue"):
    return random_scene(shape, COLOURS[colour], random.Random(3)).picture()


def shares_of(model, source, target):
    concepts = {"a": torch.zeros(3, 64), "b": torch.zeros(2, 64)}
    return token_map(*(read_words(text, concepts, model.text) for text in (source, target)), 77)


def test_many_token_concepts_align(shapes_model):
    swapped = shares_of(shapes_model, "a {a} star", "a {b} star")
    assert (swapped[2:5, 2:4] == 0.5).all()
    assert swapped[5, 4] == swapped[6, 5] == 1
    added = shares_of(shapes_model, "a star", "A {a} star")
    assert not added[:, 2:5].any()
    assert added[1, 1] == added[2, 5] == 1


@given(*[st.lists(st.sampled_from(["red", "Zebra's", "{a}", "{b}", ",", "12", "x-ray"]), max_size=6)] * 2)
def test_words_cover_their_tokens_and_no_attention_is_made_up(shapes_model, source, target):
    assert shares_of(shapes_model, " ".join(source), " ".join(target)).sum(1).max() <= 1 + 1e-6
    last = torch.zeros(1, 64)
    words = read_words(" ".join(source), {"a": last, "b": last}, shapes_model.text)
    assert shapes_model.text.spans([*words.parts, last])[-1][0] == words.end


@pytest.mark.parametrize("family", ["sd1", "sd2", "sdxl"])
def test_a_drawn_source_is_what_draw_gives_and_strength_0_keeps_it(run, tiny, family):
    options = {"diffusion": tiny[family], "seed": 5}
    (drawn,) = discod.draw(run, "a {a}", count=1, **options)
    same, changed = discod.edit(run, prompt="a {a}", to="a {shared} {b}", strength=[0, 1], **options)
    assert np.abs(pixels(same) - pixels(drawn)).max() <= 1 < np.abs(pixels(changed) - pixels(drawn)).max()


@pytest.mark.parametrize("family", ["sd1", "sd2", "sdxl"])
def test_a_photo_stays_upright_at_its_size(run, tiny, family, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo().resize((150, 50)).save(tmp_path / "photo.jpg", exif=exif)
    options = {
        "diffusion": tiny[family],
        "settings": replace(QUICK, null_text_steps=1),
        "only": "{a}",
        "weights": {"{b}": 2},
    }
    (file,) = discod.edit(run, tmp_path / "photo.jpg", prompt="a {a}", to="a {b}", **options)
    assert Image.open(file).size == (50, 150)


def test_inversion_finds_noise_that_draws_the_photo_again(shapes_model):
    """The correction is turned off, because it would give back the photo whatever the noise."""
    model, original = shapes_model, photo()
    no_change = describe_change(model, {}, ("a blue star", "a blue star"), QUICK)

    def inverted(**options):
        trajectory = invert(model, model.to_latents([original]), no_change.condition[[0]], model.steps, **options)
        return replace(trajectory, corrects=False)

    def quality(trajectory, guidance):
        return psnr(model.to_pictures(draw_edit(model, trajectory, no_change, 1, guidance)[0][1:])[0], original)

    trajectory = inverted()
    assert quality(trajectory, 1) > max(28, quality(inverted(rounds=0), 1) + 2)
    untuned = quality(trajectory, model.guidance)
    tune_null_text(trajectory, no_change.condition[[0]], model.guidance, model.null_text_steps)
    assert quality(trajectory, model.guidance) > untuned + 1


def test_the_command_recolours_a_photo_in_a_sweep(command, run, shapes_folder, tmp_path):
    photo().save(tmp_path / "photo.png")
    options = ("--prompt", "a blue star", "--to", "a {shared} star", "--strength", "0,1", "-o", tmp_path / "strip.png")
    done = command("edit", run, tmp_path / "photo.png", *options, "--diffusion", shapes_folder, "--json")
    same, edited = (read_picture(Image.open(file)) for file in json.loads(done.stdout)["files"])
    assert is_edited(read_picture(photo()), same, "blue")
    assert is_edited(read_picture(photo()), edited, "yellow")
    assert Image.open(tmp_path / "strip.png").size == (3 * 64, 64)
    assert "a blue star → a {shared} star" in (run / "report.html").read_text()
    assert "already exists" in command("edit", run, tmp_path / "photo.png", *options).stderr


def test_a_local_edit_leaves_the_background(shapes_model):
    prompts, corners = ("a blue star, white", "a red star, grey"), np.ix_([0, -1], [0, -1])
    scene, moved = random_scene("star", COLOURS["blue"], random.Random(1), (246, 246, 246)), {}
    start, inside = scene.picture(), np.asarray(scene.mask()) > 127
    for only in ((), ("star",)):
        change = describe_change(shapes_model, {}, prompts, QUICK, only=only)
        edited = edited_pictures(shapes_model, start, change, [1], QUICK)[1]
        moved[only] = np.median(np.abs(pixels(edited) - pixels(start))[corners])
        assert np.linalg.norm(np.median(pixels(edited)[inside], axis=0) - COLOURS["red"]) < 50
    assert moved["star",] < 5 < 30 < moved[()]


def test_a_weight_scales_a_words_effect(shapes_model):
    def distance_from_red(weight):
        change = describe_change(shapes_model, {}, ("a star", "a red star"), QUICK, {"red": weight})
        edited = edited_pictures(shapes_model, photo(), change, [1], QUICK)[1]
        return np.linalg.norm(np.subtract(read_picture(edited).rgb, COLOURS["red"]))

    assert distance_from_red(1) < distance_from_red(0) / 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"to": "a {c}"}, "Unknown placeholder"),
        ({"to": "a " * 80}, "at most 75"),
        ({"only": "cat"}, "'cat' is not in"),
        ({"weights": {"star": 2}, "to": "a starfish"}, "'star' is not in"),
        ({"strength": float("nan")}, "finite"),
        ({"photo": "absent.png"}, "Cannot read absent.png"),
        ({"output": "edit.doc"}, ".png"),
    ],
)
def test_mistakes_are_named(run, shapes_folder, options, cause):
    with pytest.raises(discod.DiscodError, match=cause):
        discod.edit(run, prompt="a star", diffusion=shapes_folder, **options)
    assert not (run / "diffusion").exists()


def test_a_moved_shape_is_no_success():
    before = read_picture(photo())
    assert is_edited(before, read_picture(photo(colour="red")), "red")
    assert not is_edited(
        before, read_picture(photo(colour="red").rotate(0, translate=(5, 0), fillcolor=photo().getpixel((0, 0)))), "red"
    )
    assert not is_edited(before, read_picture(photo("heart", "red")), "red")
