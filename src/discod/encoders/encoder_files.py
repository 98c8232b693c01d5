"""Find an encoder's files, on the hub or in a folder, and say exactly which model they are."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from discod.encoders.model_files import fingerprint, matching, snapshot
from discod.errors import DiscodError
from discod.settings import DEFAULT_MODEL

# The shipped word table was embedded by this commit of the default model.
DEFAULT_REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
FAMILIES = ("clip", "siglip")

# No pickles and no code. OpenCLIP repositories hold a second copy of the weights under another name.
_SETTINGS = ["*config.json", "tokenizer.json", "special_tokens_map.json", "vocab.json", "merges.txt", "*.model"]
_WEIGHTS = ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    folder: Path
    revision: str | None  # the hub's commit; a folder has none
    family: str
    input_size: int
    fingerprint: str


def find_encoder_files(name: str | os.PathLike[str]) -> EncoderFiles:
    name = os.fspath(name)
    folder = Path(os.path.expanduser(name))
    revision = None
    if not folder.is_dir():
        pinned = DEFAULT_REVISION if name == DEFAULT_MODEL else None
        folder = snapshot(name, _SETTINGS, lambda fetched: _weights_needed(name, fetched), pinned)
        revision = folder.name
    config = _read_config(name, folder)
    if not matching(folder, _WEIGHTS):
        raise DiscodError(f"{name} has no model.safetensors; pickled weights are never loaded.")
    size = (config.get("vision_config") or {}).get("image_size", 224)
    return EncoderFiles(
        name, folder, revision, config["model_type"], size, fingerprint(matching(folder, _SETTINGS + _WEIGHTS))
    )


def _weights_needed(name: str, folder: Path) -> list[list[str]]:
    _read_config(name, folder)
    return [_WEIGHTS]


def _read_config(name: str, folder: Path) -> dict:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise DiscodError(f"{name} is not a transformers model: it has no readable config.json.") from error
    family = config.get("model_type") if isinstance(config, dict) else None
    if family not in FAMILIES:
        raise DiscodError(f"{name} is a {family!r} model; the encoder must be CLIP or fixed-resolution SigLIP.")
    return config
