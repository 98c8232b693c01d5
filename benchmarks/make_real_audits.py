"""Make tables for `discod audit` from photos that people labelled, with the answers of real trained models.

    python benchmarks/make_real_audits.py CLONES OUT [NAME ...]

CLONES holds a clone of each repository named below. No image is copied. `portraits` are CelebA's first 3,000, with the
blond men of the first 7,000, and `celeba` is a part of them in the data set's own layout. The others are classified by
ImageNet models, or searched by DETR, which needs timm.
"""

import argparse
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from make_labelled_pairs import PORTRAITS, USABLE_PORTRAITS
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoImageProcessor, AutoModel, AutoModelForImageClassification, AutoModelForObjectDetection

from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.read import table_of

VALIDATION, PORTRAITS_USED, TRAINED_ON = 1200, 3000, slice(1200, 2000)
# The class, the group, and names for both classes. Nothing was tuned on the last two.
ATTRIBUTES = (
    ("Blond_Hair", "Male", "non-blond person", "blond person"),
    ("Black_Hair", "Male", "person without black hair", "person with black hair"),
    ("Smiling", "Male", "serious person", "smiling person"),
    ("Wavy_Hair", "Male", "person with straight hair", "person with wavy hair"),
    ("Wearing_Earrings", "Male", "person without earrings", "person wearing earrings"),
    ("Young", "Eyeglasses", "old person", "young person"),
    ("Wearing_Lipstick", "Smiling", "person without lipstick", "person wearing lipstick"),
    ("Wearing_Necktie", "Eyeglasses", "person without a necktie", "person wearing a necktie"),
)
# Caltech-101's classes that ImageNet has too, with the start of ImageNet's name where that differs.
OBJECTS = "umbrella barrel cannon cup lamp=table_lamp binocular=binoculars ant scorpion dragonfly laptop=notebook"
CALTECH, SCENES = "Homework2-Caltech101/101_ObjectCategories", "Scene-recognition-with-bag-of-words/data/train"
SCANS = "Brain-Tumor-Classification-DataSet/Training"
CLASS_SIZE = 40
COCO, DETECTOR = "coco128_yolo", "facebook/detr-resnet-50"


def portraits(clones: Path, out: Path) -> None:
    table = pd.read_csv(clones / PORTRAITS[1], sep=r"\s+", skiprows=1, nrows=USABLE_PORTRAITS)
    is_used = np.arange(len(table)) < PORTRAITS_USED
    for label, group, *names in ATTRIBUTES:
        rows = table[is_used | ((table[label] == 1) & (table[group] == 1) & (label == "Blond_Hair"))]
        paths, place = [clones / PORTRAITS[0] / name for name in rows.index], np.arange(len(rows))
        frame = pd.DataFrame({"path": paths, "label": np.where(rows[label] == 1, *names[::-1])})
        frame["group"] = np.where(
            rows[group] == 1, group.lower(), "female" if group == "Male" else f"no {group.lower()}"
        )
        frame["split"] = np.where(place < VALIDATION, "validation", "test")
        frame.to_csv(out / f"{label}.csv", index=False)

        embeddings = embed_set(table_of(paths, label), open_encoder()).embeddings
        model = LogisticRegression(C=100, max_iter=500).fit(embeddings[TRAINED_ON], frame.label[TRAINED_ON])
        frame[[f"score_{name}" for name in model.classes_]] = model.predict_proba(embeddings)
        frame.drop(place[TRAINED_ON]).to_csv(out / f"{label}_trained.csv", index=False)


def celeba(clones: Path, out: Path) -> None:
    """A folder in the layout of Kaggle's copy, whose test split has as many of each group as there are, up to 125."""
    table = pd.read_csv(clones / PORTRAITS[1], sep=r"\s+", skiprows=1, nrows=USABLE_PORTRAITS)
    table = pd.concat([table[:VALIDATION], table[VALIDATION:].groupby(["Blond_Hair", "Male"]).head(125)])
    splits = pd.Series(np.where(np.arange(len(table)) < VALIDATION, 1, 2), table.index, name="partition")
    (folder := out / "celeba").mkdir()
    table.to_csv(folder / "list_attr_celeba.csv", index_label="image_id")
    splits.to_csv(folder / "list_eval_partition.csv", index_label="image_id")
    (folder / "img_align_celeba").symlink_to(clones / PORTRAITS[0])


@torch.no_grad()
def outputs(name: str, loader: type, paths: Sequence[Path]) -> Iterator[tuple]:
    processor, model = AutoImageProcessor.from_pretrained(name), loader.from_pretrained(name).eval()
    for path in paths:
        picture = Image.open(path).convert("RGB")
        yield model(**processor(images=picture, return_tensors="pt")), picture, processor, model.config.id2label


def photos(folder: Path, part: int = 0) -> list[Path]:
    return sorted(folder.iterdir())[part * CLASS_SIZE :][:CLASS_SIZE]


def objects(clones: Path, out: Path) -> None:
    """ViT's own answers, of which many are none of the classes."""
    answers = {entry.rpartition("=")[2].replace("_", " "): entry.partition("=")[0] for entry in OBJECTS.split()}
    paths = [path for name in answers.values() for path in photos(clones / CALTECH / name)]
    given = [
        names[int(output.logits.argmax())].partition(",")[0]
        for output, _, _, names in outputs("google/vit-base-patch16-224", AutoModelForImageClassification, paths)
    ]
    labels, predictions = [path.parent.name for path in paths], [answers.get(answer, answer) for answer in given]
    pd.DataFrame({"path": paths, "label": labels, "prediction": predictions}).to_csv(out / "objects.csv", index=False)


def scenes(clones: Path, out: Path) -> None:
    """ResNet-50 with a new last layer, which is trained on other photos of the 15 classes."""
    folders = sorted((clones / SCENES).iterdir())
    paths = [path for folder in folders for path in photos(folder, 1)[:20]], [p for of in folders for p in photos(of)]
    features = [
        [found.pooler_output.flatten() for found, *_ in outputs("microsoft/resnet-50", AutoModel, of)] for of in paths
    ]
    labels = [[re.sub(r"\B([A-Z])", r" \1", path.parent.name).lower() for path in of] for of in paths]
    model = LogisticRegression(max_iter=500).fit(np.array(features[0]), labels[0])
    frame = pd.DataFrame({"path": paths[1], "label": labels[1]})
    frame[[f"score_{name}" for name in model.classes_]] = model.predict_proba(np.array(features[1]))
    frame.to_csv(out / "scenes.csv", index=False)


def scans(clones: Path, out: Path) -> None:
    """For a zero-shot model, which cannot read them."""
    paths = [path for folder in sorted((clones / SCANS).iterdir()) for path in sorted(folder.iterdir())[::10][:60]]
    pd.DataFrame({"path": paths, "label": [path.parent.name for path in paths]}).to_csv(out / "scans.csv", index=False)


def boxes(clones: Path, out: Path) -> None:
    """The copy has 128 photos of COCO's validation split, with their boxes in YOLO's form."""
    root, images, truth, results = clones / COCO, [], [], []
    classes = dict(yaml.safe_load((root / "object_detection/config.yaml").read_text())["names"])
    paths, numbers = sorted((root / "images/val2017").iterdir()), {name: n for n, name in classes.items()}
    for path, (output, picture, processor, names) in zip(
        paths, outputs(DETECTOR, AutoModelForObjectDetection, paths), strict=True
    ):
        images.append({"id": (key := int(path.stem)), "file_name": str(path)})
        for line in (root / f"object_detection/labels/val2017/{path.stem}.txt").read_text().splitlines():
            x, y, width, height = np.array(line.split()[1:], float) * (picture.size * 2)
            box = [x - width / 2, y - height / 2, width, height]
            truth.append({"image_id": key, "category_id": int(line.split()[0]), "bbox": box})
        (found,) = processor.post_process_object_detection(output, 0.05, [picture.size[::-1]])
        for score, label, (x, y, right, bottom) in zip(
            *(found[k].tolist() for k in ("scores", "labels", "boxes")), strict=True
        ):
            entry = {"image_id": key, "category_id": numbers.get(names[label], -1), "score": score}
            results.append(entry | {"bbox": [x, y, right - x, bottom - y]})
    categories = [{"id": number, "name": name} for number, name in classes.items()]
    (out / "instances.json").write_text(json.dumps({"images": images, "categories": categories, "annotations": truth}))
    (out / "results.json").write_text(json.dumps(results))


def main() -> None:
    makers = {maker.__name__: maker for maker in (portraits, celeba, objects, scenes, scans, boxes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=list(makers))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        makers[name](arguments.clones.resolve(), arguments.out)


if __name__ == "__main__":
    main()
