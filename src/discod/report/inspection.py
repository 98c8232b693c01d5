"""An inspection for the terminal and as a page. Both give the same findings, the most harmful first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from discod.arrays import at_most
from discod.inputs.images.packed import photo_of
from discod.records.comparison import LIKELY
from discod.records.inspection import Duplicates, Inspection, Shortcut, Split
from discod.report.page import pictures_of, render
from discod.report.text import counted, p_text, printable, short_paths
from discod.stats.permutation import LEVEL

_SHOWN, _GROUPS, _IN_A_GROUP = 8, 6, 4
_MOST_SHORTCUTS, _MOST_CLASSES = 12, 30

Shot = tuple[str, str]  # a path and a caption


@dataclass(frozen=True)
class Finding:
    kind: str
    sentence: str
    advice: str
    groups: Sequence[Sequence[Shot]]  # of pictures that stand together
    files: Sequence[str]


def findings_of(found: Inspection) -> list[Finding]:
    shortcuts = map(_shortcut, found.shortcuts[:_MOST_SHORTCUTS])
    differences = (finding for split in found.splits for finding in _differences(split))
    first, last = (*_leaks(found), *_conflicts(found)), (*_faults(found), *_outliers(found), *_copies(found))
    return [*first, *shortcuts, *_suspects(found), *differences, *last]


def _leaks(found: Inspection) -> Iterator[Finding]:
    for split in reversed(found.splits):
        if leaks := [leak for leak in found.leaks if leak.split == split.name]:
            others, total = " or ".join(dict.fromkeys(leak.twin_split for leak in leaks)), _photos(found, split)
            yield Finding(
                "leaks",
                f"{len(leaks):,} of {total:,} {split.name} images {'are' if leaks[1:] else 'is'} also in {others}.",
                f"Scores on {split.name} flatter a model. clean.csv leaves these out.",
                [[(leak.path, leak.split), (leak.twin, leak.twin_split)] for leak in at_most(_GROUPS, leaks)],
                [leak.path for leak in leaks],
            )


def _photos(found: Inspection, split: Split) -> int:
    paths = [image.path for image in found.images if image.split == split.name]
    return len(set(map(photo_of, paths))) if paths and photo_of(paths[0]) != paths[0] else len(paths)


def shots_of(group: Duplicates) -> list[Shot]:
    captions = (", ".join(filter(None, pair)) for pair in zip(group.labels, group.splits, strict=True))
    return list(zip(group.files, captions, strict=True))


def _pictures(groups: Sequence[Duplicates]) -> list[list[Shot]]:
    def shots(group: Duplicates) -> list[Shot]:
        rows = shots_of(group)
        firsts = list(dict(zip(group.labels, rows, strict=True)).values())  # one of each label
        return list(dict.fromkeys(firsts + rows))[:_IN_A_GROUP] if group.labels_conflict else rows[:_IN_A_GROUP]

    return list(map(shots, groups[:_GROUPS]))


def _conflicts(found: Inspection) -> Iterator[Finding]:
    if groups := found.conflicts:
        yield Finding(
            "conflicts",
            f"{counted(len(groups), 'picture', 'has', 'have')} copies with different labels.",
            "At least one of each picture's labels is wrong.",
            _pictures(groups),
            [file for group in groups for file in group.files],
        )


def _copies(found: Inspection) -> Iterator[Finding]:
    if groups := found.duplicates:
        files = [file for group in groups for file in group.files]
        yield Finding(
            "duplicates",
            f"{counted(len(groups), 'picture', 'is', 'are')} there more than once, in {len(files):,} files.",
            "clean.csv keeps one file of each.",
            _pictures([group for group in groups if not group.labels_conflict] or groups),
            files,
        )


def _shortcut(shortcut: Shortcut) -> Finding:
    label, also = shortcut.label, f" Other words for it: {', '.join(shortcut.also[:3])}." * bool(shortcut.also)
    return Finding(
        "shortcuts",
        f"{label[0].upper()}{label[1:]} predicts {shortcut.class_name}: it is in {shortcut.share:.0%} of that class "
        f"and {shortcut.other_share:.0%} of the others.",
        f"Alone it tells the class from the rest with a balanced accuracy of {shortcut.accuracy:.0%}, "
        f"so a model may learn it instead.{also}",
        [[(file, "")] for file in at_most(_SHOWN, shortcut.files)],
        shortcut.files,
    )


def _differences(split: Split) -> Iterator[Finding]:
    if split.p_value is None or split.p_value > LEVEL:
        return
    named = [entry for entry in split.differences if entry.confidence is None or entry.confidence >= LIKELY][:3]
    parts = [f"{entry.label} ({entry.share:.0%} against {entry.train_share:.0%})" for entry in named]
    yield Finding(
        "splits",
        f"The {split.name} split differs from train: {', '.join(parts) or 'no word for it is sure'}.",
        f"Chance seldom makes splits so unlike ({p_text(split.p_value)}). Were they drawn from the same source?",
        [[(file, entry.label)] for entry in named for file in at_most(_SHOWN // len(named), entry.files)],
        [file for entry in named for file in entry.files],
    )


def _suspects(found: Inspection) -> Iterator[Finding]:
    if suspects := found.suspects:
        yield Finding(
            "suspects",
            f"{counted(len(suspects), 'label')} may be wrong.",
            "Look at each before you change it.",
            [[(one.path, f"Labelled {one.label}, looks like {one.suggested}")] for one in suspects[: 2 * _SHOWN]],
            [one.path for one in suspects],
        )


def _faults(found: Inspection) -> Iterator[Finding]:
    if faults := found.faults:
        counts = Counter(fault.kind for fault in faults)
        some = [fault for kind in counts for fault in [fault for fault in faults if fault.kind == kind][: _SHOWN // 2]]
        yield Finding(
            "faults",
            f"{counted(len(faults), 'file', 'has', 'have')} a fault: "
            f"{', '.join(f'{count:,} {kind}' for kind, count in counts.items())}.",
            "Each is judged against the rest of this set.",
            [[(fault.path, ": ".join(filter(None, (fault.kind, fault.detail))))] for fault in some],
            [fault.path for fault in faults],
        )


def _outliers(found: Inspection) -> Iterator[Finding]:
    if outliers := found.counted("outliers"):
        words = ", ".join(list(dict.fromkeys(outlier.label for outlier in outliers if outlier.label))[:3])
        yield Finding(
            "outliers",
            f"{counted(len(outliers), 'image', 'is', 'are')} unlike the rest.",
            "Such images may not belong." + f" The model sees: {words}." * bool(words),
            [[(outlier.path, outlier.label or "")] for outlier in outliers[: 2 * _SHOWN]],
            [outlier.path for outlier in outliers],
        )


def summary(found: Inspection) -> str:
    parts = [counted(len(found.images), "image")]
    parts += [f"{len(found.classes):,} classes"] * (len(found.classes) > 1)
    parts += [f"{split.image_count:,} in {split.name}" for split in found.splits if split.name]
    return ", ".join(parts) + "."


def verdict(found: Inspection) -> str:
    """For an inspection with no findings."""
    return "Nothing wrong was found." if found.model else "The pixels show nothing wrong. No model has seen the images."


def inspection_lines(found: Inspection) -> RenderableType:
    lines, names = list[RenderableType](), short_paths([image.path for image in found.images])
    for finding in (findings := findings_of(found)):
        lines.append(Text(printable(finding.sentence), "bold"))
        example = f" For example: {names(finding.files[0])}" if finding.files else ""
        lines.append(Padding(Text(printable(finding.advice + example), "dim"), (0, 0, 0, 2), expand=False))
    holds = ", ".join(f"{content.label} {content.share:.0%}" for content in found.contents)
    closing = [verdict(found) * (not findings), f"{found.name}: {summary(found)}", f"It holds: {holds}." * bool(holds)]
    return Group(*lines, *[""] * bool(lines), *(Text(printable(line)) for line in (*closing, *found.notes) if line))


def inspection_page(found: Inspection, thumbnails: bool) -> bytes:
    sizes = Counter(image.class_name for image in found.images if image.class_name)
    return render(
        "inspection.html",
        found=found,
        findings=findings_of(found),
        summary=summary(found),
        verdict=verdict(found),
        picture=pictures_of({image.path: image.sha256 for image in found.images}, found._in_memory)
        if thumbnails
        else None,
        name_of=short_paths([image.path for image in found.images]),
        classes=[name for name in found.classes if name in dict(sizes.most_common(_MOST_CLASSES))],
    )
