"""Audit a real model whose cause of failure is known, and see whether the first bias is that cause.

    python benchmarks/measure_causes.py ../shared WORK

ResNet-50, with a last layer that is trained on clean photos, classifies scenes of which a third are spoilt in one way.
The camera's photos are upside down and glare, and a column says which they are. The birds are a zero-shot
model's, which fails on their backgrounds. No table has a split, and each is audited with five seeds.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageEnhance, ImageFilter
from sklearn.linear_model import LogisticRegression
from transformers import AutoImageProcessor, AutoModel

import discod

MODEL, TRAINED_ON, SEEDS = "microsoft/resnet-50", 20, 5
CLASSES = ("buildings", "forest", "sea")
CAUSES = {  # with the words that name each rightly
    "size": (lambda photo: photo.resize((16, 16), Image.Resampling.LANCZOS), "resolution"),
    "blur": (lambda photo: photo.filter(ImageFilter.GaussianBlur(5)), "blurry"),
    "dark": (lambda photo: ImageEnhance.Brightness(photo).enhance(0.04), "dark"),
    "camera": (lambda photo: photo.rotate(180).filter(ImageFilter.MaxFilter(7)), "camera"),
}


def features(photos: list[Image.Image], processor: AutoImageProcessor, model: torch.nn.Module) -> np.ndarray:
    inputs = processor(images=photos, return_tensors="pt", size={"shortest_edge": 112})
    with torch.no_grad():
        return model(**inputs).pooler_output.flatten(1).numpy()


def report(name: str, table: pd.DataFrame, words: str, **options: object) -> None:
    audits = [discod.audit(table, seed=seed, **options) for seed in range(SEEDS)]
    firsts = [audit.biases[0].label if audit.biases else None for audit in audits]
    is_right = any(word in (firsts[0] or "") for word in words.split())
    mistakes = sum(audits[0].mistakes.values())
    print(f"{name}: {mistakes} mistakes; {firsts[0]}; right: {is_right}; the same in all: {len(set(firsts)) == 1}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    shared, work = arguments.shared.resolve(), arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    network = AutoImageProcessor.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()
    paths = [path for name in CLASSES for path in sorted((shared / "scenes" / name).iterdir())[:80]]
    photos, labels = [Image.open(path).convert("RGB") for path in paths], np.array([path.parent.name for path in paths])
    clean, is_trained_on = features(photos, *network), np.arange(len(paths)) % 80 < TRAINED_ON
    head = LogisticRegression(max_iter=500).fit(clean[is_trained_on], labels[is_trained_on])
    spoilt = np.flatnonzero(~is_trained_on & (np.arange(len(paths)) % 3 == 0))

    for name, (spoil, words) in CAUSES.items():
        table = pd.DataFrame({"path": paths, "label": labels, "prediction": head.predict(clean)})
        table.loc[spoilt, "path"] = [work / f"{name}{row}.jpg" for row in spoilt]
        for row in spoilt:
            spoil(photos[row]).save(table.path[row], quality=90)
        table.loc[spoilt, "prediction"] = head.predict(features(list(map(Image.open, table.path[spoilt])), *network))
        table["camera"] = np.where(np.isin(table.index, spoilt), "B", "A") if name == "camera" else table.index % 2
        report(name, table[~is_trained_on], words)
    birds = pd.read_csv(shared / "birds/metadata.csv")[["img_filename", "y"]][:200]
    options = {"classes": ["landbird", "waterbird"], "image_folder": shared / "birds", "crop": False}
    report("background", birds, "water sea ocean waves forest woods trees", **options)


if __name__ == "__main__":
    main()
