"""Score `discod find --like` on fine-grained classes that people labelled.

    python benchmarks/measure_examples.py CLONES

CLONES holds a clone of each repository in `SOURCES`. Each search has three examples of one class, among 24 other images
of each class.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from make_labelled_pairs import some

import discod

SOURCES = {  # each with the pattern of a class's files, and its classes
    "martinwestin/flower_classification": ("flowers/{}/*.jpg", "daisy dandelion rose sunflower tulip"),
    "palewithout/RSSCN7": ("?{}/*.jpg", "Grass Field Industry RiverLake Forest Resident Parking"),
    "SartajBhuvaji/Brain-Tumor-Classification-DataSet": ("Training/{}_tumor/*.jpg", "glioma meningioma no pituitary"),
    "abin24/Magnetic-tile-defect-datasets.": ("MT_{}/Imgs/*.jpg", "Blowhole Break Crack Fray Free Uneven"),
}
CELLS = "zxaoyou/segmentation_WBC", {1: "neutrophil", 2: "lymphocyte", 3: "monocyte"}
EXAMPLES, OTHERS, FIRST, DRAWS = 3, 24, 20, 3


def classes_by_source(clones: Path) -> dict[str, dict[str, list[Path]]]:
    sources = {}
    for repository, (pattern, names) in SOURCES.items():
        root = clones / repository.partition("/")[2]
        sources[root.name] = {name: sorted(root.glob(pattern.format(name))) for name in names.split()}
    root = clones / CELLS[0].partition("/")[2]
    numbers, labels = pd.read_csv(root / "Class Labels of Dataset 1.csv").T.to_numpy()
    sources[root.name] = {
        name: [root / f"Dataset 1/{number:03}.bmp" for number in numbers[labels == label]]
        for label, name in CELLS[1].items()
    }
    return {
        source: {name: some(files, EXAMPLES + OTHERS, 0) for name, files in classes.items()}
        for source, classes in sources.items()
    }


def precision(classes: dict[str, list[Path]], wanted: str, draw: int) -> float:
    shuffled = {name: some(files, None, draw) for name, files in classes.items()}
    others = [file for files in shuffled.values() for file in files[EXAMPLES:]]
    first = discod.find(others, like=shuffled[wanted][:EXAMPLES]).images[:FIRST]
    return float(np.mean([Path(match.path) in classes[wanted] for match in first]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    for source, classes in classes_by_source(parser.parse_args().clones.resolve()).items():
        found = [precision(classes, name, draw) for name in classes for draw in range(DRAWS)]
        print(f"{source}: {np.mean(found):.2f} of the first {FIRST}; {1 / len(classes):.2f} by chance", flush=True)


if __name__ == "__main__":
    main()
