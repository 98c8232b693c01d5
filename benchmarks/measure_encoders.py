"""Does a larger encoder, or a look at parts of an image, see a phrase that one vector misses?

    python benchmarks/measure_encoders.py TUNING [--encoder NAME ...]

The encoders are SigLIP models, in int8. TUNING is the folder of that name from `make_labelled_pairs.py`. Each figure is
the mean AUC of a phrase's score, on five images with it and five without.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image

from discod.arrays import Array, unit
from discod.encoders.pretrained import PretrainedEncoder, open_encoder
from discod.evaluation.answers import read_pairs
from discod.evaluation.pairs import files_of
from discod.stats.auc import separation

SET_SIZE, BEST_PATCHES, CROP = 5, 8, 0.6
PHRASES = {  # by the file of pairs that has each
    "small things": {"words": ("ball", "stick", "bicycle", "car"), "portraits": ("necktie", "fringe")},
    "look-alikes": {"aerial": ("grassland", "farmland", "industrial area"), "leaves": ("diseased leaf", "leaf spot")},
}


def corners(picture: Image.Image) -> list[Image.Image]:
    width, height = (round(CROP * side) for side in picture.size)
    starts = [(x, y) for x in (0, picture.width - width) for y in (0, picture.height - height)]
    return [picture.crop((x, y, x + width, y + height)) for x, y in starts]


def scores_of(pictures: list[Image.Image], phrase: str, encoder: PretrainedEncoder, way: str) -> Array:
    text, neutral = encoder.embed_texts([f"a photo of {phrase}", "a photo of an object"])
    direction = unit(text - neutral)
    if way == "patches":
        whole, patches = encoder.embed_with_patches(pictures)
        best = np.sort((patches @ direction).reshape(len(pictures), -1))[:, -BEST_PATCHES:].mean(1)
        return whole @ direction + best
    whole = encoder.embed_images(pictures) @ direction
    if way == "crops":
        return whole + [(encoder.embed_images(corners(picture)) @ direction).max() for picture in pictures]
    return whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tuning", type=Path)
    parser.add_argument("--encoder", action="append", default=[])
    arguments = parser.parse_args()
    ways = [(open_encoder(), way) for way in ("whole", "patches", "crops")]
    for encoder, way in ways + [(open_encoder(name, precision="int8"), "whole") for name in arguments.encoder]:
        encoder.embed_images([Image.new("RGB", (8, 8))]), encoder.embed_texts([""])  # loading is not timed
        start, figures = time.perf_counter(), {}
        for kind, files in PHRASES.items():
            for file, phrase in ((file, phrase) for file, phrases in files.items() for phrase in phrases):
                pair = next(
                    pair for pair in read_pairs(arguments.tuning / f"{file}.jsonl") if pair.phrases[1] == phrase
                )
                sets = [[Image.open(path).convert("RGB") for path in files_of(given)[:SET_SIZE]] for given in pair.sets]
                figures.setdefault(kind, []).append(
                    separation(*(scores_of(rows, phrase, encoder, way) for rows in sets))
                )
        means = ", ".join(f"{kind} {np.mean(values):.3f}" for kind, values in figures.items())
        print(f"{encoder.files.name}, {way}: {means}; {time.perf_counter() - start:.0f} s", figures, flush=True)


if __name__ == "__main__":
    main()
