"""A saved inspection, arranged for looking through and for choosing among copies."""

from dataclasses import replace
from pathlib import Path

from discod.app.listed_files import ListedFiles
from discod.inputs.images.packed import photo_of
from discod.results.inspection.result import Inspection
from discod.results.inspection.view import cards
from discod.results.reviews import Review

OF_COPIES = ("leaks", "conflicts", "duplicates")


class InspectionView:
    def __init__(self, found: Inspection, folder: Path) -> None:
        self.found, self.folder, self.cards = found, folder, cards(found, in_full=True)
        self.files = ListedFiles(found)
        copies = [file for group in found.duplicates for file in group.files]
        copies += [file for leak in found.leaks for file in (leak.path, leak.twin)]
        self.questions = {path: position for position, path in enumerate(dict.fromkeys(copies))}
        self.review = Review.of_copies(found, list(self.questions), folder)

    def searchable_files(self) -> list[str]:
        """Return the readable images, and for a detection set its whole photos."""
        return list(dict.fromkeys(photo_of(image.path) for image in self.found.images if image.sha256))

    def decisions(self) -> dict[str, str]:
        """By path."""
        made = self.review.read()
        return {path: made[position] for path, position in self.questions.items() if position in made}

    def as_decided(self) -> Inspection:
        """A file with no decision stays as the inspection proposed."""
        decided = {path: decision == "keep" for path, decision in self.decisions().items()}
        kept = (
            decided.get(image.path, decided.get(photo_of(image.path), image.is_kept)) for image in self.found.images
        )
        images = [replace(image, is_kept=is_kept) for image, is_kept in zip(self.found.images, kept, strict=True)]
        return replace(self.found, images=images)
