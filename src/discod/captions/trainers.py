"""Folders that a trainer reads as they stand. No one layout suits both kohya's scripts and diffusers'."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

from PIL import ExifTags, Image

from discod.captions.files import METADATA, metadata_bytes
from discod.captions.wording import Captions
from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.inputs.images.decode import decode

TRAINERS = ("kohya", "diffusers")
_IMAGES_AN_EPOCH = 100  # kohya's folder name says how often each image is repeated
_NUMBERED = re.compile(r"\d{4,}-.*\.(jpg|png|caption|txt)")


def require_room(folder: Path, overwrite: bool) -> None:
    if not overwrite and any(_earlier(folder)):
        raise DiscodError(f"{folder} holds an earlier training folder: choose another, or replace it (--overwrite).")


def lay_out(trainer: str, captions: Captions, subject: str, folder: Path) -> tuple[Captions, list[Path]]:
    """Upright copies of the photos with their captions. Returns the captions by copy, and the files."""
    repeats, name = math.ceil(_IMAGES_AN_EPOCH / len(captions)), " ".join(re.findall(r"\w+", subject)[:6])[:60]
    root = folder / f"{repeats}_{name or 'subject'}" if trainer == "kohya" else folder
    copies, files, earlier = Captions(), list[Path](), set(_earlier(folder))
    with writing_to(folder):
        for number, (photo, caption) in enumerate(captions.items(), 1):
            suffix, content = _plain_image(photo)
            # `datasets` takes a file with "test" or "val" in its name for another split, unless letters adjoin it.
            stem = f"{number:04}-photo{''.join(re.findall(r'[a-z0-9]', photo.stem.lower()))[:40]}"
            written = {root / f"{stem}{suffix}": content}
            if trainer == "kohya":  # it reads the first line of a .caption, and its graphical front end a .txt
                written |= {
                    root / f"{stem}{end}": f"{caption.splitlines()[0]}\n".encode() for end in (".caption", ".txt")
                }
            for path, data in written.items():
                write_atomically(path, data)
            copies[root / f"{stem}{suffix}"] = caption
            files += written
        if trainer == "diffusers":
            rows = ({"file_name": copy.name, "text": caption} for copy, caption in copies.items())
            write_atomically(folder / METADATA, metadata_bytes(rows))
            files.append(folder / METADATA)
        for stale in earlier - set(files):
            stale.unlink()
            if stale.parent != folder and not any(stale.parent.iterdir()):
                stale.parent.rmdir()
    return copies, files


def _earlier(folder: Path) -> Iterator[Path]:
    """What `lay_out` wrote here before, known by its names."""
    for path in (*folder.glob("[0-9]*-photo*"), *folder.glob("[0-9]*_*/[0-9]*-photo*")):
        if _NUMBERED.fullmatch(path.name):
            yield path
    yield from folder.glob(METADATA)


def _plain_image(photo: Path) -> tuple[str, bytes]:
    """An upright RGB JPEG as it is, and anything else as PNG. Trainers read no HEIC, and may ignore a rotation."""
    with Image.open(photo) as image:
        if (image.format, image.mode) == ("JPEG", "RGB") and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return ".jpg", photo.read_bytes()
    decode(photo).save(file := io.BytesIO(), "PNG", compress_level=3)
    return ".png", file.getvalue()
