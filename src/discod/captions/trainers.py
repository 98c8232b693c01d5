"""Folders that a trainer reads as they stand. No one layout suits both kohya's scripts and diffusers'."""

import io
import json
import math
import re
from pathlib import Path

from PIL import Image

from discod.captions.files import METADATA, metadata_bytes
from discod.captions.wording import Captions
from discod.files import only_writer, own_record, require_replaceable, write_atomically
from discod.inputs.images.decode import decode, orientation_of, read_header

TRAINERS = ("kohya", "diffusers")
_IMAGES_AN_EPOCH = 100  # kohya's folder name says how often each image is repeated
_RECORD = ".discod.json"  # hidden, so that no trainer takes it for data
_OUR_NAME = re.compile(r"(\d+_[\w ]+/)?\d{4,}-photo[a-z0-9]*\.(jpg|png|caption|txt)|metadata\.jsonl")


def require_usable_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before the captions are made, a folder that an earlier call laid out."""
    require_replaceable(folder, [_RECORD], _earlier(folder), overwrite)


def lay_out(
    trainer: str, captions: Captions, subject: str, folder: Path, overwrite: bool
) -> tuple[Captions, list[Path]]:
    """Upright copies of the photos with their captions. Returns the captions by copy, and the files."""
    repeats, name = math.ceil(_IMAGES_AN_EPOCH / len(captions)), " ".join(re.findall(r"\w+", subject)[:6])[:60]
    root = folder / f"{repeats}_{name or 'subject'}" if trainer == "kohya" else folder
    # `datasets` takes a file with "test" or "val" in its name for another split, unless letters adjoin it.
    stems = [
        f"{n:04}-photo{''.join(re.findall(r'[a-z0-9]', photo.stem.lower()))[:40]}"
        for n, photo in enumerate(captions, 1)
    ]
    copies = {root / f"{stem}{_suffix(photo)}": photo for stem, photo in zip(stems, captions, strict=True)}
    texts: dict[Path, bytes] = {}
    if trainer == "kohya":  # it reads the first line of a .caption, and its graphical front end a .txt
        for copy, photo in copies.items():
            texts |= {
                copy.with_suffix(end): f"{captions[photo].splitlines()[0]}\n".encode() for end in (".caption", ".txt")
            }
    else:
        texts[folder / METADATA] = metadata_bytes(
            {"file_name": copy.name, "text": captions[photo]} for copy, photo in copies.items()
        )
    files = [*copies, *texts]
    names = [file.relative_to(folder).as_posix() for file in files]

    with only_writer(folder):
        earlier = _earlier(folder)
        require_replaceable(folder, [*names, _RECORD], earlier, overwrite, captions)
        _write_record(folder, [*earlier, *names])  # first, so that an interrupted call can be repeated
        for copy, photo in copies.items():
            write_atomically(copy, photo.read_bytes() if copy.suffix == ".jpg" else _as_png(photo))
        for path, content in texts.items():
            write_atomically(path, content)
        for stale in (folder / name for name in set(earlier) - {*names, _RECORD}):
            stale.unlink(missing_ok=True)
            if stale.parent != folder and stale.parent.is_dir() and not any(stale.parent.iterdir()):
                stale.parent.rmdir()
        _write_record(folder, names)
    return {copy: captions[photo] for copy, photo in copies.items()}, files


def _write_record(folder: Path, names: list[str]) -> None:
    fields = {"format": 1, "kind": "training_folder", "files": sorted(set(names) - {_RECORD})}
    write_atomically(folder / _RECORD, json.dumps(fields, indent=1).encode())


def _earlier(folder: Path) -> list[str]:
    """Return what the folder's record says `lay_out` wrote. A record may come from elsewhere, so it is not trusted."""
    if (fields := own_record(folder / _RECORD, "training_folder")) is None:
        return []
    names = [name for name in fields.get("files", ()) if isinstance(name, str) and _OUR_NAME.fullmatch(name)]
    return [*names, _RECORD]


def _suffix(photo: Path) -> str:
    """An upright RGB JPEG is copied, and all else becomes a PNG. Trainers read no HEIC, and may ignore a rotation."""
    is_plain = read_header(photo).file_type == "JPEG" and orientation_of(photo) == 1
    if is_plain:
        with Image.open(photo) as image:
            is_plain = (image.format, image.mode) == ("JPEG", "RGB")
    return ".jpg" if is_plain else ".png"


def _as_png(photo: Path) -> bytes:
    decode(photo).save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()
