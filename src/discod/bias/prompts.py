"""Zero-shot classifiers: each class is the mean of an ensemble of prompts."""

import itertools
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

# The keywords that B2T (Kim et al., 2024) mined, for the baseline of that name alone.
B2T_KEYWORDS = {
    "waterbirds": "forest woods tree branch ocean beach lake surfer water boat dock rocks sunset kite sky flight flies",
    "celeba": "man player person artist comedy film actor face",
}


def class_vectors(
    classes: Sequence[str],
    encoder: Encoder,
    progress: Progress,
    contexts: Sequence[str] = ("",),
    phrases: Sequence[str] = ("{class}",),
) -> Array:
    """[classes, width]: normalise, average, normalise.

    The contexts and phrases take turns through the templates. Every pairing of them would be thousands of
    prompts, and minutes on a CPU, for nearly the same mean.
    """
    wordings = list(itertools.product(phrases, contexts))
    count = len(wordings) * math.ceil(len(TEMPLATES) / len(wordings))
    # Each wording gets a run of neighbouring templates, which differ in their subjects.
    slots = [(TEMPLATES[n % len(TEMPLATES)], *wordings[n * len(wordings) // count]) for n in range(count)]
    prompts = [
        template.replace("{}", phrase.replace("{class}", spoken(name)).replace("{context}", context))
        for name in classes
        for template, phrase, context in slots
    ]
    return unit(np.mean(embed_texts(prompts, encoder, progress).reshape(len(classes), count, -1), axis=1))


def name_vectors(classes: Sequence[str], encoder: Encoder, progress: Progress) -> Array:
    """[classes, width] from a tenth of the templates: enough to compare a class's name with other words."""
    templates = TEMPLATES[: len(_SUBJECTS)]
    prompts = [template.replace("{}", spoken(name)) for name in classes for template in templates]
    return unit(embed_texts(prompts, encoder, progress).reshape(len(classes), len(templates), -1).mean(1))


def spoken(name: str) -> str:
    return " ".join(name.replace("_", " ").split())
