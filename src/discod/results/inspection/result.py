"""`Inspection`: its tables and its gate."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rich.console import RenderableType

from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.inputs.images.packed import photo_of
from discod.options import Location
from discod.results import gate
from discod.results.cards import Card, Gallery
from discod.results.folder import CLEAN, ISSUES, RECORDS
from discod.results.gate import Gate
from discod.results.inspection import view
from discod.results.inspection.decisions import Decisions
from discod.results.inspection.record import FINDINGS, NEED_A_MODEL, InspectedImage, InspectionRecord
from discod.results.records import relative_to
from discod.results.reviews import REVIEW
from discod.results.tables import Cells, names_in, spreadsheet
from discod.settings import as_list

_ISSUES = ("leak", "conflict", "shortcut", "suspect", "box", "fault", "outlier", "duplicate")
_MAX_CLASSES, _MAX_UNUSUAL = 30, 16  # in the report


def findings_named(given: str | Sequence[str], has_model: bool) -> list[str]:
    """Return the names in `--fail-on`, checked. They may be singular, and joined by commas."""
    names = [name.strip().lower() for text in as_list(given) for name in text.split(",")]
    names = [next((plural for plural in (f"{name}s", f"{name}es") if plural in FINDINGS), name) for name in names]
    for name in names:
        if name not in (*FINDINGS, "any"):
            raise DiscodError(f"--fail-on takes {', '.join(FINDINGS)} or any, not {name!r}.")
        if name in NEED_A_MODEL and not has_model:
            raise DiscodError(f"Only a model finds {name}, and --sample 0 shows it no image.")
    return names


@dataclass(frozen=True, kw_only=True)
class Inspection(InspectionRecord):
    """All that is wrong with one data set. Lists of findings are ranked, worst first."""

    def save(self, folder: Location, *, overwrite: bool = False, thumbnails: bool = True) -> None:
        """Write the record, the report and the tables. `clean.csv` follows the folder's `review.csv`."""
        super().save(folder, overwrite=overwrite, thumbnails=thumbnails)
        if ((home := Path(folder).expanduser()) / REVIEW).exists():
            saved = self._load(home / RECORDS[self.KIND], verify=False)
            save_decided(Decisions(saved, home))

    def gate(self, *, fail_on: str | Sequence[str]) -> Gate:
        """Return whether any of these findings was made. "any" stands for all that apply to the data."""
        named = findings_named(fail_on, self.model is not None)
        usual = [name for name in FINDINGS if name != "boxes" or self.has_boxes]
        wanted = [name for name in FINDINGS if name in named or ("any" in named and name in usual)]
        if made := [f"{name} ({len(self.counted(name)):,})" for name in wanted if self.counted(name)]:
            return gate.failed(f"found {', '.join(made)}")
        reasons = {name: reason for name in wanted if (reason := self._why_not_applicable(name))}
        checked = [name for name in wanted if name not in reasons]
        checks = [gate.passed(f"found no {', '.join(checked)}")] if checked else []
        for name, reason in reasons.items():
            checks.append(gate.not_checked(reason) if name in named else gate.passed(f"{name} do not apply: {reason}"))
        return gate.decide([*checks, *self._obstacles(checked)])

    def _why_not_applicable(self, finding: str) -> str | None:
        splits = [split.name for split in self.splits if split.name]
        if finding == "leaks" and len(splits) < 2:
            return f"only the split {splits[0]} was recognised" if splits else "no split was recognised"
        if finding in ("conflicts", "shortcuts", "suspects") and len({i.class_name for i in self.images} - {None}) < 2:
            return "fewer than two classes were recognised"
        if finding == "boxes" and not self.has_boxes:
            return "no boxes were recognised"
        if finding in NEED_A_MODEL and self.model is None:
            return "no model has seen the images"
        if finding == "faults" and not any(image.sha256 for image in self.images):
            return "there are no pixels to look at"
        return None

    def _obstacles(self, checked: Sequence[str]) -> Iterator[Gate]:
        """Yield what was not looked at, or could not be told."""
        yield from (gate.not_checked(self.not_judged[name]) for name in checked if name in self.not_judged)
        unreadable = {fault.path for fault in self.faults if fault.kind == "unreadable"}
        photos = {(photo_of(image.path), image.split) for image in self.images}
        unread = Counter(split for path, split in photos if path in unreadable)
        read = Counter(split for path, split in photos if path not in unreadable)
        for entry in (entry for entry in self.left_out if entry.split):
            unread[entry.split] += entry.count
        for split in sorted(unread, key=str):
            yield from gate.judge_unread(
                unread[split], read[split], f"the {split} split" if split else self.name, gate.MAX_UNREAD
            )

        for group in self.look_alikes:
            matters = {"leaks": len(set(group.splits)) > 1, "conflicts": group.labels_conflict, "duplicates": True}
            if any(matters.get(name) for name in checked):
                yield gate.not_checked(
                    f"{len(group.files):,} images, such as {self._name_of(group.files[0])}, look nearly the same, "
                    "and may be copies or a fixed camera's photos"
                )
        if "leaks" in checked and (loose := [group for group in self.duplicates if None in group.splits]):
            file = loose[0].files[loose[0].splits.index(None)]
            yield gate.not_checked(f"images in no split have copies, such as {self._name_of(file)}")
        seen = sum(image.is_embedded for image in self.images)
        if not {*NEED_A_MODEL, "shortcuts"}.isdisjoint(checked) and seen < read.total():
            yield gate.passed(f"the model saw {seen:,} of the images")

    def _issues(self) -> Iterator[tuple[str, str, str, str]]:
        """Yield a path, its issue, a detail, and the file that it is a copy of."""
        for leak in self.leaks:
            detail = f"unit {leak.unit} is also in" if leak.unit else view.LEAKS_BY.get(leak.kind or "", "also in")
            yield leak.path, "leak", f"{detail} {leak.twin_split}", leak.twin
        for group in self.conflicts:
            labels = " or ".join(dict.fromkeys(filter(None, group.labels)))
            yield from ((file, "conflict", labels, group.files[0 if n else 1]) for n, file in enumerate(group.files))
        for shortcut in self.shortcuts:
            yield from ((file, "shortcut", shortcut.label, "") for file in shortcut.files)
        for suspect in self.suspects:
            yield (
                suspect.path,
                "suspect",
                f"looks like {suspect.suggested}{'' if suspect.is_sure else ' (a guess)'}",
                "",
            )
        for box in self.boxes:
            yield box.path, "box", ", ".join(filter(None, (f"{box.kind} {box.label}", box.detail))), ""
        yield from ((one.path, "fault", ": ".join(filter(None, (one.kind, one.detail))), "") for one in self.faults)
        for one in self.outliers:
            yield one.path, "outlier", f"{one.label or ''}{'' if one.is_sure else ' (a guess)'}".strip(), ""
        for number, group in enumerate(self.duplicates, 1):
            yield from (
                (file, "duplicate", f"group {number}", group.files[0 if n else 1]) for n, file in enumerate(group.files)
            )

    def _rows(self) -> list[InspectedImage]:
        return self.images

    def _columns(self) -> tuple[Mapping[str, Sequence[Any]], Sequence[Cells]]:
        by_path = defaultdict[str, dict[str, list[str]]](dict)
        for path, issue, detail, _ in self._issues():
            by_path[path].setdefault(issue, []).append(detail)
        issues = [by_path.get(photo_of(image.path), {}) | by_path.get(image.path, {}) for image in self.images]
        fields = {
            "path": "path",
            "label": "class_name",
            "split": "split",
            "width": "width",
            "height": "height",
            "is_kept": "is_kept",
        }
        columns: dict[str, Any] = {name: [getattr(image, key) for image in self.images] for name, key in fields.items()}
        columns |= {f"is_{issue}": [issue in own for own in issues] for issue in _ISSUES}
        columns["details"] = [
            "; ".join(f"{issue}: {text}".removesuffix(": ") for issue, texts in own.items() for text in texts)
            for own in issues
        ]
        return columns, [image.columns for image in self.images]

    def _tables(self, stored: Self) -> dict[str, bytes]:
        columns = ("path", "issue", "detail", "twin")
        rows = (dict(zip(columns, row, strict=True), columns=stored._cells.get(row[0], {})) for row in stored._issues())
        return {ISSUES: spreadsheet(rows, columns, names_in(stored._cells.values())), CLEAN: stored._clean_sheet()}

    def _clean_sheet(self) -> bytes:
        rows = (
            {
                "path": re.sub(r"^(?=[\s=+@'-])", "./", image.path),  # or it would be marked as a formula
                "label": image.class_name or "",
                "split": image.moved_to or image.split or "",
                "columns": image.columns,
            }
            for image in self.images
            if image.is_kept
        )
        has = {"path": True, "label": bool(self.classes), "split": any(split.name for split in self.splits)}
        return spreadsheet(rows, [name for name in has if has[name]], list(self.images[0].columns))

    def _terminal(self, folder: Path | None) -> Iterator[Card | RenderableType]:
        cards = view.cards(self)
        yield from cards
        yield "" if cards else view.verdict(self)
        yield f"{self.name}: {view.summary(self)}"
        if self.contents:
            yield f"It holds: {', '.join(f'{content.label} {view.share_of(content)}' for content in self.contents)}."

    def _page(self, thumbnails: bool, folder: Path | None) -> dict[str, Any]:
        sizes = dict(Counter(image.class_name for image in self.images if image.class_name).most_common(_MAX_CLASSES))
        unusual = [[self._shot(one.path, one.label or "")] for one in self.outliers if not one.is_sure]
        doubtful = [[view.shot_of(self, one)] for one in self.suspects if not one.is_sure]
        return {
            "view": view,
            "doubtful": Gallery("", doubtful[:_MAX_UNUSUAL]),
            "doubtful_count": len(doubtful),
            "classes": [name for name in self.classes if name in sizes],
            "unusual": Gallery("", unusual[:_MAX_UNUSUAL]),
            "unusual_count": len(unusual),
        }

    @classmethod
    def _migrate(cls, fields: dict[str, Any]) -> None:
        """Format 1 has only gained fields that have defaults."""

    def _damage(self) -> str | None:
        return None if self.images and self.splits else "it has no images"


def save_decided(decisions: Decisions[Inspection]) -> None:
    """Write `clean.csv` again, as decided."""
    with writing_to(folder := decisions.review.folder):
        write_atomically(folder / CLEAN, relative_to(decisions.applied(), folder)._clean_sheet())
