"""The default model's two towers in int8, read straight from the model's files.

Importing transformers takes longer than embedding twenty photos does, so the usual run does without it.
"""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors
import tokenizers
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from discod.arrays import Array, unit
from discod.encoders.encoder_files import EncoderFiles
from discod.encoders.int8 import Int8Block, Int8Linear, Weights, layer_norm
from discod.encoders.model_files import failing_by_name
from discod.encoders.protocol import too_long

# A config names only what differs from transformers' defaults.
_DEFAULTS = {"num_hidden_layers": 12, "num_attention_heads": 12, "layer_norm_eps": 1e-6, "hidden_act": "gelu"}


class Int8Siglip:
    """Each tower is loaded when it is first needed."""

    def __init__(self, files: EncoderFiles) -> None:
        self.files = files

    def pixels(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        return self._images.pixels(pictures)

    @torch.no_grad()
    def embed_pixels(self, pixels: torch.Tensor) -> Array:
        return self._pooled(self._images.patches(pixels))

    @torch.no_grad()
    def embed_with_patches(self, pictures: Sequence[Image.Image]) -> tuple[Array, Array]:
        patches = self._images.patches(self.pixels(pictures))
        whole, side = self._pooled(patches), round(patches.shape[1] ** 0.5)  # first: int8 layers overwrite their input
        alone = self._images.pool_each(patches.flatten(0, 1)).view(len(pictures), side, side, -1)
        return whole, functional.normalize(alone, dim=-1).numpy()

    def _pooled(self, patches: torch.Tensor) -> Array:
        # A float product rounds differently with the number of rows, so the cache would remember each image's batch.
        return unit(torch.cat(list(map(self._images.pool, patches.split(1)))).numpy())

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Array:
        return unit(self._texts.embed(self._texts.padded_ids(texts)).numpy())

    @cached_property
    def _images(self) -> "_ImageTower":
        with failing_by_name(self.files.name):
            return _ImageTower(self.files.folder)

    @cached_property
    def _texts(self) -> "_TextTower":
        with failing_by_name(self.files.name):
            return _TextTower(self.files.folder)


class _Tower:
    def __init__(self, folder: Path, side: str) -> None:
        self.folder, self.side = folder, side
        config = _DEFAULTS | json.loads((folder / "config.json").read_bytes()).get(f"{side}_config", {})
        self.heads, self.epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        blocks = (
            Int8Block(self.weights(f"encoder.layers.{layer}."), self.heads, self.epsilon, config["hidden_act"])
            for layer in range(config["num_hidden_layers"])
        )
        self.blocks = nn.Sequential(*blocks)

    def weights(self, prefix: str = "") -> Weights:
        """The file is mapped anew for each layer, so that its pages do not stay in memory."""
        file = safetensors.safe_open(self.folder / "model.safetensors", "pt")
        return lambda name: file.get_tensor(f"{self.side}_model.{prefix}{name}").float()

    def linear(self, name: str) -> Callable[[torch.Tensor], torch.Tensor]:
        weight, bias = (self.weights(name)(part) for part in ("weight", "bias"))
        return lambda rows: functional.linear(rows, weight, bias)


class _ImageTower(_Tower):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "vision")
        self.preparation = json.loads((folder / "preprocessor_config.json").read_bytes())
        weights = self.weights()
        self.patch_weight, self.patch_bias = (weights(f"embeddings.patch_embedding.{n}") for n in ("weight", "bias"))
        self.positions, self.probe = weights("embeddings.position_embedding.weight"), weights("head.probe")[0]
        self.last_norm, self.head_norm = (
            layer_norm(weights, name, self.epsilon) for name in ("post_layernorm", "head.layernorm")
        )
        self.attention = [weights(f"head.attention.in_proj_{part}").chunk(3) for part in ("weight", "bias")]
        self.merge, self.widen, self.narrow = map(
            self.linear, ("head.attention.out_proj.", "head.mlp.fc1.", "head.mlp.fc2.")
        )

    def pixels(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        """[pictures, 3, height, width]"""
        settings = self.preparation
        size = settings["size"]["width"], settings["size"]["height"]
        levels = np.stack(
            list(map(np.asarray, [picture.convert("RGB").resize(size, settings["resample"]) for picture in pictures]))
        )
        scaled = torch.from_numpy(levels) * settings["rescale_factor"]
        return ((scaled - torch.tensor(settings["image_mean"])) / torch.tensor(settings["image_std"])).movedim(3, 1)

    def patches(self, pixels: torch.Tensor) -> torch.Tensor:
        """[pictures, patches, width]"""
        cut = functional.conv2d(pixels, self.patch_weight, self.patch_bias, stride=self.patch_weight.shape[-1])
        return self.last_norm(self.blocks((cut.flatten(2).transpose(1, 2) + self.positions).contiguous()))

    def pool(self, patches: torch.Tensor) -> torch.Tensor:
        """Attention from one learned query. With a single query, the patches themselves need no projection."""
        (query_weight, key_weight, value_weight), (query_bias, _, value_bias) = self.attention
        query = functional.linear(self.probe, query_weight, query_bias).view(self.heads, -1)
        keys, values = (weight.unflatten(0, (self.heads, -1)) for weight in (key_weight, value_weight))
        logits = patches @ torch.einsum("hd,hdw->wh", query, keys) / query.shape[1] ** 0.5  # [pictures, patches, heads]
        attended = torch.einsum("bhw,hdw->bhd", logits.softmax(1).transpose(1, 2) @ patches, values)
        pooled = self.merge(attended.flatten(1) + value_bias)
        return pooled + self.narrow(functional.gelu(self.widen(self.head_norm(pooled)), approximate="tanh"))

    def pool_each(self, patches: torch.Tensor) -> torch.Tensor:
        """[patches, width], each pooled as if it were alone, so that it gets all the attention."""
        value, merge, widen, narrow = self._int8_head
        pooled = merge(value(patches))
        return narrow(torch.ops.aten.gelu_(widen(self.head_norm(pooled)))).add_(pooled)

    @cached_property
    def _int8_head(self) -> list[Int8Linear]:
        (*_, weight), (*_, bias) = self.attention
        value = Int8Linear({"value.weight": weight, "value.bias": bias}.__getitem__, "value")
        return [
            value,
            *(Int8Linear(self.weights("head."), name) for name in ("attention.out_proj", "mlp.fc1", "mlp.fc2")),
        ]


class _TextTower(_Tower):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "text")
        weights = self.weights()
        self.tokens, self.positions = (weights(f"embeddings.{name}_embedding.weight") for name in ("token", "position"))
        self.last_norm, self.head = layer_norm(weights, "final_layer_norm", self.epsilon), self.linear("head.")
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()

    def padded_ids(self, texts: Sequence[str]) -> torch.Tensor:
        """The model was trained on lower case, padded to its full length with the end mark."""
        rows, length = [self.tokenizer.encode(text.lower()).ids for text in texts], len(self.positions)
        for text, ids in zip(texts, rows, strict=True):
            if len(ids) > length:
                raise too_long(text, len(ids) - 1, length - 1)
        return torch.tensor([ids + ids[-1:] * (length - len(ids)) for ids in rows])

    def embed(self, ids: torch.Tensor) -> torch.Tensor:
        """[texts, positions] to [texts, width]"""
        last = self.last_norm(self.blocks(self.tokens[ids] + self.positions)[:, -1])
        return torch.stack(list(map(self.head, last)))  # one at a time, as pictures are pooled
