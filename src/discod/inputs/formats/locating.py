"""Find the images that annotations name. Tools write other machines' folders, other letter case and stale suffixes."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from discod.errors import DiscodError
from discod.inputs.images.find import is_mask_name, walk
from discod.inputs.images.packed import is_file
from discod.inputs.splits import split_in
from discod.inputs.table import LeftOut

_ADVICE = "If the images are elsewhere, give their folder with --image-folder."


def locate(names: Iterable[str], folders: Sequence[Path], root: Path, origin: Path, split: str = "") -> dict[str, Path]:
    """Those that are found: in the format's own `folders`, or else anywhere under `root`."""
    found, missing = {}, []
    for name in dict.fromkeys(names):
        forms = dict.fromkeys((written := name.replace("\\", "/"), written.removeprefix("data/")))  # as CVAT lists them
        tried = (Path(os.path.normpath(folder / form)) for form in forms for folder in folders)
        if image := next(filter(is_file, tried), None):
            found[name] = image
        else:
            missing.append(name)
    by_stem = defaultdict(list)
    for image in walk([root], set()) if missing else ():
        if not is_mask_name(image.parent.name):
            by_stem[_plain_parts(image.stem)[-1]].append(image)
    wanted = {name: _plain_parts(unquote(name).partition("?")[0]) for name in missing}
    alike = {name: by_stem.get(Path(parts[-1]).stem) or by_stem.get(parts[-1], []) for name, parts in wanted.items()}
    holdings = Counter(image.parent for images in (found.values(), *alike.values()) for image in images)
    homes = {image.parent for image in found.values()}

    def fit(name: str, image: Path) -> tuple[bool, int, bool, int]:
        pairs = zip(wanted[name][::-1], _plain_parts(str(image))[::-1], strict=False)
        ending = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        return image.parent in homes, ending, bool(split) and split_in(image, root) == split, holdings[image.parent]

    for name, images in alike.items():
        ranked = sorted(images, key=lambda image: fit(name, image), reverse=True)
        if ranked[1:] and fit(name, ranked[0]) == fit(name, ranked[1]):
            raise DiscodError(
                f"{origin}: {name} may be {ranked[0]} or {ranked[1]}. Give its folder with --image-folder."
            )
        found.update((name, image) for image in ranked[:1])
    return found


def not_found(names: Sequence[str], found: dict[str, Path], origin: Path, split: str) -> list[LeftOut]:
    """Return the names that `locate` did not find. A part of a data set often comes with the whole's annotations."""
    missing = [name for name in dict.fromkeys(names) if name not in found]
    if missing and not found:
        raise no_such_image(missing[0], origin)
    return [LeftOut(f"Images that {origin.name} names", len(missing), missing, split or None)] if missing else []


def no_such_image(name: str, origin: Path) -> DiscodError:
    return DiscodError(f"{origin}: no such image: {name}. {_ADVICE}")


def _plain_parts(name: str) -> list[str]:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")
