"""Fetching, identifying and loading the files of any pretrained model."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from discod.encoders.cache import Cache
from discod.errors import DiscodError
from discod.files import file_digest

_CACHE_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME")


def snapshot(
    name: str, settings: list[str], weights_needed: Callable[[Path], list[list[str]]], revision: str | None = None
) -> Path:
    """A hub model's folder, from the local cache if it is whole there.

    `weights_needed` reads the settings files and gives file patterns for each part of the model. It raises for a model
    of another family, which is thus refused before gigabytes arrive.
    """
    # Importing the hub client is a fifth of a cached run. A pinned revision never changes, so its folder is remembered.
    places = [os.environ.get(variable) for variable in _CACHE_VARIABLES]
    cache, key = Cache("snapshots/1"), repr([name, revision, settings, places])
    if revision and (known := cache.get([key])):
        files = [Path(file) for file in json.loads(known[key])]
        if all(map(Path.exists, files)):
            return files[0]
    folder = _fetch(name, settings, weights_needed, revision)
    if revision:
        cache.put({key: json.dumps([str(path) for path in (folder, *folder.rglob("*"))]).encode()})
    return folder


def _fetch(
    name: str, settings: list[str], weights_needed: Callable[[Path], list[list[str]]], revision: str | None
) -> Path:
    from huggingface_hub import errors, snapshot_download

    def fetch(weights: list[list[str]], local: bool) -> Path:
        patterns = settings + [pattern for part in weights for pattern in part]
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, local_files_only=local))

    try:
        with suppress(errors.LocalEntryNotFoundError, DiscodError):  # an interrupted download is taken up again
            weights = weights_needed(fetch([], local=True))
            folder = fetch(weights, local=True)
            if all(matching(folder, part) for part in weights):
                return folder
        return fetch(weights_needed(fetch([], local=False)), local=False)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise DiscodError(f"{name} is neither a folder nor a model that you can read on the hub.") from error
    except DiscodError:
        raise
    except Exception as error:  # the hub client lets its HTTP library's errors through
        raise DiscodError(
            f"The model {name} is not cached and could not be downloaded ({type(error).__name__}): "
            "check the name and the network, or give a model folder."
        ) from error


def matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def fingerprint(files: list[Path]) -> str:
    """A digest of the files' contents, remembered for as long as their sizes and times stay the same."""
    state = repr([(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    cache = Cache("fingerprints")
    if known := cache.get([state]):
        return known[state].decode()
    digest = hashlib.sha256("".join(map(file_digest, files)).encode()).hexdigest()
    cache.put({state: digest.encode()})
    return digest


@contextmanager
def failing_by_name(name: str) -> Iterator[None]:
    """Turns a failure to load a model into one line."""
    try:
        yield
    except DiscodError:
        raise
    except Exception as error:  # damaged files surface as many unrelated types
        cause = str(error).strip().partition("\n")[0]
        raise DiscodError(f"Cannot load {name}: {cause}") from error


@contextmanager
def loading(name: str, chatter: ModuleType) -> Iterator[None]:
    """The same, while the logging module of transformers or diffusers is silenced."""
    verbosity, had_bars = chatter.get_verbosity(), chatter.is_progress_bar_enabled()
    chatter.set_verbosity_error()
    chatter.disable_progress_bar()
    try:
        with failing_by_name(name):
            yield
    finally:
        chatter.set_verbosity(verbosity)
        if had_bars:
            chatter.enable_progress_bar()
