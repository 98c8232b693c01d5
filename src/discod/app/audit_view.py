"""A saved audit, arranged for looking through."""

from pathlib import Path

from discod.results.audit.record import Bias
from discod.results.audit.result import Audit
from discod.results.reviews import Review


class AuditView:
    def __init__(self, audit: Audit, folder: Path) -> None:
        self.audit, self.folder, self.review = audit, folder, Review.of_suspects(audit, folder)

    def mistakes_of(self, bias: Bias) -> list[int]:
        """Return the positions of the bias's files, those that it fits best first."""
        mistakes = {self.audit.images[position].path: position for position in self.all_mistakes()}
        return [mistakes[file] for file in bias.files if file in mistakes]

    def right_ones_of(self, bias: Bias) -> list[int]:
        right = [(n, i.class_name) for n, i in enumerate(self.audit.images) if i.class_name == i.prediction]
        return _led_by(
            bias.counterexamples, [n for n, of in right if self.audit.is_of_detector or of == bias.class_name]
        )

    def all_mistakes(self) -> list[int]:
        return [n for n, i in enumerate(self.audit.images) if i.prediction not in (None, i.class_name)]


def _led_by(first: list[int], rows: list[int]) -> list[int]:
    return sorted(rows, key=lambda row: first.index(row) if row in first else len(first))
