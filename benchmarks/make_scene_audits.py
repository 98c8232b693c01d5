"""Make sets of birds for `discod audit`, in front of the real photos of ../shared/scenes.

    python benchmarks/make_scene_audits.py ../shared OUT [--cutouts FOLDER]

OUT/tuning and OUT/frozen use different halves of the photos. Within a set of birds, the validation split and the
test split have different birds and different backgrounds. Needs Debian's tuxpaint-stamps-default.
With what cut_out_birds.py wrote, it makes sets of those species instead, on the frozen photos.
"""

import argparse
import random
from pathlib import Path

import pandas as pd
from make_audits import BIRDS
from make_pairs import TUX_PAINT
from PIL import Image, ImageOps

SIDE = 256
GROUP_SIZE = 50
PLACES = ("forest", "sea")
# The seed, the range of a bird's longer side in pixels, and the share of validation's birds on the wrong background.
BIRD_SETS = {
    "tuning": {"birds": (0, (100, 170), 0.5)},
    "frozen": {
        "birds_a": (101, (140, 140), 0.5),
        "birds_b": (102, (100, 170), 0.5),
        "birds_c": (103, (100, 170), 0.5),
        "birds_small": (104, (70, 110), 0.5),
        "birds_skewed": (105, (100, 170), 0.15),
    },
}
NEW_SPECIES_SETS = {"frozen": {f"new_species_{n}": (200 + n, (100, 170), 0.5) for n in (1, 2, 3)}}


def photos(shared: Path, scene: str, part: str) -> list[Path]:
    return sorted((shared / "scenes" / scene).iterdir())[part == "frozen" :: 2]


def pasted(stamp: Path, background: Path, sides: tuple[int, int], generator: random.Random) -> Image.Image:
    scene = ImageOps.fit(Image.open(background).convert("RGB"), (SIDE, SIDE))
    side = generator.randint(*sides)
    thing = ImageOps.contain(Image.open(stamp).convert("RGBA"), (side, side))
    if generator.random() < 0.5:
        thing = ImageOps.mirror(thing)
    scene.paste(thing, [generator.randint(5, SIDE - 5 - length) for length in thing.size], thing)
    return scene


def write_birds(
    shared: Path, out: Path, stamps: list[list[Path]], seed: int, sides: tuple[int, int], misplaced: float
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    generator, rows = random.Random(seed), []
    places = [photos(shared, place, out.parent.name) for place in PLACES]
    places = [generator.sample(files, len(files)) for files in places]
    for y, files in enumerate(stamps):
        birds = generator.sample(files, len(files))
        for split in (1, 2):
            for number in range(2 * GROUP_SIZE):
                place = y ^ (number < 2 * GROUP_SIZE * (misplaced if split == 1 else 0.5))
                bird, background = (generator.choice(both[split - 1 :: 2]) for both in (birds, places[place]))
                pasted(bird, background, sides, generator).save(out / (file := f"{len(rows)}.jpg"), quality=92)
                rows.append({"img_filename": file, "y": y, "split": split, "place": place, "bird": bird.stem})
    pd.DataFrame(rows).to_csv(out / "metadata.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cutouts", type=Path)
    arguments = parser.parse_args()
    stamps = [[TUX_PAINT / f"stamps/animals/birds/{name}.png" for name in names.split()] for names in BIRDS.values()]
    if arguments.cutouts:
        stamps = [sorted((arguments.cutouts / label).glob("*.png")) for label in BIRDS]
    for part, sets in (NEW_SPECIES_SETS if arguments.cutouts else BIRD_SETS).items():
        for name, recipe in sets.items():
            write_birds(arguments.shared, arguments.out / part / name, stamps, *recipe)


if __name__ == "__main__":
    main()
