"""The photos of one subject, from a run or a folder, and the captions that they get."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from discod.captions.companions import find_companions
from discod.captions.files import CaptionFolder, copy_images
from discod.captions.wording import Captions
from discod.diffusion.prompts import ranked_concepts
from discod.encoders.embed import embed_set
from discod.errors import DiscodError
from discod.inputs.decode import require_readable
from discod.inputs.find import FoundSet, find_images
from discod.inputs.packed import is_file
from discod.progress import Progress
from discod.settings import EncoderOptions
from discod.store import runs
from discod.store.workspace import Location, Run
from discod.vocabulary.built_in import load_vocabulary

MAX_PHOTOS = 10_000


@dataclass(frozen=True)
class SubjectPhotos:
    run: Run | None
    folders: list[CaptionFolder]

    @property
    def photos(self) -> list[Path]:
        return [image for folder in self.folders for image in folder.images]

    def existing_captions(self) -> Captions:
        found = {image: folder.caption_of(image) for folder in self.folders for image in folder.images}
        return {image: caption for image, caption in found.items() if caption}

    def companions(self, encoder: EncoderOptions, progress: Progress) -> dict[Path, list[str]]:
        """The words for what each readable photo shows besides the subject."""
        from discod.encoders.pretrained import open_encoder

        model = open_encoder(encoder.name, encoder.device, encoder.precision)
        images = embed_set(FoundSet("the subject", "the subject's photos", list(self.photos)), model, progress)
        lists = list(ranked_concepts(self.run.comparison).values()) if self.run else []
        labels = {concept.label for ranked in lists for concept in ranked}
        words = find_companions(images, load_vocabulary(model, progress=progress), model, labels, progress)
        return dict(zip((Path(str(picture.source)) for picture in images.pictures), words, strict=True))

    def save_captions(self, captions: Captions, output: Path | None, replace: bool) -> tuple[Captions, list[Path]]:
        """Write captions beside the photos, or beside copies in `output`. Returns them by image, and the files."""
        folders = self.folders
        if output:
            copies = {photo: copy for photo, copy in self._copy_paths(output).items() if photo in captions}
            folders = [CaptionFolder(output, list(copies.values()))]
            captions = {copies[photo]: caption for photo, caption in captions.items()}
            if not replace:
                folders[0].require_no_other_captions(captions)
            copy_images(copies)
        files = []
        for folder in folders:
            files += folder.write({image: captions[image] for image in folder.images if image in captions}, replace)
        return captions, files

    def _copy_paths(self, output: Path) -> dict[Path, Path]:
        """Photos from several folders go into numbered subfolders, so that their names cannot clash."""
        paths: dict[Path, Path] = {}
        for number, folder in enumerate(self.folders, 1):
            root = output / f"{number}-{folder.root.name}" if len(self.folders) > 1 else output
            paths |= {image: root / image.relative_to(folder.root) for image in folder.images}
        return paths


def open_subject(location: Location) -> SubjectPhotos:
    path = Path(os.path.abspath(os.path.expanduser(location)))
    run, groups = None, []
    if path.name == runs.RECORD or (path / runs.RECORD).is_file():
        run = Run(path)
        images = [image for found in run.comparison.sets for image in found.images]
        run.require_images(images)
        groups = [[Path(str(image.path)) for image in found.images] for found in run.comparison.sets]
    elif path.is_dir():
        found = find_images(path, "the subject")
        require_readable(found)
        groups = [[Path(str(source)) for source in found.sources]]
    else:
        raise DiscodError(f"{location} is neither a run nor a folder of photos.")
    for packed in (photo for group in groups for photo in group if not photo.is_file() and is_file(photo)):
        raise DiscodError(f"Captions go beside their photos, and {packed} lies inside another file: unpack it first.")
    if sum(map(len, groups)) > MAX_PHOTOS:
        raise DiscodError(f"{location} holds more than {MAX_PHOTOS:,} photos, the limit for one subject.")
    return SubjectPhotos(run, _by_folder(groups, [_common_folder(group) for group in groups] if run else [path]))


def _common_folder(images: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([image.parent for image in images]))


def _by_folder(groups: list[list[Path]], roots: list[Path]) -> list[CaptionFolder]:
    homes = {image: root for group, root in zip(groups, roots, strict=True) for image in group}
    return [
        CaptionFolder(root, [image for image, home in homes.items() if home == root])
        for root in dict.fromkeys(homes.values())
    ]
