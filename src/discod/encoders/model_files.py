"""Fetching, identifying and loading the files of any pretrained model."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from discod.encoders.cache import Cache
from discod.errors import DiscodError
from discod.files import file_digest

Parts = dict[str, list[str]]  # for each thing that a model needs, the patterns of the files that would supply it


def tokenizer_parts(folder: str = "") -> Parts:
    """With no such files, transformers builds a tokenizer of two tokens, and every text gets the same embedding."""
    whole, name = [f"{folder}tokenizer.json", f"{folder}*.model"], folder.rstrip("/") or "tokenizer"
    return {f"{name} vocabulary": [f"{folder}vocab.json", *whole], f"{name} merges": [f"{folder}merges.txt", *whole]}


def weight_patterns(folder: Path, stem: str, is_half: bool = False) -> list[str]:
    """Those of the fp16 variant if it is wanted or alone there, and is there."""
    plain = [f"{stem}.safetensors", f"{stem}-*.safetensors", f"{stem}.safetensors.index.json"]
    half = _halved(plain)
    return half if matching(folder, half) and (is_half or not matching(folder, plain)) else plain


def require_parts(name: str, folder: Path, parts: Parts) -> None:
    for part, patterns in _absent(folder, parts).items():
        if matching(folder, patterns):
            raise DiscodError(f"{name} has only some of the files of its {part}: copy or download it again.")
        if not _are_weights(patterns):
            raise DiscodError(f"{name} has no {part} ({patterns[0]}).")
        advice = (
            "" if Path(name).is_dir() else " If another revision has it, give NAME@REVISION, such as NAME@refs/pr/1."
        )
        raise DiscodError(f"{name} has no {patterns[0]}; pickled weights are never loaded.{advice}")


def snapshot(name: str, settings: list[str], parts_of: Callable[[Path], Parts], revision: str | None = None) -> Path:
    """The folder of a hub model, NAME or NAME@REVISION, from the local cache if it is whole there.

    `parts_of` reads the settings files and says what the model needs. It raises for a model of another family, which
    is thus refused before gigabytes arrive.
    """
    folder = _fetch(name, settings, parts_of, revision)
    require_parts(name, folder, parts_of(folder))
    return folder


def _fetch(name: str, settings: list[str], parts_of: Callable[[Path], Parts], revision: str | None) -> Path:
    from huggingface_hub import errors, snapshot_download

    repository, _, named_revision = name.partition("@")

    def fetch(patterns: list[str], local: bool = False) -> Path:
        wanted = named_revision or revision
        return Path(snapshot_download(repository, revision=wanted, allow_patterns=patterns, local_files_only=local))

    def weights(parts: Parts) -> list[str]:
        return [pattern for patterns in parts.values() if _are_weights(patterns) for pattern in patterns]

    lacking = ""
    try:
        # Another library may have filled the cache, so only the parts that are needed are asked for.
        with suppress(errors.LocalEntryNotFoundError, DiscodError):  # an interrupted download is taken up again
            folder = fetch([], local=True)
            if not (absent := _absent(folder, parts := parts_of(folder))):
                return fetch(weights(parts), local=True)
            lacking = f" whole (it lacks its {next(iter(absent))})"
        parts = parts_of(fetch(settings))
        folder = fetch(weights(parts))
        return fetch(_halved(missing)) if (missing := weights(_absent(folder, parts))) else folder
    except errors.RevisionNotFoundError as error:
        raise DiscodError(f"{repository} has no revision {named_revision or revision!r}.") from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise DiscodError(f"{name} is neither a folder nor a model that you can read on the hub.") from error
    except DiscodError:
        raise
    except Exception as error:  # the hub client lets its HTTP library's errors through
        raise DiscodError(
            f"The model {name} is not cached{lacking} and could not be downloaded ({type(error).__name__}): "
            "check the name and the network, or give a model folder."
        ) from error


def _absent(folder: Path, parts: Parts) -> Parts:
    return {part: patterns for part, patterns in parts.items() if not _is_whole(matching(folder, patterns))}


def _is_whole(files: list[Path]) -> bool:
    """Sharded weights need their index and every shard, each of which says how many there are."""
    indexes = [file for file in files if ".index." in file.name]
    totals = [int(found[1]) for file in files if (found := re.search(r"-\d+-of-(\d+)\.", file.name))]
    return len(files) > len(indexes) + len(totals) or (bool(indexes) and set(totals) == {len(totals)})


def _are_weights(patterns: list[str]) -> bool:
    return patterns[0].endswith(".safetensors")


def _halved(patterns: list[str]) -> list[str]:
    """As in model.fp16.safetensors, model.fp16-00001-of-00002.safetensors and model.safetensors.index.fp16.json."""
    return [re.sub(r"(-\*\.safetensors|\.safetensors|\.json)$", r".fp16\1", pattern) for pattern in patterns]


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
