"""The photos of one subject, from a run or a folder, and the captions that they get."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from discod.api.workspace import Run
from discod.arrays import Array, unit
from discod.captions.companions import find_companions
from discod.captions.files import CaptionFolder, copy_images
from discod.captions.regions import regions_of
from discod.captions.wording import Captions
from discod.diffusion.prompts import photo_of
from discod.encoders.describer import Describer
from discod.encoders.embed import embed_set, embed_texts
from discod.encoders.pretrained import open_encoder
from discod.errors import DiscodError
from discod.inputs.images.decode import UnreadableImage, decode, read_header
from discod.inputs.images.packed import is_file
from discod.inputs.read import table_of
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.options import Location
from discod.progress import Progress
from discod.results.comparison.record import first_concepts
from discod.results.comparison.result import Comparison
from discod.results.folder import RECORDS
from discod.settings import EncoderOptions
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.phrasebook import load_phrasebook
from discod.vocabulary.proposals import proposed_phrases

log = logging.getLogger("discod")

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

    def readable(self) -> dict[Path, list[str]]:
        """Each photo that decodes, with no words."""
        found: dict[Path, list[str]] = {}
        for photo in self.photos:
            try:
                decode(photo, at_least=64)
                found[photo] = []
            except UnreadableImage as error:
                log.warning("Skipped %s: %s", photo, error)
        return found

    def companions(
        self, encoder: EncoderOptions, describe: Location | None, progress: Progress
    ) -> dict[Path, list[str]]:
        """The phrases for what each readable photo shows besides the subject."""
        model = open_encoder(encoder.name, encoder.device, encoder.precision)
        describer = Describer(describe, model.device) if describe else None
        images = embed_set(table_of(self.photos, "the subject"), model, progress)
        sentences = describer.describe(images.pictures, progress) if describer else [""] * len(images.pictures)
        proposals = [proposed_phrases([sentence]) for sentence in sentences]
        namer = Namer.of(load_phrasebook(model, progress), calibration_for(model.record)[0])
        words = find_companions(images, namer, load_vocabulary(model, progress=progress), model, proposals, progress)
        return dict(zip((Path(str(picture.source)) for picture in images.pictures), words, strict=True))

    def papers_captions(self, subject: str, encoder: EncoderOptions, compare: Callable[..., Comparison]) -> Captions:
        """Return "the photo of {s} {a} SUBJECT" for each photo, with its own set's distinct concept.

        Without a run, `compare` sees two photos with their subject set aside, or it would only name the subject again.
        """
        if self.run:
            comparison = self.run.comparison
            sets = [[Path(str(image.path)) for image in found.images] for found in comparison.sets]
        elif len(pair := self._backgrounds(subject, encoder)) == 2:
            comparison, sets = compare(*(row[None] for row in pair.values())), [[photo] for photo in pair]
        else:
            raise DiscodError("The paper's captions need two photos.")
        shared, *distinct = (concept.label for concept in first_concepts(comparison).values())
        return {
            photo: f"{photo_of()} {shared} {label} {subject}"
            for of_set, label in zip(sets, distinct, strict=True)
            for photo in of_set
        }

    def _backgrounds(self, subject: str, encoder: EncoderOptions) -> dict[Path, Array]:
        """Return, for the first two readable photos, an embedding of what the subject's name does not cover."""
        model, found = open_encoder(encoder.name, encoder.device, encoder.precision), {}
        (direction,) = unit(embed_texts([f"a photo of {subject}"], model) - embed_texts(["a photo"], model))
        for photo in list(self.readable())[:2]:
            patches = model.embed_patches(picture := decode(photo, at_least=2 * model.input_size))
            regions = regions_of(picture, patches.mean((0, 1)), patches, direction)
            found[photo] = unit(regions.background - regions.subject)  # every patch has something of the subject
        return found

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
            files += folder.write({image: captions[image] for image in folder.images if image in captions})
        return captions, files

    def _copy_paths(self, output: Path) -> dict[Path, Path]:
        """Photos from several folders go into numbered subfolders, so that their names cannot clash."""
        paths: dict[Path, Path] = {}
        for number, folder in enumerate(self.folders, 1):
            root = output / f"{number}-{folder.root.name}" if len(self.folders) > 1 else output
            paths |= {image: root / image.relative_to(folder.root) for image in folder.images}
        return paths


def open_subject(location: Location, copies: Path | None = None) -> SubjectPhotos:
    """`copies` is where captioned copies of the photos will go."""
    path = Path(os.path.abspath(os.path.expanduser(location)))
    run, groups = None, []
    if path.name == RECORDS["comparison"] or (path / RECORDS["comparison"]).is_file():
        run = Run(path)
        images = [image for found in run.comparison.sets for image in found.images]
        run.require_images(images)
        groups = [[Path(str(image.path)) for image in found.images] for found in run.comparison.sets]
    elif path.is_dir():
        found = table_of(path, "the subject")
        found.require_readable()
        groups = [[file for source in found.images if _is_picture(file := Path(str(source)))]]
    else:
        raise DiscodError(f"{location} is neither a run nor a folder of photos.")
    for packed in (photo for group in groups for photo in group if not photo.is_file() and is_file(photo)):
        raise DiscodError(f"Captions go beside their photos, and {packed} lies inside another file: unpack it first.")
    if sum(map(len, groups)) > MAX_PHOTOS:
        raise DiscodError(f"{location} holds more than {MAX_PHOTOS:,} photos, the limit for one subject.")
    roots = [_common_folder(group) for group in groups] if run else [path]
    for root in (root.resolve() for root in roots):
        if copies and root in copies.resolve().parents:
            raise DiscodError(
                f"{copies} lies inside {root}, where its copies would pass for more photos: choose another."
            )
    return SubjectPhotos(run, _by_folder(groups, roots))


def _is_picture(file: Path) -> bool:
    """A Live Photo's video has its picture's name, and must not claim its caption."""
    try:
        read_header(file)
    except UnreadableImage as error:
        log.warning("Skipped %s: %s", file, error)
        return False
    return True


def _common_folder(images: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([image.parent for image in images]))


def _by_folder(groups: list[list[Path]], roots: list[Path]) -> list[CaptionFolder]:
    homes = {image: root for group, root in zip(groups, roots, strict=True) for image in group}
    return [
        CaptionFolder(root, [image for image, home in homes.items() if home == root])
        for root in dict.fromkeys(homes.values())
    ]
