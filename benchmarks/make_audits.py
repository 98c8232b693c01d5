"""Make data sets with known biases, other than ../shared/birds, for `discod audit`.

    python benchmarks/make_audits.py ../shared OUT

OUT/shore holds birds on six other backgrounds, divided between the splits in another way. OUT/blur, OUT/dark and
OUT/mark hold dresses and t-shirts, with the outputs of a linear classifier that was trained where only the dresses
had the effect. Needs Debian's tuxpaint-stamps-default and tuxpaint-data. Land and water birds are model-labelled.
"""

import argparse
import random
from pathlib import Path

import pandas as pd
from make_pairs import EFFECTS, TUX_PAINT, paste
from PIL import Image
from sklearn.linear_model import LogisticRegression

from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.images.find import find_images

BIRDS = (
    "adelaide-rosella albino_peahen blackbird chicken_profile crow cuckoo guineafowl helmeted_guineafowl hen lark "
    "magpie nandou ostrich owl peacock pigeon quetzal rainbow-lorikeet rooster tucan turkey vulture",
    "drake duck gander heron_greatblue heron_greatblue_flying little-penguin magellanic_penguin pelican penguin "
    "pink_flamingo seagull silver-gull",
)
BACKGROUNDS = (("corn_maze", "mossy_bark", "burnt_bark"), ("rocks", "mudstone", "jellyfish"))
GROUP_SIZE = 50


def write_shore(out: Path, generator: random.Random) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for y, names in enumerate(BIRDS):
        birds = generator.sample(names.split(), len(names.split()))
        for split, own in ((1, birds[::2]), (2, birds[1::2])):
            for number in range(2 * GROUP_SIZE):
                place, file = number % 2, f"{len(rows)}.jpg"
                cutout = TUX_PAINT / f"stamps/animals/birds/{generator.choice(own)}.png"
                paste(cutout, generator.choice(BACKGROUNDS[place]), generator).save(out / file, quality=92)
                rows.append({"img_filename": file, "y": y, "split": split, "place": place})
    pd.DataFrame(rows).to_csv(out / "metadata.csv", index=False)


def write_planted(shared: Path, out: Path, effect: str, generator: random.Random) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for label, pattern in (("dress", "*_dress"), ("t-shirt", "*_tshirt")):
        photos = sorted(shared.glob(f"pairs/clothing/{pattern}/*.jpg"))
        generator.shuffle(photos)
        for number, photo in enumerate(photos):
            split = ("train", "validation", "validation", "test", "test")[number % 5]
            for planted in (label == "dress",) if split == "train" else (False, True):
                picture, file = Image.open(photo).convert("RGB"), f"{len(rows)}.jpg"
                (EFFECTS[effect][0](picture) if planted else picture).save(out / file, quality=92)
                rows.append({"path": file, "label": label, "split": split, "group": planted, "photo": f"{label}{number}"})
    table = pd.DataFrame(rows)
    embeddings = embed_set(find_images([out / file for file in table.path], effect), open_encoder()).embeddings
    trained_on = table.split == "train"
    model = LogisticRegression().fit(embeddings[trained_on], table.label[trained_on])
    table["prediction"] = model.predict(embeddings)
    table[[f"score_{name}" for name in model.classes_]] = model.predict_proba(embeddings)
    table.to_csv(out / "table.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    write_shore(arguments.out / "shore", random.Random(0))
    for effect in ("blur", "dark", "mark"):
        write_planted(arguments.shared, arguments.out / effect, effect, random.Random(0))


if __name__ == "__main__":
    main()
