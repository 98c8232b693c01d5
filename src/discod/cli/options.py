"""Options that several commands take."""

from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from discod.errors import DiscodError
from discod.settings import DEFAULT_MODEL, PAPER_PEZ, PezSettings, is_paper

_PEZ = PezSettings()

Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FOLDER", help="Save the result and a report here.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier run in the output folder.")]
Thumbnails = Annotated[bool, Option(help="Put small copies of the images in the report.")]
Encoder = Annotated[str, Option(metavar="MODEL", help="A CLIP or SigLIP model: a hub name or a folder.")]
Method = Annotated[str, Option(metavar="search|pez", help="Search real words, or optimise tokens as the paper does.")]
Seed = Annotated[int, Option(help="Seeds every random choice.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]|mps", help="Where the model runs.")]
Precision = Annotated[str, Option(metavar="auto|float32|bfloat16|float16|int8", help="Arithmetic for images.")]
Diffusion = Annotated[
    str | None, Option(metavar="MODEL", help="Stable Diffusion 1, 2 or XL: a hub name, folder or .safetensors file.")
]
Base = Annotated[str | None, Option(metavar="MODEL", help="For a .safetensors file, the model that it was made from.")]
DiffusionPrecision = Annotated[
    str, Option("--precision", metavar="auto|float32|bfloat16|float16", help="For the UNet.")
]
LowMemory = Annotated[bool, Option("--low-memory", help="Keep only the UNet on the GPU, and decode in tiles.")]
Preset = Annotated[str, Option(metavar="default|paper", help="paper: the paper's models and settings.")]
Words = Annotated[Path | None, Option(metavar="FILE", help="Your words to search too, one a line.")]
Where = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE", help="Use only these rows of a table; may be repeated.")
]
Unit = Annotated[str | None, Option(metavar="COLUMN", help="Keep related images together in the tests.")]
PathColumn = Annotated[str | None, Option(metavar="COLUMN", help="A table's column of images or their paths.")]
Classes = Annotated[
    list[str] | None,
    Option("--class", metavar="[VALUE=]NAME", help="A class; repeat for each, in the order of labels 0, 1, ..."),
]
LabelColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column of true classes.")]
SplitColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column of train, validation, test.")]
Ray = Annotated[str | None, Option(metavar="local|ADDRESS", help="Embed on a Ray cluster.")]
ImageFolder = Annotated[Path | None, Option(metavar="FOLDER", help="Where those paths start.")]
EncoderIfAny = Annotated[
    str | None, Option(metavar="MODEL", help=f"A CLIP or SigLIP model or folder.  [default: {DEFAULT_MODEL}]")
]
OnlyWords = Annotated[bool, Option("--only-words", help="Search the words of --words and no others.")]
Describe = Annotated[
    str | None, Option(metavar="MODEL", help="A vision-language model that proposes more phrases. Slow.")
]
Steps = Annotated[int | None, Option(help=f"PEZ: the most steps.  [default: {_PEZ.steps}]")]
LearningRate = Annotated[float | None, Option(help=f"PEZ: learning rate.  [default: {_PEZ.learning_rate}]")]
Tokens = Annotated[int | None, Option(help=f"PEZ: tokens a concept.  [default: {_PEZ.tokens}]")]
Regulariser = Annotated[float | None, Option(help=f"PEZ: the regulariser's weight.  [default: {_PEZ.regulariser}]")]
Templates = Annotated[
    list[str] | None, Option("--template", help="PEZ: a prompt with {shared} and {distinct}; may be repeated.")
]


def pez_settings(*values: Any, preset: str = "default") -> PezSettings | None:
    """The settings from options in the order of their fields, or None if none was given."""
    given = {
        field.name: tuple(value) if isinstance(value, list) else value
        for field, value in zip(fields(PezSettings), values, strict=False)
        if value is not None
    }
    return replace(PAPER_PEZ if is_paper(preset) else _PEZ, **given) if given else None  # type: ignore[arg-type]


def share_of(text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        share = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
        if 0 <= share < 1:
            return share
    raise DiscodError(f"--fail-above takes a share under 1, such as 0.1 or 10%, not {text!r}.")
