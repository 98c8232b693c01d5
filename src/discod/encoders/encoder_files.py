"""Find an encoder's files, on the hub or in a folder, and say exactly which model they are."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from discod.encoders.model_files import (
    Parts,
    fingerprint,
    matching,
    require_parts,
    snapshot,
    tokenizer_parts,
    weight_patterns,
)
from discod.errors import DiscodError
from discod.settings import DEFAULT_MODEL

# The shipped word table was embedded by this commit of the default model.
DEFAULT_REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
FAMILIES = ("clip", "siglip")

# No pickles and no code. OpenCLIP repositories hold a second copy of the weights under another name.
_SETTINGS = ["*config.json", "tokenizer.json", "special_tokens_map.json", "vocab.json", "merges.txt", "*.model"]


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    folder: Path
    revision: str | None  # the hub's commit; a folder has none
    family: str
    input_size: int
    fingerprint: str
    variant: str | None  # of the weights' files


def find_encoder_files(name: str | os.PathLike[str]) -> EncoderFiles:
    name = os.fspath(name)
    folder = Path(os.path.expanduser(name))
    revision = None
    if not folder.is_dir():
        pinned = DEFAULT_REVISION if name == DEFAULT_MODEL else None
        folder = snapshot(name, _SETTINGS, lambda fetched: _parts(name, fetched), pinned)
        revision = folder.name
    config = _read_config(name, folder)
    require_parts(name, folder, parts := _parts(name, folder))
    size, weights = (config.get("vision_config") or {}).get("image_size", 224), parts["weights"]
    digest, variant = fingerprint(matching(folder, _SETTINGS + weights)), "fp16" if ".fp16" in weights[0] else None
    return EncoderFiles(name, folder, revision, config["model_type"], size, digest, variant)


def _parts(name: str, folder: Path) -> Parts:
    _read_config(name, folder)
    return {
        "weights": weight_patterns(folder, "model"),
        "image processor": ["preprocessor_config.json", "processor_config.json"],
        **({"tokenizer": ["tokenizer.json"]} if name == DEFAULT_MODEL else tokenizer_parts()),
    }


def _read_config(name: str, folder: Path) -> dict:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise DiscodError(f"{name} is not a transformers model: it has no readable config.json.") from error
    family = config.get("model_type") if isinstance(config, dict) else None
    if family not in FAMILIES:
        raise DiscodError(f"{name} is a {family!r} model; the encoder must be CLIP or fixed-resolution SigLIP.")
    return config
