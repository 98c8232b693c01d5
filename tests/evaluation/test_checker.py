import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter

from discod.evaluation.checker import read_picture
from discod.evaluation.examples import COLOURS as EXAMPLE_COLOURS
from discod.evaluation.examples import SHAPES, draw_shape
from discod.evaluation.scenes import COLOURS, OUTLINES, random_scene


@pytest.mark.parametrize("shape", OUTLINES)
@given(colour=st.sampled_from(list(COLOURS)), seed=st.integers())
def test_drawn_shapes_are_read_through_blur_and_noise(shape, colour, seed):
    picture = random_scene(shape, COLOURS[colour], random.Random(seed)).picture().filter(ImageFilter.GaussianBlur(0.6))
    noisy = np.asarray(picture) + np.random.default_rng(abs(seed)).normal(0, 5, (64, 64, 3))
    reading = read_picture(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)))
    assert (reading.colour, reading.shape) == (colour, shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_from_another_renderer_are_read(shape):
    for colour in EXAMPLE_COLOURS:
        reading = read_picture(draw_shape(colour, shape, random.Random(colour)))
        assert (reading.colour, reading.shape) == (colour, shape)


@pytest.mark.parametrize("colour", ["darkorange", "teal", "hotpink", "saddlebrown", "black", "chartreuse"])
def test_other_colours_have_no_name(colour):
    picture = Image.new("RGB", (64, 64), "white")
    picture.paste(colour, (12, 12, 50, 50))
    assert (read_picture(picture).colour, read_picture(picture).shape) == (None, "square")


@pytest.mark.parametrize(
    "paint",
    [
        lambda pen: None,
        lambda pen: pen.ellipse((6, 16, 58, 48), "red"),
        lambda pen: pen.ellipse((8, 8, 56, 56), outline="red", width=12),
        lambda pen: pen.rectangle((8, 18, 56, 46), "red"),
        lambda pen: pen.pieslice((8, 8, 56, 56), 0, 270, "red"),
        lambda pen: [pen.ellipse(box, "red") for box in ((4, 4, 30, 30), (34, 34, 60, 60))],
    ],
)
def test_other_figures_have_no_shape(paint):
    picture = Image.new("RGB", (64, 64), "white")
    paint(ImageDraw.Draw(picture))
    assert read_picture(picture).shape is None
