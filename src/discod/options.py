"""The options that several calls take. Each is declared once, with its type and its help.

A public call's signature is also its command's: `discod.cli` gives a flag to each keyword that has a `Flag`.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

Location = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Flag:
    """How a keyword appears on the command line."""

    help: str
    metavar: str | None = None
    names: tuple[str, ...] = ()  # where the flag is not the keyword's name
    repeats: bool = False

    def __repr__(self) -> str:
        return repr(self.help)


# Data
Where = Annotated[
    Mapping[str, object] | str | Sequence[str],
    Flag("Use only the rows with this value.", "COLUMN=VALUE", repeats=True),
]
Unit = Annotated[str | None, Flag("Related images, such as one patient's, which are kept together.", "COLUMN")]
PathColumn = Annotated[str | None, Flag("A table's column of images or their paths.", "COLUMN")]
ImageFolder = Annotated[Location | None, Flag("Where a table's paths start, if not in its own folder.", "FOLDER")]
Classes = Annotated[
    Sequence[str], Flag("A class, in the order of labels 0, 1, ...", "[VALUE=]NAME", ("--class",), repeats=True)
]
LabelColumn = Annotated[str | None, Flag("The column of true classes.", "COLUMN")]
SplitColumn = Annotated[str | None, Flag("The column of train, validation, test.", "COLUMN")]

# Words
Words = Annotated[Location | Iterable[str] | None, Flag("Your words to search too, one a line.", "FILE")]
OnlyWords = Annotated[bool, Flag("Search the words of --words and no others.")]
Checks = Annotated[str | Sequence[str], Flag("Test a word of your own.", "TEXT", repeats=True)]
Describe = Annotated[Location | None, Flag("A vision-language model that proposes more phrases. Slow.", "MODEL")]
Method = Annotated[str, Flag("Search real words, or optimise tokens as the paper does.", "search|pez")]

# Models
_ENCODER = Flag(
    "A CLIP or SigLIP model or folder, SigLIP base by default. With embeddings, the one that made them.", "MODEL"
)
Encoder = Annotated[Location, _ENCODER]
EncoderIfAny = Annotated[Location | None, _ENCODER]
Device = Annotated[str, Flag("Where the model runs.", "auto|cpu|cuda[:N]|mps")]
Precision = Annotated[str, Flag("Arithmetic for images.", "auto|float32|bfloat16|float16|int8")]
Ray = Annotated[str | None, Flag("Embed on a Ray cluster.", "local|ADDRESS")]
Preset = Annotated[str, Flag("paper: the paper's models and settings.", "default|paper")]
Seed = Annotated[int, Flag("Seeds every random choice.")]

# Diffusion
Diffusion = Annotated[
    Location | None, Flag("Stable Diffusion 1, 2 or XL: a hub name, folder or .safetensors file.", "MODEL")
]
Base = Annotated[Location | None, Flag("For a .safetensors file, the model that it was made from.", "MODEL")]
DiffusionPrecision = Annotated[str, Flag("Arithmetic for the UNet.", "auto|float32|bfloat16|float16")]
LowMemory = Annotated[bool, Flag("Keep only the UNet on the GPU, and decode in tiles.")]
Before = Annotated[bool, Flag("Use the plain words, even if the run has been refined.")]
DenoisingSteps = Annotated[int | None, Flag("Denoising steps. The default is 30, or set by the model.")]
Guidance = Annotated[float | None, Flag("The default is 7.5, 5 for SDXL, or set by the model.")]

# Output
OverwriteFile = Annotated[bool, Flag("Replace the output file.")]
