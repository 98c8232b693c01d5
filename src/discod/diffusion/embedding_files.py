"""Concepts as textual-inversion files, which diffusers, AUTOMATIC1111 and ComfyUI read."""

import hashlib
import re
import unicodedata
from pathlib import Path

import safetensors.torch
import torch

from discod.diffusion.model import DiffusionModel
from discod.errors import DiscodError
from discod.files import write_atomically

_XL_KEYS = ("clip_l", "clip_g")


def file_stem(label: str, placeholder: str) -> str:
    """diffusers loses vectors of a token with capitals, and AUTOMATIC1111 matches the stem anywhere in a prompt.

    So a label that Latin letters cannot spell gets a digest, which no prompt holds by chance.
    """
    spelt = "".join(char for char in unicodedata.normalize("NFKD", label.lower()) if not unicodedata.combining(char))
    words = re.findall(r"[a-z0-9]+", spelt[:40])
    if not (spelt.isascii() and words):
        words.append(f"concept{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:6]}")
    return "-".join([*words, placeholder])


def token_of(path: Path) -> str:
    return f"<{path.stem}>"


def write_embedding(path: Path, vectors: torch.Tensor, model: DiffusionModel) -> None:
    keys = _XL_KEYS if model.text.is_xl else (token_of(path),)
    parts = [part.contiguous().clone() for part in vectors.detach().cpu().split(model.text.widths, -1)]
    # One entry only: safetensors writes several in a random order, and equal runs should give equal files.
    metadata = {"discod": f"format 1, {model.family}"}
    write_atomically(path, safetensors.torch.save(dict(zip(keys, parts, strict=True)), metadata))


def read_embedding(path: Path, model: DiffusionModel) -> torch.Tensor:
    try:
        tensors = safetensors.torch.load(path.read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        raise DiscodError(f"Cannot read the embedding {path}: refine the run again (--overwrite).") from error
    parts = [tensors[key] for key in (_XL_KEYS if model.text.is_xl else (token_of(path),)) if key in tensors]
    if [part.shape[1:] for part in parts] != [(width,) for width in model.text.widths]:
        raise DiscodError(f"{path} is not an embedding for this model's text encoder.")
    return torch.cat(parts, -1).float().to(model.device)
