"""One Parquet file or its shards, also as a repository on the Hugging Face hub lays them out."""

from collections.abc import Iterator
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.images.archives import PARQUET_SUFFIXES
from discod.inputs.images.find import folders_in, has_images, in_order, name_of, shards, visible
from discod.inputs.labels import is_unlabelled
from discod.inputs.splits import split_of
from discod.inputs.table import ImageTable


def recognises(source: DataSource) -> bool:
    return bool(source.text and _files(source))


def read(source: DataSource) -> ImageTable:
    from discod.inputs.formats.arrow import parquet_table

    files = _files(source)
    homes = {file.parent.parent if _split_named(file.parent.name) else file.parent for file in files}
    if source.is_folder and len(homes) > 1:
        raise DiscodError(f"{source.path} holds several data sets, such as {min(homes)} and {max(homes)}: give one.")
    splits = [_split_named(file.stem) or _split_named(file.parent.name) for file in files]
    if len(set(splits)) > 1:  # the hub names a shard SPLIT-00000-of-00001
        splits = [split or file.stem.partition("-")[0] for split, file in zip(splits, files, strict=True)]
    origin = source.path if source.is_folder or files == [source.path] else source.path.with_name(name_of(source.text))
    return parquet_table(origin, files, splits if len(set(splits)) > 1 else ())


def _split_named(name: str) -> str:
    return split_of(name) or (name if is_unlabelled(name) else "")


def _files(source: DataSource) -> list[Path]:
    if source.is_folder and not has_images(source.path):
        return in_order(_under(source.path))
    return shards(source.text, PARQUET_SUFFIXES)


def _under(folder: Path, depth: int = 2) -> Iterator[Path]:
    yield from (file for file in visible(folder) if file.suffix.lower() in PARQUET_SUFFIXES)
    for inner in folders_in(folder) if depth else ():
        yield from _under(inner, depth - 1)
