"""A saved audit, arranged for looking through."""

from pathlib import Path

from discod.records.audit import MISSED, Audit, AuditedImage, Bias
from discod.store.reviews import Review


class AuditView:
    def __init__(self, audit: Audit, folder: Path) -> None:
        self.audit, self.folder, self.review = audit, folder, Review.of_suspects(audit, folder)

    def mistakes_of(self, bias: Bias) -> list[int]:
        """Its examples first. An audit that was saved without causes gives all the mistakes of that confusion."""
        images, cause = self.audit.images, "bias" if self.audit.mistakes else None
        rows = [n for n, i in enumerate(images) if self._is_of(bias, i) and (i.cause == cause or n in bias.examples)]
        return _led_by(bias.examples, rows)

    def right_ones_of(self, bias: Bias) -> list[int]:
        right = [(n, i.class_name) for n, i in enumerate(self.audit.images) if i.class_name == i.prediction]
        return _led_by(
            bias.counterexamples, [n for n, of in right if self.audit.is_of_detector or of == bias.class_name]
        )

    def _is_of(self, bias: Bias, image: AuditedImage) -> bool:
        if self.audit.is_of_detector:
            return (image.prediction == MISSED) == (bias.taken_for == MISSED)
        return (image.class_name, image.prediction) == (bias.class_name, bias.taken_for)

    def all_mistakes(self) -> list[int]:
        return [n for n, i in enumerate(self.audit.images) if i.prediction not in (None, i.class_name)]


def _led_by(first: list[int], rows: list[int]) -> list[int]:
    return sorted(rows, key=lambda row: first.index(row) if row in first else len(first))
