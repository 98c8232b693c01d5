"""A saved inspection, arranged for looking through and for deciding what stays."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from discod.app.listed_files import ListedFiles
from discod.inputs.images.packed import photo_of
from discod.results.cards import Shot
from discod.results.inspection.decisions import Decisions, warnings
from discod.results.inspection.result import Inspection
from discod.results.inspection.view import cards

OF_COPIES = ("leaks", "conflicts", "duplicates", "near")
DECIDED = (*OF_COPIES, "suspects", "outliers", "faults")  # the cards whose pictures take a decision


class InspectionView:
    def __init__(self, found: Inspection, folder: Path) -> None:
        self.found, self.folder, self.cards = found, folder, cards(found, in_full=True)
        self.files, self.choices = ListedFiles(found, [box.path for box in found.boxes]), Decisions(found, folder)
        self._splits = {row.path: row.split for row in reversed(self.choices.rows)}

    def searchable_files(self) -> list[str]:
        """Return the readable images, and for a detection set its whole photos."""
        return list(dict.fromkeys(photo_of(image.path) for image in self.found.images if image.sha256))

    def questions(self, shots: Sequence[Shot]) -> list[int]:
        """Return the question of each picture in a group. A file that is shown twice is two rows."""
        seen, positions = Counter[tuple[str, str | None]](), []
        for shot in shots:
            rows = self.choices.places[place := (str(shot.path), shot.split or self._splits[str(shot.path)])]
            positions.append(rows[seen[place] % len(rows)])
            seen[place] += 1
        return positions

    def warnings(self) -> str:
        return " ".join(warnings(self.found, self.choices.applied()))
