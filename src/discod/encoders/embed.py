"""Embed sets of images and lists of texts, through the cache."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from PIL import Image

from discod.concepts import Skipped
from discod.encoders.cache import Cache
from discod.encoders.protocol import Array, Encoder
from discod.errors import DiscodError
from discod.images.decode import Header, UnreadableImage, decode, read_header
from discod.images.find import FoundSet, Source
from discod.progress import Progress, silent
from discod.storage import file_digest

log = logging.getLogger("discod")
T = TypeVar("T")

_DECODER_VERSION = 1  # raise it when `decode` would give other pixels, so that cached embeddings lapse
_IMAGE_BATCH = 8
_TEXT_BATCH = 16


@dataclass(frozen=True)
class Picture:
    source: Source
    sha256: str
    header: Header


@dataclass(frozen=True)
class EmbeddedSet:
    name: str
    pictures: list[Picture]
    embeddings: Array  # [pictures, width]
    skipped: list[Skipped]


def require_readable(found: FoundSet) -> None:
    """Fail now, before a model is fetched, if not one image of the set decodes."""
    for source in found.sources:
        try:
            decode(source, at_least=64)
            return
        except UnreadableImage as error:
            last = f"{_describe(source)}: {error}"
    raise DiscodError(f"No readable image in {found.origin} ({last}).")


def embed_set(found: FoundSet, encoder: Encoder, progress: Progress = silent) -> EmbeddedSet:
    """Embed what decodes and list what does not. Each batch is cached as it ends, so a stopped run loses little."""
    cache = Cache(f"images/{encoder.fingerprint}/{encoder.precision}/{_DECODER_VERSION}")
    pictures: list[Picture] = []
    skipped: list[Skipped] = []
    vectors = bytearray()

    def skip(source: Source, error: UnreadableImage) -> None:
        log.warning("Skipped %s: %s", _describe(source), error)
        skipped.append(Skipped(None if isinstance(source, Image.Image) else str(source), str(error)))

    def load(picture: Picture) -> Image.Image | UnreadableImage:
        try:
            # Twice the model's size leaves the last, careful resize something to average.
            return decode(picture.source, at_least=2 * encoder.input_size)
        except UnreadableImage as error:
            return error

    stage = f"Embedding {found.name}"
    progress(stage, 0, len(found.sources))
    with ThreadPoolExecutor(max_workers=2) as decoders:  # more would multiply the memory that huge files take
        for sources in _batches(found.sources, _IMAGE_BATCH):
            batch = []
            for source in sources:
                try:
                    batch.append(_identify(source))
                except UnreadableImage as error:
                    skip(source, error)
            known = cache.get([picture.sha256 for picture in batch])
            new = [picture for picture in batch if picture.sha256 not in known]
            decoded = {}
            for picture, outcome in zip(new, decoders.map(load, new), strict=True):
                if isinstance(outcome, UnreadableImage):
                    skip(picture.source, outcome)
                else:
                    decoded[picture.sha256] = outcome
            if decoded:
                known |= _remember(cache, list(decoded), encoder.embed_images(list(decoded.values())))
            for picture in batch:
                if picture.sha256 in known:
                    pictures.append(picture)
                    vectors += known[picture.sha256]
            progress(stage, len(pictures) + len(skipped), len(found.sources))
    if not pictures:
        raise DiscodError(f"No readable image in {found.origin}.")
    return EmbeddedSet(found.name, pictures, np.frombuffer(vectors, np.float32).reshape(len(pictures), -1), skipped)


def embed_texts(texts: Sequence[str], encoder: Encoder, progress: Progress = silent) -> Array:
    cache = Cache(f"texts/{encoder.fingerprint}")
    known = cache.get(texts)
    new = [text for text in dict.fromkeys(texts) if text not in known]
    for number, batch in enumerate(_batches(new, _TEXT_BATCH)):
        known |= _remember(cache, batch, encoder.embed_texts(batch))
        progress("Embedding words", number * _TEXT_BATCH + len(batch), len(new))
    return np.stack([np.frombuffer(known[text], np.float32) for text in texts])


def _remember(cache: Cache, keys: Sequence[str], embeddings: Array) -> dict[str, bytes]:
    values = {key: row.astype(np.float32).tobytes() for key, row in zip(keys, embeddings, strict=True)}
    cache.put(values)
    return values


def _identify(source: Source) -> Picture:
    header = read_header(source)
    if isinstance(source, Image.Image):
        picture = decode(source)
        return Picture(source, hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest(), header)
    return Picture(source, file_digest(source), header)


def _describe(source: Source) -> str:
    return "an image in memory" if isinstance(source, Image.Image) else str(source)


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
