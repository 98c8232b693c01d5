"""What the methods need of a model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from PIL import Image

from discod.arrays import Array
from discod.errors import DiscodError
from discod.settings import Model

if TYPE_CHECKING:
    import torch


class ImageEncoder(Protocol):
    """Maps pictures to unit vectors."""

    @property
    def record(self) -> Model: ...

    @property
    def fingerprint(self) -> str:
        """A digest of the weights, tokenizer and preprocessing."""

    @property
    def precision(self) -> str:
        """The arithmetic that the model runs in."""

    @property
    def input_size(self) -> int: ...

    @property
    def batch_size(self) -> int:
        """How many pictures keep its device busy."""

    def embed_images(self, pictures: Sequence[Image.Image]) -> Array: ...


class Encoder(ImageEncoder, Protocol):
    """Maps pictures and texts to unit vectors in one space."""

    def embed_with_patches(self, pictures: Sequence[Image.Image]) -> tuple[Array, Array]:
        """The same, and unit vectors of the part that the model sees: [pictures, rows, columns, width]."""

    def embed_texts(self, texts: Sequence[str]) -> Array: ...


class TokenEncoder(Protocol):
    """A text encoder that passes gradients back to its tokens, as PEZ needs."""

    @property
    def token_table(self) -> "torch.Tensor": ...

    @property
    def special_ids(self) -> list[int]: ...

    @property
    def max_tokens(self) -> int:
        """How many tokens fit between the start and end marks."""

    def tokenize(self, text: str) -> list[int]: ...

    def token_text(self, token_id: int) -> str: ...

    def embed_token_vectors(self, prompts: Sequence["torch.Tensor"]) -> "torch.Tensor":
        """Prompts of [tokens, token width] to unit vectors [prompts, width]."""


def too_long(text: str, tokens: int, limit: int) -> DiscodError:
    return DiscodError(f"{text[:60]!r}... has {tokens} tokens; the model reads at most {limit}.")
