"""The paper's claim about leaks in stage 2, as a contrast in which only the claimed cause differs."""

import random
from dataclasses import replace

import numpy as np

import discod
from discod.diffusion.prompts import fill, photo_of
from discod.diffusion.sampling import sample
from discod.diffusion.stage2 import run_stage2
from discod.evaluation.checker import read_picture
from discod.evaluation.scenes import COLOURS, random_scene


def test_the_synthetic_sets_keep_the_shared_colour_out_of_the_distinct_concepts(shapes_model):
    """Without them the colour goes to whichever concept happens to learn it first, so the claim is about the mean."""
    pairs = [("green", "star", "heart"), ("purple", "circle", "cross"), ("red", "square", "triangle")]
    figures = [leaks(shapes_model, *pair, seed) for seed, pair in enumerate(pairs)]
    unanchored, anchored, in_shared, right_shape = np.mean(figures, axis=0)
    assert anchored <= 0.4 and unanchored >= anchored + 0.25, figures  # by chance, one picture in five has the colour
    assert in_shared >= 0.6 and right_shape >= 0.75, figures


def leaks(shapes_model, colour, a, b, seed):
    """The shared concept starts from a word with no colour, so one of the concepts must learn the sets' colour."""
    model, generator, shapes = shapes_model, random.Random(seed), {"a": a, "b": b}
    pictures = {
        name: [random_scene(shape, COLOURS[colour], generator).picture() for _ in range(8)]
        for name, shape in shapes.items()
    }
    words = {"shared": "object"} | shapes
    ranked = {
        name: [discod.Concept(id=f"{name}-1", label=word, kind="object", share=1, examples=[])]
        for name, word in words.items()
    }

    def train_and_draw(settings):
        concepts = run_stage2(model, ranked, pictures, settings, seed).vectors
        drawn = {}
        for number, name in enumerate(words):
            latents = sample(model, [fill(photo_of(name), concepts)], range(10 * number, 10 * number + 10))
            drawn[name] = [read_picture(picture) for picture in model.to_pictures(latents)]
        return drawn

    def share_in_colour(drawn, *names):
        return np.mean([reading.colour == colour for name in names for reading in drawn[name]])

    # The paper's joint training. From this start, its anchor of 1 only reduces the leak.
    settings = discod.RefineSettings(
        steps=60, learning_rate=1.5e-3, batch=2, synthetic_images=12, anchor=6, shared_anchor=0.3, adaptive=False
    )
    anchored = train_and_draw(settings)
    unanchored = train_and_draw(replace(settings, synthetic_images=1, anchor=0, shared_anchor=0))

    right_shape = np.mean([reading.shape == shape for name, shape in shapes.items() for reading in anchored[name]])
    in_distinct = [share_in_colour(drawn, "a", "b") for drawn in (unanchored, anchored)]
    return *in_distinct, share_in_colour(anchored, "shared"), right_shape
