"""Measure stage 2 on the small model: python benchmarks/measure_diffusion.py MEASURE..."""

import argparse
import itertools
import random
from dataclasses import replace
from pathlib import Path

import numpy as np

import discod
from discod.diffusion.attention import attention_maps
from discod.diffusion.model import DiffusionModel, open_model
from discod.diffusion.pipeline_files import find_pipeline
from discod.diffusion.prompts import photo_of
from discod.diffusion.sampling import sample
from discod.evaluation import synthetic, wordless, worlds
from discod.evaluation.checker import read_picture
from discod.evaluation.scenes import COLOURS, OUTLINES, random_scene


def accuracy(model: DiffusionModel) -> None:
    """How often the model draws what it is asked for."""
    both = list(itertools.product(COLOURS, OUTLINES))
    prompts = {"both": both, "colour": [(c, None) for c in COLOURS], "shape": [(None, s) for s in OUTLINES]}
    seeds = itertools.count()
    for name, asked in prompts.items():
        right = []
        for colour, shape in asked:
            prompt = " ".join(filter(None, [photo_of(), colour, shape]))
            pictures = model.to_pictures(sample(model, [[prompt]], list(itertools.islice(seeds, 10))))
            readings = map(read_picture, pictures)
            right += [colour in (None, seen.colour) and shape in (None, seen.shape) for seen in readings]
        print(f"{name:7} {np.mean(right):.3f} of {len(right)} pictures")


def inversion(model: DiffusionModel) -> None:
    """Whether the model can draw the shapes and stripes that it has no word for, and was never shown."""
    for concept in (*wordless.SHAPES, *wordless.TEXTURES):
        print(f"{concept:10} {wordless.freely_inverted(model, concept):.2f}", flush=True)


def attention(model: DiffusionModel) -> None:
    """The density of a concept's attention on the shape against off it, in drawn scenes with exact masks."""
    generator, ratios = random.Random(0), []
    for name, shape in itertools.product(COLOURS, OUTLINES):
        scene = random_scene(shape, COLOURS[name], generator)
        prompt = [photo_of(), model.text.word_vectors(name), model.text.word_vectors(shape)]
        maps, inside = attention_maps(model, scene.picture(), prompt, model.steps), np.asarray(scene.mask()) > 127
        ratios.append(maps[:, inside].mean(1) / maps[:, ~inside].mean(1))
    for name, ratio in zip(("colour", "shape"), np.transpose(ratios), strict=True):
        dense = np.sum(ratio >= 2)
        print(f"{name:7} mean {ratio.mean():.2f}, least {ratio.min():.2f}, 2 or more in {dense} of {len(ratio)}")


def rates(model: DiffusionModel) -> None:
    """The baselines at several learning rates, on pairs of another seed than the benchmark's."""
    world = worlds.shapes_world()
    bench = synthetic.Bench(model, world, None, discod.compare, discod.PezSettings(), discod.RefineSettings())
    grids = {"ti": (3e-4, 1e-3, 3e-3, 1e-2), "ucd": (3e-4, 1e-3, 3e-3, 1e-2), "ti_from_words": (2e-4, 1e-3)}
    for method, grid in grids.items():
        for rate in grid:
            at_rate, pairs = replace(bench, rates={method: rate}), worlds.choose_pairs(world, 4, seed=1)
            scores = synthetic.run_benchmark(at_rate, pairs, [method], 0, 1, lambda *_: None)["methods"][method]
            print(f"{method:14} {rate:<7} discovery {scores['discovery']:.2f}, composition {scores['composition']:.2f}")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (accuracy, inversion, attention, rates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--model", type=Path, default=Path(__file__).parents[1] / "models" / "shapes")
    arguments = parser.parse_args()
    for chosen in arguments.measures:
        measures[chosen](open_model(find_pipeline(arguments.model), "cpu"))
