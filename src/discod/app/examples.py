"""The pairs of sets that the app offers, drawn when it starts."""

import random
from pathlib import Path

from PIL import ImageFilter

from discod.evaluation.examples import draw_shape

Examples = dict[str, list[list[str]]]

# For each set: its colour, its shape and its blur.
_PAIRS = {
    "Yellow stars and triangles": (("yellow", "star", 0), ("yellow", "triangle", 0)),
    "Red and blue squares": (("red", "square", 0), ("blue", "square", 0)),
    "Sharp and blurred stars": (("green", "star", 0), ("green", "star", 5)),
}


def write_examples(folder: Path) -> Examples:
    generator, examples = random.Random(0), {title: [[], []] for title in _PAIRS}  # type: ignore[var-annotated]
    for number, (title, pair) in enumerate(_PAIRS.items()):
        for files, letter, (colour, shape, blur) in zip(examples[title], "ab", pair, strict=True):
            for count in range(1, 9):
                files.append(str(folder / f"example{number + 1}-{letter}{count}.png"))
                draw_shape(colour, shape, generator).filter(ImageFilter.GaussianBlur(blur)).save(files[-1])
    return examples
