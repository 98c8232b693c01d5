"""Zero-shot classifiers: each class is the mean of an ensemble of prompts."""

import math
from collections.abc import Sequence

import numpy as np

from discod.arrays import Array, unit
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.progress import Progress

_PICTURES = (
    "a photo of",
    "a snapshot of",
    "an image that shows",
    "a sharp picture of",
    "an amateur shot of",
    "a grainy frame of",
    "a well-lit view of",
    "a tight crop of",
    "an everyday photo of",
    "a picture that someone took of",
)
_SUBJECTS = (
    "a {}",
    "the {}",
    "one {}",
    "this {}",
    "a typical {}",
    "a {}, seen up close",
    "a {}, seen from afar",
    "some kind of {}",
)
TEMPLATES = tuple(f"{picture} {subject}." for picture in _PICTURES for subject in _SUBJECTS)

# How a context joins a class name. The first three are the DISCOD paper's.
CONCEPT_PHRASES = ("{class} with a {context}", "{class} in a {context}", "{class} of a {context}")
KEYWORD_PHRASES = ("{class} in the {context}",)
GROUP_PHRASES = {  # by published data set
    "waterbirds": ("{class} on a {context} background",),
    "celeba": ("{context} {class}",),
    None: ("{class}, {context}",),
}

# The prompts of B2T (Kim et al., 2024), for the baseline of that name alone.
_B2T_WATERBIRDS = (
    "on the forest, with woods, on a tree, on a branch, in the forest, on the tree, on the ocean, on a beach, "
    "on the lake, with a surfer, on the water, on a boat, on the dock, on the rocks, in the sunset, with a kite, "
    "on the sky, is on flight, is on flies"
)
_B2T_CELEBA = "man, player, person, artist, comedy, film, actor, face"
B2T_PROMPTS = {
    "waterbirds": [f"{{class}} {ending}" for ending in _B2T_WATERBIRDS.split(", ")],
    "celeba": ["{class}", *(f"{{class}} {ending}" for ending in _B2T_CELEBA.split(", "))],
}


def class_vectors(
    classes: Sequence[str],
    encoder: Encoder,
    progress: Progress,
    wordings: Sequence[str] = ("{class}",),
    in_full: bool = False,
) -> Array:
    """[classes, width]: normalise, average, normalise.

    The wordings take turns through the templates. Every pairing of them, `in_full`, may be thousands of
    prompts, and minutes on a CPU, for nearly the same mean.
    """
    count = len(wordings) * (len(TEMPLATES) if in_full else math.ceil(len(TEMPLATES) / len(wordings)))
    # Each wording gets a run of neighbouring templates, which differ in their subjects.
    slots = [(TEMPLATES[n % len(TEMPLATES)], wordings[n * len(wordings) // count]) for n in range(count)]
    prompts = [
        template.replace("{}", wording.replace("{class}", spoken(name)))
        for name in classes
        for template, wording in slots
    ]
    return unit(np.mean(embed_texts(prompts, encoder, progress).reshape(len(classes), count, -1), axis=1))


def mean_vectors(several: Sequence[Array]) -> Array:
    return unit(np.mean(several, axis=0))


def name_vectors(classes: Sequence[str], encoder: Encoder, progress: Progress) -> Array:
    """[classes, width] from a tenth of the templates: enough to compare a class's name with other words."""
    templates = TEMPLATES[: len(_SUBJECTS)]
    prompts = [template.replace("{}", spoken(name)) for name in classes for template in templates]
    return unit(embed_texts(prompts, encoder, progress).reshape(len(classes), len(templates), -1).mean(1))


def spoken(name: str) -> str:
    return " ".join(name.replace("_", " ").split())
