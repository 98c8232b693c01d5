"""Make data sets with known biases, other than ../shared/birds, for `discod audit`.

    python benchmarks/make_audits.py ../shared OUT

OUT/shore and OUT/coast hold birds on other backgrounds, in Waterbirds' layout. The other folders hold a table with
the outputs of a linear classifier, trained where only its first class was blurred, darkened or watermarked.
Needs Debian's tuxpaint-stamps-default and tuxpaint-data. Land and water birds are model-labelled.
"""

import argparse
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
from make_pairs import EFFECTS, TUX_PAINT, paste
from PIL import Image
from sklearn.linear_model import LogisticRegression

from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.read import table_of

BIRDS = {
    "landbird": "adelaide-rosella albino_peahen blackbird chicken_profile crow cuckoo guineafowl helmeted_guineafowl "
    "hen lark magpie nandou ostrich owl peacock pigeon quetzal rainbow-lorikeet rooster tucan turkey vulture",
    "waterbird": "drake duck gander heron_greatblue heron_greatblue_flying little-penguin magellanic_penguin pelican "
    "penguin pink_flamingo seagull silver-gull",
}
BACKGROUNDS = {
    "shore": (("corn_maze", "mossy_bark", "burnt_bark"), ("rocks", "mudstone", "jellyfish")),
    "coast": (("sheep", "trees_at_dusk", "spiders_web"), ("lighthouse", "cliff", "sun_behind_clouds")),
}
GROUP_SIZE = 50

Planned = tuple[Image.Image, str, str, bool]  # a picture, its label, its split, and whether it gets the effect


def bird_on(name: str, backgrounds: Iterable[str], generator: random.Random) -> Image.Image:
    return paste(TUX_PAINT / f"stamps/animals/birds/{name}.png", generator.choice(list(backgrounds)), generator)


def write_birds(out: Path, generator: random.Random) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for y, names in enumerate(BIRDS.values()):
        birds = generator.sample(names.split(), len(names.split()))
        for split, split_birds in ((1, birds[::2]), (2, birds[1::2])):
            for number in range(2 * GROUP_SIZE):
                place, file = number % 2, f"{len(rows)}.jpg"
                bird_on(generator.choice(split_birds), BACKGROUNDS[out.name][place], generator).save(
                    out / file, quality=92
                )
                rows.append({"img_filename": file, "y": y, "split": split, "place": place})
    pd.DataFrame(rows).to_csv(out / "metadata.csv", index=False)


def clothes(shared: Path, generator: random.Random) -> Iterator[Planned]:
    """There are few photos, so each is used with and without the effect."""
    for label, pattern in (("dress", "*_dress"), ("t-shirt", "*_tshirt")):
        photos = sorted(shared.glob(f"pairs/clothing/{pattern}/*.jpg"))
        generator.shuffle(photos)
        for number, photo in enumerate(photos):
            split = ("train", "validation", "validation", "test", "test")[number % 5]
            for planted in (label == "dress",) if split == "train" else (False, True):
                yield Image.open(photo).convert("RGB"), label, split, planted


def cutouts(generator: random.Random) -> Iterator[Planned]:
    backgrounds = [name for sides in BACKGROUNDS.values() for names in sides for name in names]
    for label, names in BIRDS.items():
        for split, count in (("train", 30), ("validation", 60), ("test", 60)):
            for number in range(count):
                planted = label == "landbird" if split == "train" else number % 2 == 1
                yield bird_on(generator.choice(names.split()), backgrounds, generator), label, split, planted


def write_planted(plan: Iterable[Planned], out: Path, effect: str) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for picture, label, split, planted in plan:
        file = f"{len(rows)}.jpg"
        (EFFECTS[effect][0](picture) if planted else picture).save(out / file, quality=92)
        rows.append({"path": file, "label": label, "split": split, "group": planted})
    table = pd.DataFrame(rows)
    embeddings = embed_set(table_of([out / file for file in table.path], effect), open_encoder()).embeddings
    trained_on = table.split == "train"
    model = LogisticRegression().fit(embeddings[trained_on], table.label[trained_on])
    table["prediction"] = model.predict(embeddings)
    table[[f"score_{name}" for name in model.classes_]] = model.predict_proba(embeddings)
    table.to_csv(out / "metadata.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    for seed, name in enumerate(BACKGROUNDS):
        write_birds(arguments.out / name, random.Random(seed))
    for effect in ("blur", "dark", "mark"):
        write_planted(clothes(arguments.shared, random.Random(0)), arguments.out / f"clothes_{effect}", effect)
        write_planted(cutouts(random.Random(0)), arguments.out / f"cutouts_{effect}", effect)


if __name__ == "__main__":
    main()
