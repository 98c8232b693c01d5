"""What a person decided about an inspection's rows: to keep, drop or relabel each."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from discod.errors import DiscodError
from discod.inputs.images.packed import photo_of
from discod.inputs.text import canonical
from discod.results.inspection.record import InspectedImage, InspectionRecord
from discod.results.reviews import REVIEW, Review
from discod.results.text import counted

R = TypeVar("R", bound=InspectionRecord)

KEEP, DROP, RELABEL = "keep", "drop", "relabel"
NEW_LABEL = "new_label"


class Decisions(Generic[R]):
    """A question is a row of the inspection, and after those come the whole photos of a detection set."""

    def __init__(self, found: R, folder: Path) -> None:
        self.found = found
        boxes = (image for image in found.images if photo_of(image.path) != image.path)
        photos = {(photo_of(box.path), box.split): box for box in boxes}
        self.rows = [*found.images, *(replace(box, path=path, class_name=None) for (path, _), box in photos.items())]
        self.places = defaultdict[tuple[str, str | None], list[int]](list)
        for position, row in enumerate(self.rows):
            self.places[row.path, row.split].append(position)
        questions = [
            {"path": row.path, "split": row.split or "", NEW_LABEL: "", "sha256": row.sha256} for row in self.rows
        ]
        self.review = Review(folder, questions, (KEEP, DROP, RELABEL))

    def record(self, position: int, decision: str | None, label: str = "") -> None:
        self.review.record(position, decision, **{NEW_LABEL: self._class(label) if decision == RELABEL else ""})

    def made(self) -> dict[int, tuple[str, str | None]]:
        """Return each decision with its new class, by the question's position."""
        made = {
            position: (canonical(row["decision"]), row[NEW_LABEL]) for position, row in self.review.answers().items()
        }
        return {
            n: (decision, self._class(label) if decision == RELABEL else None) for n, (decision, label) in made.items()
        }

    def of_rows(self) -> dict[int, tuple[str, str | None]]:
        """Return the same by the inspection's rows. A box stays or goes with its photo, unless it alone is dropped."""
        made, by_row = self.made(), {}
        for position, image in enumerate(self.found.images):
            own = made.get(position)
            if photo_of(image.path) != image.path:
                of_photo = made.get(self.places[photo_of(image.path), image.split][-1])
                own = own if own and self.keeps_photo_of(position, made) else of_photo
            if own:
                by_row[position] = own
        return by_row

    def keeps_photo_of(self, position: int, made: dict[int, tuple[str, str | None]]) -> bool:
        box = self.found.images[position]
        of_photo = made.get(self.places[photo_of(box.path), box.split][-1])
        return of_photo[0] != DROP if of_photo else box.is_kept

    def applied(self) -> R:
        """Return the inspection as decided. A row with no decision stays as was proposed."""
        images = list(self.found.images)
        for position, (decision, label) in self.of_rows().items():
            image = images[position]
            images[position] = replace(image, is_kept=decision != DROP, class_name=label or image.class_name)
        return replace(self.found, images=images)

    def _class(self, label: str) -> str:
        for name in self.found.classes:
            if canonical(name) == canonical(label):
                return name
        raise DiscodError(f"{REVIEW} relabels an image as {label!r}, which is none of the classes.")


def warnings(proposed: InspectionRecord, decided: InspectionRecord) -> list[str]:
    """Return what a person's decisions leave wrong: leaks that stay, and pictures of which no copy does."""

    def kept(images: list[InspectedImage]) -> Counter[tuple[str, str | None]]:
        return Counter((photo_of(image.path), image.split) for image in images if image.is_kept)

    before, after, name = kept(proposed.images), kept(decided.images), proposed._name_of
    staying = [
        leak.path for leak in proposed.leaks if after[leak.path, leak.split] and after[leak.twin, leak.twin_split]
    ]
    groups = [list(zip(group.files, group.splits, strict=True)) for group in proposed.duplicates]
    lost = [group[0][0] for group in groups if any(map(before.get, group)) and not any(map(after.get, group))]
    sentences = [f"{counted(len(staying), 'leak', 'stays', 'stay')}, such as {name(path)}." for path in staying[:1]]
    return sentences + [
        f"No copy is kept of {counted(len(lost), 'picture')}, such as {name(path)}." for path in lost[:1]
    ]
