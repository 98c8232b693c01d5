"""Find a model's files, on the hub or in a folder, and say exactly which model they are."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from discod.encoders.cache import Cache
from discod.errors import DiscodError
from discod.settings import DEFAULT_MODEL
from discod.storage import file_digest

# The shipped word table was embedded by this commit of the default model.
DEFAULT_REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
FAMILIES = ("clip", "siglip")

# No pickles and no code. OpenCLIP repositories hold a second copy of the weights under another name.
_SETTINGS = ["*config.json", "tokenizer.json", "special_tokens_map.json", "vocab.json", "merges.txt", "*.model"]
_WEIGHTS = ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str | None  # the hub's commit; a folder has none
    family: str
    input_size: int
    fingerprint: str


def locate(name: str | os.PathLike[str]) -> Checkpoint:
    name = os.fspath(name)
    folder = Path(os.path.expanduser(name))
    revision = None
    if not folder.is_dir():
        folder = _snapshot(name)
        revision = folder.name
    config = _read_config(name, folder)
    if not _files(folder, _WEIGHTS):
        raise DiscodError(f"{name} has no model.safetensors; pickled weights are never loaded.")
    size = (config.get("vision_config") or {}).get("image_size", 224)
    return Checkpoint(name, folder, revision, config["model_type"], size, _fingerprint(folder))


def _read_config(name: str, folder: Path) -> dict:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise DiscodError(f"{name} is not a transformers model: it has no readable config.json.") from error
    family = config.get("model_type") if isinstance(config, dict) else None
    if family not in FAMILIES:
        raise DiscodError(f"{name} is a {family!r} model; the encoder must be CLIP or fixed-resolution SigLIP.")
    return config


def _snapshot(name: str) -> Path:
    from huggingface_hub import errors, snapshot_download

    def fetch(patterns: list[str], local: bool) -> Path:
        revision = DEFAULT_REVISION if name == DEFAULT_MODEL else None
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, local_files_only=local))

    try:
        try:
            folder = fetch(_SETTINGS + _WEIGHTS, local=True)
            if _files(folder, _WEIGHTS) and (folder / "config.json").exists():
                return folder
        except errors.LocalEntryNotFoundError:
            pass
        _read_config(name, fetch(_SETTINGS, local=False))  # refuse another family before gigabytes arrive
        return fetch(_SETTINGS + _WEIGHTS, local=False)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise DiscodError(f"{name} is neither a folder nor a model that you can read on the hub.") from error
    except DiscodError:
        raise
    except Exception as error:  # the hub client lets its HTTP library's errors through
        raise DiscodError(
            f"The model {name} is not cached and could not be downloaded ({type(error).__name__}): "
            "check the name and the network, or give a model folder as the encoder."
        ) from error


def _files(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def _fingerprint(folder: Path) -> str:
    """A digest of the files' contents, remembered for as long as their sizes and times stay the same."""
    files = _files(folder, _SETTINGS + _WEIGHTS)
    state = repr([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    cache = Cache("fingerprints")
    if known := cache.get([state]):
        return known[state].decode()
    fingerprint = hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()
    cache.put({state: fingerprint.encode()})
    return fingerprint
