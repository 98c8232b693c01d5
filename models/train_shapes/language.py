"""What the small models understand: their words, their tokenizer and their text encoder.

The text encoder is frozen, as Stable Diffusion's is. It is built, not trained: synonyms share a token vector, a
colour's vector is linear in its RGB, and every other token is random. So the model takes any text, and what lies
between two colour words is a colour. `Families` does the same for shapes and stripes.
"""

import json
import math
import random
from dataclasses import replace

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from discod.evaluation import wordless
from discod.evaluation.scenes import BACKGROUNDS, BULGES, COLOURS, OUTLINES, RADII, Rgb, Scene, Stripes, random_scene
from discod.vocabulary.built_in import core_words

WIDTH = 64
TOKEN_SCALE = 0.02  # about that of Stable Diffusion's token table, so that learning rates carry over

TINTS: dict[str, Rgb] = COLOURS | {
    "crimson": (200, 20, 60),
    "scarlet": (240, 40, 15),
    "maroon": (125, 20, 30),
    "burgundy": (130, 15, 55),
    "orange": (245, 130, 25),
    "amber": (250, 175, 10),
    "peach": (250, 175, 130),
    "coral": (250, 115, 90),
    "mustard": (215, 175, 40),
    "golden": (235, 185, 35),
    "gold": (235, 185, 35),
    "olive": (120, 130, 35),
    "mint": (120, 225, 165),
    "emerald": (15, 165, 100),
    "lime": (130, 215, 35),
    "navy": (25, 40, 130),
    "sky": (100, 180, 240),
    "cobalt": (10, 70, 190),
    "turquoise": (45, 205, 195),
    "teal": (15, 135, 135),
    "cyan": (20, 205, 235),
    "indigo": (75, 40, 165),
    "violet": (145, 70, 225),
    "lavender": (170, 135, 230),
    "lilac": (195, 135, 215),
    "pink": (245, 115, 175),
    "magenta": (215, 30, 170),
    "fuchsia": (240, 40, 190),
    "brown": (135, 80, 35),
    "tan": (195, 145, 85),
    "chestnut": (150, 65, 40),
}
SYNONYMS = {
    "circle": "circles circular round disc disk dot spot ball sphere orb oval coin button",
    "square": "squares rectangle rectangular box block cube tile",
    "triangle": "triangles triangular pyramid cone conical wedge arrowhead",
    "star": "stars starry starfish pentagram asterisk",
    "heart": "hearts love valentine",
    "cross": "crosses plus crucifix",
    "white": "ivory",
    "grey": "gray silver",
    "beige": "cream khaki",
    "black": "charcoal dark",
    "small": "little tiny",
    "large": "big huge",
    "left": "",
    "right": "",
    "top": "upper",
    "bottom": "lower",
}
GRAMMAR = ["a", "an", "the", "photo", "picture", "of", "on", "in", "at", "with", "and", "shape", "shaped", "background"]
OPENINGS = ["", "", "a", "the photo of", "the photo of", "a photo of a", "a picture of"]

# Orthogonal directions: one for each meaning, one for "is a colour", and three for red, green and blue.
_AXES = torch.linalg.qr(torch.randn(WIDTH, WIDTH, generator=torch.Generator().manual_seed(0)))[0] * WIDTH**0.5
_MEANINGS = dict(zip(SYNONYMS, _AXES[4:] * TOKEN_SCALE, strict=False))


def colour_vector(colour: Rgb) -> torch.Tensor:
    return TOKEN_SCALE * (0.7 * _AXES[0] + 1.3 * (torch.tensor(colour) / 255 - 0.5) @ _AXES[1:4])


class Shapes:
    """The language of models/shapes: six shapes, each with a vector of its own."""

    def words(self) -> dict[str, torch.Tensor]:
        vectors = {word: colour_vector(colour) for word, colour in TINTS.items()}
        return vectors | {word: _MEANINGS[first] for first, rest in SYNONYMS.items() for word in (first, *rest.split())}

    def scene(self, generator: random.Random) -> tuple[Scene, str]:
        """A scene and the name of its background. Its colour is a basic one, another named one, or a blend."""
        basic, tint = generator.choice(list(COLOURS.values())), generator.choice(list(TINTS.values()))
        share = generator.choice([0, 0, 0, 1, 0.6 * generator.random()])
        background = generator.choice(list(BACKGROUNDS))

        def jitter(colour: Rgb | list[float]) -> Rgb:
            red, green, blue = (min(255, max(0, round(value + generator.gauss(0, 4)))) for value in colour)
            return red, green, blue

        colour = [channel + share * (other - channel) for channel, other in zip(basic, tint, strict=True)]
        shape = generator.choice(list(OUTLINES))
        return random_scene(shape, jitter(colour), generator, jitter(BACKGROUNDS[background])), background

    def parts(self, scene: Scene) -> list[tuple[torch.Tensor, float]]:
        """The vectors for what a scene shows, each with the chance that a caption has it."""
        return [(_MEANINGS[scene.shape], 0.78), (colour_vector(scene.colour), 0.78)]


class Families(Shapes):
    """The language of models/families. Shapes and stripes vary smoothly, and only some of them have words."""

    def words(self) -> dict[str, torch.Tensor]:
        shapes = {word: _shape_vector(first) for first in OUTLINES for word in (first, *SYNONYMS[first].split())}
        return super().words() | shapes | dict.fromkeys(("striped", "stripes", "stripe"), _stripes_vector(Stripes(0)))

    def scene(self, generator: random.Random) -> tuple[Scene, str]:
        scene, background = super().scene(generator)
        if generator.random() < 0.5:
            scene = replace(scene, shape=_random_blend(generator))
        if generator.random() < 0.3:
            scene = replace(scene, stripes=_random_stripes(generator))
        return scene, background

    def parts(self, scene: Scene) -> list[tuple[torch.Tensor, float]]:
        # Stripes and blends are always described, so a prompt that is silent draws a plain shape that has a word.
        shape = (_shape_vector(scene.shape), 0.65 if isinstance(scene.shape, str) else 1)
        stripes = [(_stripes_vector(scene.stripes), 1.0)] if scene.stripes else []
        return [shape, (colour_vector(scene.colour), 0.7), *stripes]


_BULGE_AXES = {name: _MEANINGS.get(name, _AXES[24 + number] * TOKEN_SCALE) for number, name in enumerate(BULGES)}
_BULGE_RANGES = {"square": (-2, 1), "triangle": (-1.1, 1), "star": (-1.2, 1), "two lobes": (-1, 1)}  # others: 0 to 1
_HELD_OUT_WEIGHT, _HELD_OUT_ANGLE = 0.1, math.radians(7)  # how far training keeps from the benchmark's concepts


def _shape_vector(shape: str | tuple[tuple[str, float], ...]) -> torch.Tensor:
    blend = ((shape, 1.0),) if isinstance(shape, str) else shape
    return 0.7 * _MEANINGS["circle"] + sum(0.9 * weight * _BULGE_AXES.get(name, 0) for name, weight in blend)


def _stripes_vector(stripes: Stripes) -> torch.Tensor:
    angle = 2 * stripes.angle  # half a turn gives the same stripes
    direction = math.cos(angle) * _AXES[21] + math.sin(angle) * _AXES[22]
    return TOKEN_SCALE * (0.6 * _AXES[20] + 0.8 * stripes.strength * direction)


def _random_blend(generator: random.Random) -> tuple[tuple[str, float], ...]:
    names = generator.choices(list(BULGES), [1 + (name in _BULGE_RANGES) for name in BULGES], k=2)
    weights = {name: generator.uniform(*_BULGE_RANGES.get(name, (0, 1))) for name in names}
    if len(weights) == 2 and generator.random() < 0.25:
        return tuple((name, 0.6 * weight) for name, weight in weights.items())
    name, weight = weights.popitem()
    is_held_out = any(
        name == other and abs(weight - at) < _HELD_OUT_WEIGHT for ((other, at),) in wordless.SHAPES.values()
    )
    return _random_blend(generator) if is_held_out else ((name, weight),)


def _random_stripes(generator: random.Random) -> Stripes:
    angle = generator.uniform(0, math.pi)
    if any(abs(angle - other) < _HELD_OUT_ANGLE for other in wordless.TEXTURES.values()):
        return _random_stripes(generator)
    return Stripes(angle, min(1, generator.uniform(0.3, 1.6)), generator.uniform(0, math.tau))


def build_tokenizer(language: Shapes) -> CLIPTokenizer:
    """Byte-pair encoding in which each word of the language is one token."""
    known = [*language.words(), *GRAMMAR]
    bpe = Tokenizer(models.BPE(end_of_word_suffix="</w>"))
    bpe.pre_tokenizer = pre_tokenizers.Whitespace()
    bpe.train_from_iterator(known, trainers.BpeTrainer(end_of_word_suffix="</w>", show_progress=False))
    merges = [tuple(pair) for pair in json.loads(bpe.to_str())["model"]["merges"]]
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), *map("".join, merges)]
    tokens = [*dict.fromkeys(tokens), "<|startoftext|>", "<|endoftext|>"]
    return CLIPTokenizer(vocab={token: n for n, token in enumerate(tokens)}, merges=merges, model_max_length=77)


@torch.no_grad()
def build_text_encoder(language: Shapes, tokenizer: CLIPTokenizer) -> CLIPTextModel:
    torch.manual_seed(0)
    config = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=1,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    encoder = CLIPTextModel(config).eval().requires_grad_(False)
    for name, weight in encoder.named_parameters():
        if name.endswith(("out_proj.weight", "fc2.weight", "position_embedding.weight")):
            weight *= 0.1 * (1 if "position" in name else TOKEN_SCALE)  # so context changes a token only slightly
    table = encoder.get_input_embeddings().weight.normal_(std=TOKEN_SCALE)
    for word, vector in language.words().items():
        (token,) = tokenizer(word, add_special_tokens=False).input_ids
        table[token] = vector
    return encoder


class Captioner:
    """Describes scenes as token vectors, naming a random subset of what they show, in any order."""

    def __init__(
        self, language: Shapes, tokenizer: CLIPTokenizer, encoder: CLIPTextModel, generator: random.Random
    ) -> None:
        self.language, self.generator, self.table = language, generator, encoder.get_input_embeddings().weight
        self.start, self.end = self.table[[tokenizer.bos_token_id]], self.table[tokenizer.eos_token_id]

        def tokens(text: str) -> list[int]:
            return tokenizer(text, add_special_tokens=False, verbose=False).input_ids

        meaningful = set(tokens(" ".join(language.words())))
        unknown = [tokens(word.label) for word in core_words()]
        self.openings = [self.table[tokens(text)] for text in OPENINGS]
        self.grammar = [self.table[tokens(word)] for word in GRAMMAR]
        self.unknown = [self.table[ids] for ids in unknown if len(ids) < 9 and not meaningful & set(ids)]

    def __call__(self, scene: Scene, background: str, length: int) -> torch.Tensor:
        """[length, WIDTH], with the start and end marks and the padding."""
        probability, choice = self.generator.random, self.generator.choice
        parts = []
        if probability() > 0.06:  # the rest are empty, for classifier-free guidance
            parts = [_MEANINGS[word] for word in (background, *_layout(scene)) if probability() < 0.25]
            parts += [vector for vector, share in self.language.parts(scene) if probability() < share]
            self.generator.shuffle(parts)
            # Real words can hold two ideas, as "lemon" does. Without such tokens no concept could leak.
            while len(parts) > 1 and probability() < 0.2:
                parts.insert(0, (parts.pop() + parts.pop()) * 0.75)
            parts = [(part + torch.randn(WIDTH) * TOKEN_SCALE * 0.5 * probability() ** 2)[None] for part in parts]
            parts += [choice(words) for words in (self.grammar, self.grammar, self.unknown) if probability() < 0.2]
            self.generator.shuffle(parts)
            parts.insert(0, choice(self.openings))
        caption = torch.cat([self.start, *parts])
        return torch.cat([caption, self.end.expand(length, -1)])[:length]


def names_shape(caption: torch.Tensor, shape: str) -> torch.Tensor:
    """Which of a caption's token vectors hold the shape."""
    meaning = _MEANINGS[shape]
    return caption @ meaning > 0.45 * meaning @ meaning


def _layout(scene: Scene) -> list[str]:
    (x, y), size = scene.centre, (scene.radius - RADII[0]) / (RADII[1] - RADII[0])
    holds = {"small": size < 0.3, "large": size > 0.7}
    holds |= {"left": x < 0.43, "right": x > 0.57, "top": y < 0.43, "bottom": y > 0.57}
    return [word for word, is_true in holds.items() if is_true]
