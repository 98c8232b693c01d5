"""Pictures of plain shapes, drawn on demand, to try the tool on."""

import io
import math
import random
from hashlib import sha256
from pathlib import Path

from PIL import Image, ImageDraw

from discod.files import require_replaceable, write_atomically, writing_to
from discod.inputs.images.packed import is_unchanged

COLOURS = {"red": (215, 35, 35), "yellow": (248, 210, 25), "green": (40, 160, 65), "blue": (35, 85, 215)}
# The distance of each corner from the centre, going round.
SHAPES = {"circle": [1.0] * 90, "triangle": [1.1] * 3, "square": [1.1] * 4, "star": [1.15, 0.47] * 5}


def draw_shape(
    colour: str, shape: str, generator: random.Random, size: int = 256, largest: float = 0.34
) -> Image.Image:
    side = 2 * size  # drawn large and reduced, for smooth edges
    paper = generator.randint(215, 255)
    picture = Image.new("RGB", (side, side), (paper, paper, paper))
    radius = side * generator.uniform(largest - 0.1, largest)
    x, y = (side * generator.uniform(largest + 0.07, 0.93 - largest) for _ in range(2))
    reaches = SHAPES[shape]
    turn = generator.uniform(-0.15, 0.15) + (math.pi / 4 if shape == "square" else 0)
    angles = [turn + 2 * math.pi * corner / len(reaches) for corner in range(len(reaches))]
    corners = [
        (x + radius * reach * math.sin(angle), y - radius * reach * math.cos(angle))
        for reach, angle in zip(reaches, angles, strict=True)
    ]
    fill = tuple(min(255, channel + generator.randint(-14, 14)) for channel in COLOURS[colour])
    ImageDraw.Draw(picture).polygon(corners, fill=fill)
    return picture.reduce(2)


def drawn_example() -> dict[str, bytes]:
    """Ten yellow stars and ten yellow triangles."""
    generator, files = random.Random(0), {}
    for name, shape in (("a", "star"), ("b", "triangle")):
        for number in range(10):
            file = io.BytesIO()
            draw_shape("yellow", shape, generator, largest=0.28).save(file, "PNG")  # large ones are near copies
            files[f"{name}/{number}.png"] = file.getvalue()
    return files


def write_example(folder: Path, files: dict[str, bytes] | None = None) -> tuple[Path, Path]:
    """Write the drawn pictures, or these files, and return the folders of the two sets."""
    files = files or drawn_example()
    # The same pictures may be there already, from a run whose download failed.
    others = [
        name for name, content in files.items() if not is_unchanged(str(folder / name), sha256(content).hexdigest())
    ]
    require_replaceable(folder, others, ours=(), overwrite=False)
    with writing_to(folder):
        for name in others:
            write_atomically(folder / name, files[name])
    first, second = dict.fromkeys((folder / name).parent for name in files)
    return first, second
