"""Make pairs of other kinds than the 48: image quality, styles, places, species, patterns and drawn shapes.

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

from discod.evaluation.examples import COLOURS, draw_shape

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
MILD_EFFECTS: dict[str, tuple[Callable[[Image.Image], Image.Image], str]] = {
    "blur": (lambda p: p.filter(ImageFilter.GaussianBlur(2.5)), EFFECTS["blur"][1]),
    "dark": (lambda p: ImageEnhance.Brightness(p).enhance(0.3), EFFECTS["dark"][1]),
    "grey": EFFECTS["grey"],
    "bright": (lambda p: ImageEnhance.Brightness(p).enhance(2.4), "bright overexposed washed"),
    "lines": (lambda p: ImageOps.invert(p.convert("L").filter(ImageFilter.FIND_EDGES)), EFFECTS["sketch"][1]),
    "fog": (lambda p: Image.blend(p, Image.new("RGB", p.size, "#ddd"), 0.7), "fog foggy hazy haze mist faded contrast"),
}
MILD_SUBJECTS = {
    "teapot": ("dreambooth/teapot", "teapot kettle"),
    "banana": ("grocery/banana", "banana"),
    "hat": ("clothing/*_hat", "hat cap beanie"),
    "clock": ("dreambooth/clock", "clock"),
    "shirt": ("clothing/*_tshirt", "t-shirt shirt tee top"),
}
SPECIES = {
    "zebra": ("animals/mammals/equines/zebra", "zebra"),
    "guitar": ("hobbies/music/string/guitar*", "guitar"),
    "cow": ("animals/mammals/bovines/cow*", "cow cattle bull"),
    "car": ("vehicles/auto/[bs]*", "car sedan"),
    "rabbit": ("animals/mammals/rodents/rabbit*", "rabbit bunny hare"),
    "deer": ("animals/mammals/deer/*", "deer elk reindeer"),
    "tiger": ("animals/mammals/cats/tiger*", "tiger"),
}
SCENES = {
    "sea": (["ocean_waves", "ocean_splash"], PLACES["sea"][1]),
    "forest": (["trees_above", "sun_behind_leaves", "redwoods_above"], PLACES["forest"][1] + " leaf leaves"),
    "dusk": (["trees_at_dusk"], "dusk sunset sunrise twilight evening silhouette"),
    "cliff": (["cliff"], "cliff rock coast canyon mountain"),
}
# Whether the point (x, y), in cells, takes the second colour.
PATTERNS: dict[str, tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], str]] = {
    "stripes": (lambda x, y: (x + y) % 1 < 0.5, "striped stripe stripy pinstriped"),
    "dots": (lambda x, y: np.hypot(x % 1 - 0.5, y % 1 - 0.5) < 0.28, "spotted dotted dot polka spot"),
    "checks": (lambda x, y: (x // 1 + y // 1) % 2 == 0, "checkered checked chequered check plaid gingham"),
}
SHAPES = {
    "circle": "circle round disc dot",
    "star": "star star-shaped",
    "square": "square",
    "triangle": "triangle triangular",
}

# A set: its two concepts, each a name and its accepted words, and its pictures.
Made = tuple[tuple[str, str], tuple[str, str], list[Image.Image]]


def effect_sets(shared: Path, effects: dict, subjects: dict, generator: random.Random) -> Iterator[Made]:
    cycle = itertools.cycle(subjects.items())
    for effect, (apply, effect_words) in effects.items():
        for subject, (folders, words) in itertools.islice(cycle, 3):
            pool = sorted(shared.glob(f"pairs/{folders}/*.jpg"))
            files = generator.sample(pool, min(SET_SIZE, len(pool)))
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
    cycle = itertools.cycle(SHAPES.items())
    for colour in ("red", "green", "blue"):
        for shape, words in itertools.islice(cycle, 3):
            yield (colour, colour), (shape, words), [draw_shape(colour, shape, generator) for _ in range(SET_SIZE)]


def species_sets(generator: random.Random) -> Iterator[Made]:
    cycle = itertools.cycle(SPECIES.items())
    for place, (backgrounds, place_words) in SCENES.items():
        for thing, (pattern, words) in itertools.islice(cycle, 4):
            files = generator.choices(sorted(TUX_PAINT.glob(f"stamps/{pattern}.png")), k=SET_SIZE)
            pictures = [paste(file, generator.choice(backgrounds), generator) for file in files]
            yield (place, place_words), (thing, words), pictures


def patterned(shape: str, second_colour_at: Callable, generator: random.Random) -> Image.Image:
    picture = np.array(draw_shape(generator.choice(list(COLOURS)), shape, generator))
    inside = np.ptp(picture, axis=2) > 60
    picture[inside & second_colour_at(*np.indices(inside.shape) / generator.uniform(16, 26))] = 20
    return Image.fromarray(picture)


def pattern_sets(generator: random.Random) -> Iterator[Made]:
    for pattern, (second_colour_at, pattern_words) in PATTERNS.items():
        for shape in ("star", "triangle"):
            pictures = [patterned(shape, second_colour_at, generator) for _ in range(SET_SIZE)]
            yield (pattern, pattern_words), (shape, SHAPES[shape]), pictures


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
    generator, second = random.Random(0), random.Random(1)
    sources = {
        "effects": (list(effect_sets(arguments.shared, EFFECTS, SUBJECTS, generator)), 14),
        "places": (list(place_sets(generator)), 10),
        "shapes": (list(shape_sets(generator)), 4),
        "mild": (list(effect_sets(arguments.shared, MILD_EFFECTS, MILD_SUBJECTS, second)), 12),
        "species": (list(species_sets(second)), 10),
        "patterns": (list(pattern_sets(second)), 3),
    }
    pairs = [
        pair
        for source, (made, count) in sources.items()
        for pair in write_pairs(source, made, arguments.out, count, generator)
    ]
    (arguments.out / "pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))


if __name__ == "__main__":
    main()
