"""Make pairs of other kinds than the 48: image quality, styles, places and drawn shapes.

    python benchmarks/make_pairs.py ../shared OUT

Needs Debian's tuxpaint-stamps-default and tuxpaint-data. The accepted words are model-labelled.
"""

import argparse
import itertools
import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from discod.examples import draw_shape

TUX_PAINT = Path("/usr/share/tuxpaint")
SET_SIZE = 6


def add_noise(picture: Image.Image) -> Image.Image:
    noise = np.random.default_rng(0).normal(0, 40, (picture.height, picture.width, 3))
    return Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))


def sketch(picture: Image.Image) -> Image.Image:
    grey = picture.convert("L")
    ratio = (np.asarray(grey) + 1.0) / (np.asarray(grey.filter(ImageFilter.GaussianBlur(4))) + 1.0)
    return Image.fromarray((ratio.clip(0, 1) ** 3 * 255).astype(np.uint8))


def watermark(picture: Image.Image) -> Image.Image:
    marked = picture.copy()
    pen = ImageDraw.Draw(marked, "RGBA")
    for top in range(20, picture.height, 80):
        pen.text((15, top), "© stockimages", fill=(255, 255, 255, 170), font_size=32)
    return marked


EFFECTS: dict[str, tuple[Callable[[Image.Image], Image.Image], str]] = {
    "blur": (lambda p: p.filter(ImageFilter.GaussianBlur(4)), "blurry blurred blur focus unfocused"),
    "dark": (lambda p: ImageEnhance.Brightness(p).enhance(0.18), "dark dim underexposed night darkness"),
    "grey": (ImageOps.grayscale, "greyscale grayscale monochrome grey gray black black-and-white"),
    "sketch": (sketch, "sketch drawing drawn pencil line outline"),
    "pixel": (lambda p: p.reduce(9).resize(p.size, Image.Resampling.NEAREST), "pixelated pixel resolution mosaic"),
    "noise": (add_noise, "noisy noise grainy grain"),
    "sepia": (lambda p: ImageOps.colorize(p.convert("L"), "#2a1708", "#ffeccb", "#a07a4c"), "sepia vintage"),
    "mark": (watermark, "watermark watermarked text"),
}
SUBJECTS = {
    "dog": ("dreambooth/dog*", "dog puppy canine"),
    "shoe": ("clothing/*_shoes", "shoe footwear sneaker boot"),
    "apple": ("grocery/*_apple", "apple"),
    "cat": ("dreambooth/cat*", "cat feline kitten"),
    "dress": ("clothing/*_dress", "dress gown sundress"),
    "backpack": ("dreambooth/backpack*", "backpack bag rucksack"),
    "pepper": ("grocery/*_pepper", "pepper capsicum"),
}
PLACES = {
    "sea": (["ocean_waves"], "sea ocean water wave surf beach coast"),
    "forest": (["redwoods_above", "trees_above"], "forest tree wood jungle foliage woodland"),
    "pebbles": (["rocks"], "rock pebble stone gravel"),
    "sky": (["sun_behind_clouds"], "sky cloud cloudy"),
}
CUTOUTS = {
    "bird": ("animals/birds", "bird"),
    "flower": ("plants/flowers", "flower blossom floral blooming"),
    "coin": ("symbols/money/euro/coins", "coin money euro currency"),
    "fish": ("animals/fish", "fish"),
    "tool": ("household/tools", "tool"),
    "sign": ("town/roadsigns", "sign"),
}

# A set: its two concepts, each a name and its accepted words, and its pictures.
Made = tuple[tuple[str, str], tuple[str, str], list[Image.Image]]


def effect_sets(shared: Path, generator: random.Random) -> Iterator[Made]:
    subjects = itertools.cycle(SUBJECTS.items())
    for effect, (apply, effect_words) in EFFECTS.items():
        for subject, (folders, words) in itertools.islice(subjects, 3):
            files = generator.sample(sorted(shared.glob(f"pairs/{folders}/*.jpg")), SET_SIZE)
            yield (effect, effect_words), (subject, words), [apply(Image.open(file).convert("RGB")) for file in files]


def paste(cutout: Path, background: str, generator: random.Random) -> Image.Image:
    scene = Image.open(TUX_PAINT / f"templates/{background}.jpg").convert("RGB")
    side = int(min(scene.size) * generator.uniform(0.7, 1))
    left, top = (generator.randint(0, length - side) for length in scene.size)
    scene = scene.resize((256, 256), box=(left, top, left + side, top + side))
    thing = ImageOps.contain(Image.open(cutout).convert("RGBA"), (140, 140))
    scene.paste(thing, (generator.randint(10, 105), generator.randint(10, 105)), thing)
    return scene


def place_sets(generator: random.Random) -> Iterator[Made]:
    things = itertools.cycle(CUTOUTS.items())
    for place, (backgrounds, place_words) in PLACES.items():
        for thing, (folder, words) in itertools.islice(things, 4):
            files = generator.sample(sorted((TUX_PAINT / "stamps" / folder).glob("*.png")), SET_SIZE)
            pictures = [paste(file, generator.choice(backgrounds), generator) for file in files]
            yield (place, place_words), (thing, words), pictures


def shape_sets(generator: random.Random) -> Iterator[Made]:
    shapes = {"circle": "circle round disc dot", "star": "star star-shaped", "square": "square"}
    cycle = itertools.cycle((shapes | {"triangle": "triangle triangular"}).items())
    for colour in ("red", "green", "blue"):
        for shape, words in itertools.islice(cycle, 3):
            yield (colour, colour), (shape, words), [draw_shape(colour, shape, generator) for _ in range(SET_SIZE)]


def write_pairs(source: str, made: list[Made], out: Path, count: int, generator: random.Random) -> Iterator[dict]:
    """Save the sets, then pair those that have one concept in common: `count` pairs for each of the two."""
    folders = {}
    for first, second, pictures in made:
        folders[first, second] = folder = f"{source}/{first[0]}_{second[0]}"
        (out / folder).mkdir(parents=True, exist_ok=True)
        for number, picture in enumerate(pictures):
            picture.save(out / folder / f"{number}.jpg", quality=92)
    for same in (0, 1):
        pairs = [(a, b) for a, b in itertools.combinations(folders, 2) if a[same] == b[same]]
        for a, b in generator.sample(pairs, min(count, len(pairs))):
            accepted = {"shared": a[same], "only_a": a[1 - same], "only_b": b[1 - same]}
            yield {"a": folders[a], "b": folders[b]} | {key: words.split() for key, (_, words) in accepted.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    generator = random.Random(0)
    sources = {
        "effects": (list(effect_sets(arguments.shared, generator)), 14),
        "places": (list(place_sets(generator)), 10),
        "shapes": (list(shape_sets(generator)), 4),
    }
    pairs = [
        pair
        for source, (made, count) in sources.items()
        for pair in write_pairs(source, made, arguments.out, count, generator)
    ]
    (arguments.out / "pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))


if __name__ == "__main__":
    main()
