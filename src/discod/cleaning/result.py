"""`Cleaning`: what `clean` wrote."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from discod.cleaning.plan import Change
from discod.results.inspection.record import Split
from discod.results.text import counted


@dataclass(frozen=True)
class Cleaning:
    """What `clean` wrote, and each file that it changed."""

    folder: Path
    counts: dict[str, int]  # the images that were written, by split; "" is no split
    changes: list[Change] = field(repr=False)  # as in changes.csv
    shares: dict[str, float]  # that were asked for, if new splits were
    splits: list[Split] = field(repr=False)  # the new splits, as `inspect` finds them
    notes: list[str]

    def __str__(self) -> str:
        total = sum(self.counts.values())
        lines = [f"Wrote {counted(total, 'image')} to {self.folder}."]
        for split, count in ((split, count) for split, count in self.counts.items() if split):
            asked = f", for {self.shares[split]:.0%}" if split in self.shares else ""
            lines.append(f"  {split}: {count:,} ({count / total:.0%}{asked})")
        kinds = Counter((change.change, change.reason.split(":")[0].split(" of ")[0]) for change in self.changes)
        done = ", ".join(f"{count:,} {change} ({reason})" for (change, reason), count in kinds.items())
        return "\n".join([*lines, f"changes.csv lists {done}." if done else "No file was dropped.", *self.notes])
