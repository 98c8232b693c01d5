"""Measure comparisons of real collections: python benchmarks/measure_collections.py ../shared MEASURE..."""

import argparse
import csv
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import zipfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from make_pairs import EFFECTS
from PIL import Image

import discod
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.read import table_of
from discod.settings import DEFAULT_MODEL

SHARES = (0.05, 0.05, 0.1, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)
THINGS = {
    "dress": ("pairs/clothing/*_dress", "dress gown sundress"),
    "dog": ("pairs/dreambooth/dog*", "dog puppy"),
    "shoe": ("pairs/clothing/*_shoes", "shoe shoes footwear sneaker boot"),
    "bird": ("birds/images", "bird"),
}
PLANTED = ("dress", "mark", "dog", "blur", "shoe", "grey", "dark", "bird", "sketch", "noise")

# Anonymous memory alone, as the pages of a mapped file are the system's to drop.
WATCHED_COMPARISON = """
import re, sys, threading, time, discod
from discod.vocabulary.built_in import load_vocabulary
from discod.encoders.pretrained import open_encoder
def held():
    return int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e9
def watch():
    while not time.sleep(0.01):
        seen.append(held())
load_vocabulary(open_encoder())
seen = [held()]
threading.Thread(target=watch, daemon=True).start()
start = time.perf_counter()
result = discod.compare(*sys.argv[1:3], encoder=sys.argv[3])
result.save(sys.argv[1] + ".run")
first = result.sets[0].distinct[0]
print(time.perf_counter() - start, max(seen) - seen[0], first.label, first.part)
"""
PEAK_OF_A_COMPARISON = """
import re, sys, discod
discod.compare(*sys.argv[1:])
print(int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e9)
"""


def planted(shared: Path, seed: int) -> None:
    """Two sets of 200 from one pool, with a thing or an effect planted in a subgroup of the first."""
    generator, found = random.Random(seed), []
    for name, share in zip(generator.sample(PLANTED, 10) if seed else PLANTED, SHARES, strict=True):
        photos, birds = sorted(shared.glob("pairs/*/*/*.jpg")), sorted(shared.glob("birds/images/*.jpg"))
        if name in THINGS:
            things = sorted(shared.glob(f"{THINGS[name][0]}/*.jpg"))
            rest = sorted(set(photos) - set(things))
            pool = generator.sample(rest + ([] if name == "bird" else birds), 400)
            chosen: list = generator.sample(things, min(len(things), round(200 * share)))
        else:
            pool = generator.sample(photos, 400)
            chosen = [EFFECTS[name][0](Image.open(path).convert("RGB")) for path in pool[: round(200 * share)]]
        result = discod.compare(chosen + pool[len(chosen) : 200], pool[200:])
        answers, truth = set((THINGS | EFFECTS)[name][1].split()), len(chosen) / 200
        top = result.sets[0].distinct[:3]
        hit = next((concept for concept in top if answers & set(concept.label.split())), None)
        subgroup = hit.part if hit else None
        found.append((hit is not None, subgroup is not None and abs(subgroup.share - truth) <= 0.05))
        right = sum(row < len(chosen) for row in subgroup.rows) if subgroup else 0
        right = f"{subgroup.share:.3f}, {right} of {len(subgroup.rows)} right" if subgroup else ""
        labels = [concept.label + (f" {concept.part.share:.2f}" if concept.part else "") for concept in top]
        print(f"{name:7} {truth:.3f} p={result.p_value:.3f} {labels} {right}", flush=True)
    print("in the top three: {}; with its share within 5 points: {}; of 10".format(*np.sum(found, 0)))


def alike(shared: Path, seed: int) -> None:
    """False alarms on random splits of the photos, of equal and unequal sizes."""
    generator, photos = random.Random(seed), sorted(shared.glob("pairs/*/*/*.jpg"))
    for first in (200, 40):
        pools = (generator.sample(photos, 400) for _ in range(50))
        verdicts = [discod.compare(pool[:first], pool[first:]).verdict for pool in pools]
        print(f"{first} against {400 - first}: different in {verdicts.count('different')} of {len(verdicts)}")


def heat(shared: Path, _: int) -> None:
    """On the first 100 pictures of birds, whether the peak for "bird" is in the bird's box."""
    hits = []
    for row in list(csv.DictReader((shared / "birds" / "boxes.csv").open()))[:100]:
        values = discod.locate(shared / "birds" / "images" / f"{int(row['img_id']):04d}.jpg", "bird")
        left, top, right, bottom = (int(row[side]) for side in ("left", "top", "right", "bottom"))
        points = (np.unravel_index(values.argmax(), values.shape), np.array(values.shape) // 2)
        hits.append([left <= x < right and top <= y < bottom for y, x in points])
    print("peak {:.2f}, centre pixel {:.2f}".format(*np.mean(hits, 0)))


def million(shared: Path, seed: int) -> None:
    """Real embeddings with noise, 100,000 and then 1,000,000 of them, with birds in a tenth of the first set."""
    model, generator, seconds = open_encoder(), np.random.default_rng(seed), []
    photos, birds = (
        embed_set(table_of(f"{shared}/{name}/**/*.jpg", ""), model).embeddings for name in ("pairs", "birds")
    )
    for count in (50_000, 500_000):
        with tempfile.TemporaryDirectory() as folder:
            for name in "ab":
                rows = np.lib.format.open_memmap(f"{folder}/{name}.npy", "w+", np.float32, (count, photos.shape[1]))
                for start in range(0, count, 5000):
                    pool = birds if name == "a" and start < count / 10 else photos
                    noise = 0.01 * generator.standard_normal((5000, pool.shape[1]), np.float32)
                    rows[start : start + 5000] = generator.choice(pool, 5000) + noise
                rows.flush()
            command = [sys.executable, "-c", WATCHED_COMPARISON, f"{folder}/a.npy", f"{folder}/b.npy", DEFAULT_MODEL]
            taken, memory, answer = subprocess.check_output(command, text=True).split(maxsplit=2)
        seconds.append(float(taken))
        print(f"{2 * count:>9,}: {float(taken):.1f} s, {float(memory):.2f} GB beyond the model, {answer.strip()}")
    print(f"{seconds[1] / seconds[0]:.2f} times the time")


def streaming(shared: Path, _: int) -> None:
    """Embedding files with an empty cache, against the model alone on tensors."""
    model, paths = open_encoder(), sorted(shared.glob("pairs/*/*/*.jpg"))[::3][:144]
    batches = [model.network.pixels([Image.open(path) for path in paths[n : n + 8]]) for n in range(0, len(paths), 8)]
    model.network.embed_pixels(batches[0])
    rates = []
    for _round in range(3):
        with tempfile.TemporaryDirectory() as os.environ["DISCOD_CACHE"]:
            start = time.perf_counter()
            embed_set(table_of(paths, "photos"), model)
            middle = time.perf_counter()
            for batch in batches:
                model.network.embed_pixels(batch)
            rates.append((len(paths) / (middle - start), len(paths) / (time.perf_counter() - middle)))
    files, tensors = map(statistics.median, zip(*rates, strict=True))
    print(f"{model.precision}: files {files:.1f} a second, tensors {tensors:.1f}: {files / tensors:.2f}")


def many_sets(shared: Path, seed: int) -> None:
    """The time for 26 sets of 23 cached photos, against 3 such sets."""
    photos = sorted(shared.glob("scenes/*/*.jpg"))
    photos = [
        photo for start in range(0, 600, 200) for photo in random.Random(seed).sample(photos[start : start + 200], 200)
    ]
    sets = [photos[start : start + 23] for start in range(0, 26 * 23, 23)]
    few, many = (
        min(timeit.repeat(partial(discod.compare, *chosen), number=1, repeat=2)) for chosen in (sets[::9], sets)
    )
    print(f"3 sets {few:.1f} s, 26 sets {many:.1f} s: {many / few:.1f} times")


def pixel_cost(shared: Path, _: int) -> None:
    """Embedding new files with and without measuring their pixels."""
    model, paths = open_encoder(), sorted(shared.glob("pairs/*/*/*.jpg"))[::10][:48]

    def seconds(measure: bool) -> float:
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, DISCOD_CACHE=folder):
            return timeit.timeit(lambda: embed_set(table_of(paths, "photos"), model, measure=measure), number=1)

    plain, measured = np.min([[seconds(False), seconds(True)] for _round in range(3)], axis=0)
    print(f"{plain:.1f} s without, {measured:.1f} s with: {measured / plain - 1:+.0%}")


def containers(shared: Path, _: int) -> None:
    """Peak memory for ten times the images. Each is padded to 0.5 MB, so that holding them all would show."""
    photos = [path.read_bytes() + bytes(500_000) for path in sorted(shared.glob("scenes/*/*.jpg"))[::30]]
    for suffix in ("zip", "parquet"):
        peaks = []
        for count in (100, 1000):
            with tempfile.TemporaryDirectory() as folder:
                file, images = f"{folder}/images.{suffix}", photos * (count // len(photos))
                if suffix == "zip":
                    with zipfile.ZipFile(file, "w") as archive:
                        for number, content in enumerate(images):
                            archive.writestr(f"{number}.jpg", content)
                else:  # in row groups of 100, as Hugging Face writes images
                    pd.DataFrame({"image": images}).to_parquet(
                        file, row_group_size=100, compression=None, use_dictionary=False
                    )
                command = [sys.executable, "-c", PEAK_OF_A_COMPARISON, file, str(shared / "awkward/camera_sharp")]
                peaks.append(float(subprocess.check_output(command, env=os.environ | {"DISCOD_CACHE": folder})))
        print(f"{suffix}: {peaks[0]:.2f} GB, then {peaks[1]:.2f} GB: {peaks[1] / peaks[0]:.2f} times")


if __name__ == "__main__":
    measures = {
        measure.__name__: measure
        for measure in (planted, alike, heat, million, streaming, many_sets, pixel_cost, containers)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for chosen in arguments.measures:
        measures[chosen](arguments.shared.resolve(), arguments.seed)
