"""`Audit`: its tables, and how earlier records are read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rich.console import RenderableType

from discod.bias.scoring import rounded
from discod.inputs.embedded import Skipped
from discod.results.audit import view
from discod.results.audit.record import AuditedImage, AuditRecord, Rate, excess_of
from discod.results.cards import Card
from discod.results.finding import balanced_accuracy
from discod.results.folder import CLASSIFIER, GROUPS, SUSPECTS
from discod.results.records import json_fields
from discod.results.tables import Cells, names_in, spreadsheet
from discod.stats.intervals import Share

_IMAGE_FIELDS = ("path", "class_name", "split", "found_group", "prediction", "mended_prediction", "cause", "weight")


@dataclass(frozen=True, kw_only=True)
class Audit(AuditRecord):
    """A classifier's biases, the largest first, its data's suspect labels, and how each fix does on the test split."""

    def _rows(self) -> list[AuditedImage]:
        return self.images

    def _skipped(self) -> list[Skipped]:
        return self.skipped

    def _attached_names(self) -> list[str]:
        return [CLASSIFIER] if self.has_classifier else []

    def _with_saved_images(self, folder: Path) -> tuple[Self, dict[Path, bytes]]:
        """Images in memory keep the names of their rows, by which groups.csv is joined to the user's data."""
        return self, {}

    def _columns(self) -> tuple[Mapping[str, Sequence[Any]], Sequence[Cells]]:
        columns = {
            name.removesuffix("_name"): [getattr(image, name) for image in self.images] for name in _IMAGE_FIELDS
        }
        return columns, [image.columns for image in self.images]

    def _tables(self, stored: Self) -> dict[str, bytes]:
        columns, cells = stored._columns()
        images = (
            dict(zip([*columns, "columns"], row, strict=True)) for row in zip(*columns.values(), cells, strict=True)
        )
        suspects = (json_fields(one) | {"columns": cells[one.image]} for one in stored.suspects)
        return {
            GROUPS: spreadsheet(images, list(columns), names_in(cells)),
            SUSPECTS: spreadsheet(suspects, ("path", "label", "suggested", "confidence"), names_in(cells)),
        }

    def _terminal(self, folder: Path | None) -> Iterator[Card | RenderableType]:
        return view.terminal(self, folder)

    def _page(self, thumbnails: bool, folder: Path | None) -> dict[str, Any]:
        return view.page(self, folder)

    @classmethod
    def _migrate(cls, fields: dict[str, Any]) -> None:
        for shortcut in fields.get("shortcuts", ()):
            shortcut.setdefault("accuracy", balanced_accuracy(shortcut["share"], shortcut["other_share"]))
        for bias in fields["biases"]:
            for rate in (bias["with"], bias["without"]):
                errors = round((rate["error_rate"] or 0) * rate["images"])
                interval = rounded(Share(rate["error_rate"], rate["images"]).interval()) if rate["images"] else [0, 1]
                rate |= {"errors": errors, "confused": errors, "interval": interval} | _given(rate)
            bias |= {
                "share": bias["with"]["error_rate"] or 0,
                "other_share": bias["without"]["error_rate"],
                "excess": excess_of(Rate(**bias["with"]), Rate(**bias["without"])),
                "files": _marked_mistakes(bias, fields),
            } | _given(bias)

    def _damage(self) -> str | None:
        pointers = [n for bias in self.biases for n in (*bias.examples, *bias.counterexamples)]
        pointers += [suspect.image for suspect in self.suspects]
        if not self.methods or not all(0 <= n < len(self.images) for n in pointers):
            return "its examples do not match its images"
        return None


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _marked_mistakes(bias: dict[str, Any], fields: dict[str, Any]) -> list[str]:
    """Return a bias's files from a record that lacks them: its examples, and the like mistakes that a bias caused."""
    images = fields["images"]
    examples = [images[n] for n in bias["examples"]]
    answers = {image["prediction"] for image in examples}
    is_alike = (
        image["prediction"] in answers and (fields.get("is_of_detector") or image["class"] == bias["class"])
        for image in images
    )
    alike = [image for image, chosen in zip(images, is_alike, strict=True) if chosen and image.get("cause") == "bias"]
    return list(dict.fromkeys(image["path"] for image in (*examples, *alike)))
