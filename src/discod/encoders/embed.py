"""Embed sets of images and lists of texts, through the cache."""

import hashlib
import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
from PIL import Image

from discod.arrays import Array
from discod.encoders.cache import Cache
from discod.encoders.protocol import Encoder, ImageEncoder
from discod.encoders.regions import RegionModel, region_model
from discod.errors import DiscodError
from discod.inputs.disk_array import DiskArray
from discod.inputs.embedded import REGIONS, EmbeddedSet, Picture, Skipped
from discod.inputs.formats.vectors import rows_of
from discod.inputs.images import pixels
from discod.inputs.images.decode import UnreadableImage, decode, describe_source, jpeg_step, path_of, read_header
from discod.inputs.images.find import Source
from discod.inputs.images.packed import digest
from discod.inputs.table import ImageTable
from discod.progress import Progress, counted, counting, silent

log = logging.getLogger("discod")
T = TypeVar("T")

_DECODER_VERSION = 3  # raise it when `decode` would give other pixels, so that cached embeddings lapse
_USUAL_SIZE = 224  # of a model's input; the pixel measures need no fewer pixels with a smaller model
_MEASURED_AT_A_TIME = 64
_UNREAD = bytes(pixels.THUMBNAIL.itemsize)
_READERS = 2, 8  # threads that decode, each a batch ahead; more would multiply the memory that huge files take


@dataclass(frozen=True)
class _Batch:
    outcomes: list[Picture | UnreadableImage]  # for each source
    known: dict[str, bytes]
    decoded: dict[str, Image.Image]  # of those not known
    measured: dict[str, bytes]
    thumbnails: dict[str, bytes]  # of those that were measured just now


@dataclass(frozen=True)
class Pass:
    """A way to embed pictures, which are given by their hashes, and the cache for its results."""

    stage: str
    cache: Cache
    embed: Callable[[Mapping[str, Image.Image]], np.ndarray]  # gives a row for each, as `records_of` does
    regions: RegionModel | None = None  # if each row ends with the picture's regions


def image_cache(encoder: ImageEncoder) -> Cache:
    regions = region_model(encoder.fingerprint)
    namespace = f"images/{encoder.fingerprint}/{encoder.precision}/{_DECODER_VERSION}"
    return Cache(f"{namespace}/{regions.version}" if regions else namespace, is_of_images=True)


def records_of(encoder: ImageEncoder, embeddings: Array, patches: Array) -> np.ndarray:
    """Return the rows that `image_cache` keeps: each embedding, and then its regions if the encoder has any."""
    if (model := region_model(encoder.fingerprint)) is None:
        return embeddings
    return np.hstack([embeddings.view(np.int8), model.compress(patches).reshape(len(patches), -1)])


def embed_records(encoder: ImageEncoder, pictures: Sequence[Image.Image]) -> np.ndarray:
    if region_model(encoder.fingerprint) is None:
        return encoder.embed_images(pictures)
    return records_of(encoder, *cast(Encoder, encoder).embed_with_patches(pictures))  # only those have regions


def pixel_cache(input_size: int) -> Cache:
    return Cache(f"measured/{pixels.VERSION}/{max(input_size, _USUAL_SIZE)}/{_DECODER_VERSION}", is_of_images=True)


def load_for(input_size: int, source: Source) -> Image.Image | UnreadableImage:
    try:
        # Twice the model's size leaves the last, careful resize something to average.
        return decode(source, at_least=2 * max(input_size, _USUAL_SIZE))
    except UnreadableImage as error:
        return error


def embed_set(
    table: ImageTable,
    encoder: ImageEncoder,
    progress: Progress = silent,
    measure: bool = False,
    way: Pass | None = None,
) -> EmbeddedSet:
    """Embed what decodes and list what does not. Each batch is cached as it ends, so a stopped run loses little.

    With `measure`, the pixels are measured too.
    """
    way = way or Pass(
        "Embedding",
        image_cache(encoder),
        lambda decoded: embed_records(encoder, list(decoded.values())),
        region_model(encoder.fingerprint),
    )
    reader = _Reader(encoder.input_size, encoder.batch_size, way, pixel_cache(encoder.input_size) if measure else None)
    return reader.read(table, progress)


def given_features(table: ImageTable) -> EmbeddedSet:
    """Return the embeddings that came with the table's rows, and all else that a saved reference holds."""
    assert table.given
    stored, rows = table.given, table.rows
    images = replace(stored, embeddings=stored.embeddings[:, :0], regions=None).only(rows)
    return replace(
        images,
        name=table.name,
        embeddings=rows_of(stored.embeddings, rows),
        regions=None if stored.regions is None else rows_of(stored.regions, rows),
        positions=np.arange(len(table)),
        units=table.units,
        rows=rows if images.rows is None else images.rows,
    )


def measure_set(table: ImageTable, progress: Progress = silent) -> EmbeddedSet:
    """The work on the pixels alone, which needs no model. The embeddings have no width."""
    images = _Reader(_USUAL_SIZE, _MEASURED_AT_A_TIME, None, pixel_cache(_USUAL_SIZE)).read(table, progress)
    return with_thumbnails(images, progress)


def with_thumbnails(images: EmbeddedSet, progress: Progress = silent) -> EmbeddedSet:
    """Return the set with every image's thumbnail, and with its layout among the pixel measures.

    The cache holds no picture, however small, so the images that it knew are decoded again.
    """
    if images.thumbnails is None or images.pixels is None:
        return images

    def read(position: int) -> bytes | None:
        loaded = load_for(_USUAL_SIZE, images.pictures[position].source)
        return None if isinstance(loaded, UnreadableImage) else pixels.thumbnail_of(loaded)

    unread = np.flatnonzero(~images.thumbnails["is_read"])
    with ThreadPoolExecutor(min(_READERS[1], os.cpu_count() or 1)) as readers:
        for batch in counted(list(_batches(unread.tolist(), _MEASURED_AT_A_TIME)), f"Reading {images.name}", progress):
            for position, record in zip(batch, readers.map(read, batch), strict=True):
                if record:  # a file that has gone since stays blank, and so is a copy of nothing
                    images.thumbnails[position] = np.frombuffer(record, pixels.THUMBNAIL)[0]
    with_layouts = np.hstack([images.pixels[:, : pixels.CACHED_WIDTH], images.thumbnails["layout"]])
    return replace(images, pixels=with_layouts)


@dataclass(frozen=True)
class _Reader:
    input_size: int
    batch_size: int
    way: Pass | None
    measures: Cache | None

    def read(self, table: ImageTable, progress: Progress) -> EmbeddedSet:
        sources = table.images.tolist()
        for source in sources:
            if isinstance(source, Image.Image):
                with suppress(UnreadableImage, OSError, ValueError):  # named below
                    read_header(source)
                    source.load()  # two threads must not read one lazy file
        vectors, regions, measured, thumbnails = DiskArray(), DiskArray(), DiskArray(), DiskArray()
        way, model = self.way, self.way.regions if self.way else None
        pictures, skipped, positions = list[Picture](), list[Skipped](), []
        report = counting(progress, f"{way.stage if way else 'Measuring'} {table.name}", len(sources))
        for batch in self._prepared(sources):
            known = batch.known
            if way and batch.decoded:
                known |= remember(way.cache, list(batch.decoded), way.embed(batch.decoded))
            for outcome in batch.outcomes:
                position = len(pictures) + len(skipped)
                if isinstance(outcome, Picture):
                    pictures.append(outcome)
                    positions.append(position)
                    record = known[outcome.sha256]
                    end = len(record) - (REGIONS.itemsize if model else 0)
                    vectors.add(record[:end], 1)
                    regions.add(record[end:], 1)
                    if self.measures:
                        measured.add(batch.measured[outcome.sha256], 1)
                        thumbnails.add(batch.thumbnails.get(outcome.sha256, _UNREAD), 1)
                else:
                    log.warning("Skipped %s: %s", describe_source(sources[position]), outcome)
                    skipped.append(Skipped(path_of(sources[position]), str(outcome)))
            report(len(pictures) + len(skipped))
        if not pictures:
            raise DiscodError(f"No readable image in {table.name}.")

        return EmbeddedSet(
            table.name,
            pictures,
            vectors.rows() if way else np.zeros((len(pictures), 0), np.float32),
            np.array(positions),
            skipped,
            units=None if table.units is None else table.units[positions],
            rows=table.rows[positions] if table.is_in_memory else None,
            pixels=measured.rows() if self.measures else None,
            regions=regions.rows(REGIONS) if model else None,
            regions_version=model.version if model else "",
            thumbnails=thumbnails.rows(pixels.THUMBNAIL) if self.measures else None,
        )

    def _prepared(self, sources: Sequence[Source]) -> Iterator[_Batch]:
        """Batches in order. Threads read and decode the next ones while the caller runs the model."""
        ahead = max(_READERS[0], min(_READERS[1], self.batch_size // 8, os.cpu_count() or 1))
        with ThreadPoolExecutor(ahead) as readers:
            waiting: deque[Future[_Batch]] = deque()
            for batch in _batches(sources, self.batch_size):
                waiting.append(readers.submit(self._prepare, batch))
                if len(waiting) > ahead:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def _prepare(self, sources: Sequence[Source]) -> _Batch:
        outcomes = [_identify(source) for source in sources]
        keys = [outcome.sha256 for outcome in outcomes if isinstance(outcome, Picture)]
        caches = self.way.cache if self.way else None, self.measures
        known, measured = (cache.get(keys) if cache else dict.fromkeys(keys, b"") for cache in caches)
        decoded, new, thumbnails = {}, {}, {}
        for place, outcome in enumerate(outcomes):
            if not isinstance(outcome, Picture) or (outcome.sha256 in known and outcome.sha256 in measured):
                continue
            if isinstance(loaded := load_for(self.input_size, outcome.source), UnreadableImage):
                outcomes[place] = loaded
                continue
            if outcome.sha256 not in known:
                decoded[outcome.sha256] = loaded
            if outcome.sha256 not in measured:
                new[outcome.sha256], thumbnail = pixels.measure(loaded, jpeg_step(outcome.source))
                if self.input_size <= _USUAL_SIZE:  # or it would differ from the one that a later run reads
                    thumbnails[outcome.sha256] = thumbnail
        if self.measures and new:
            self.measures.put(new)
        return _Batch(outcomes, known, decoded, measured | new, thumbnails)


def embed_texts(texts: Sequence[str], encoder: Encoder, progress: Progress = silent) -> Array:
    cache = Cache(f"texts/{encoder.fingerprint}/{encoder.precision}")
    known = cache.get(texts)
    new = [text for text in dict.fromkeys(texts) if text not in known]
    size = 2 * encoder.batch_size
    for number, batch in enumerate(_batches(new, size)):
        known |= remember(cache, batch, encoder.embed_texts(batch).astype(np.float32))
        progress("Embedding words", number * size + len(batch), len(new))
    return np.stack([np.frombuffer(known[text], np.float32) for text in texts])


def remember(cache: Cache, keys: Sequence[str], rows: np.ndarray) -> dict[str, bytes]:
    values = {key: row.tobytes() for key, row in zip(keys, rows, strict=True)}
    cache.put(values)
    return values


def _identify(source: Source) -> Picture | UnreadableImage:
    try:
        header = read_header(source)
        if not isinstance(source, Image.Image):
            return Picture(
                source, digest(source) if isinstance(source, Path) else hashlib.sha256(source).hexdigest(), header
            )
        picture = decode(source)
    except UnreadableImage as error:
        return error
    except OSError as error:  # the file went between two looks at it
        return UnreadableImage(error.strerror or str(error))
    return Picture(source, hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest(), header)


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
