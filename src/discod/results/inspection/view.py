"""An inspection in words and cards, the most harmful first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from discod.arrays import at_most
from discod.inputs.images.packed import photo_of
from discod.results.cards import Card, Gallery, Meter, Shot
from discod.results.finding import Shortcut, Suspect
from discod.results.inspection.record import Content, Duplicates, InspectionRecord, Split
from discod.results.text import capitalised, counted, p_text
from discod.stats.permutation import ALPHA

SHOWN_GROUPS = 6  # of pictures on a card of copies; a card of single pictures shows `_SHOWN`
LEAKS_BY = {"near": "nearly the same picture is in", "frame": "a neighbouring frame is in"}
_KINDS = {
    "exact": "the same file",
    "edited": "an edited copy",
    "near": "nearly the same picture",
    "frame": "a frame of the same clip",
}
_SHOWN, _IN_A_GROUP, _MAX_SHORTCUTS = 8, 4, 12


def cards(found: InspectionRecord, in_full: bool = False) -> list[Card]:
    """Return a card for each finding. Its id starts with the kind. `in_full`, it has all its pictures."""
    return list(_Cards(found, in_full).all())


class _Cards:
    def __init__(self, found: InspectionRecord, in_full: bool) -> None:
        self.found, self.in_full = found, in_full

    def all(self) -> Iterator[Card]:
        found = self.found
        for split in reversed(found.splits):
            yield from self._leaks(split)
        if groups := found.conflicts:
            sentence = f"{counted(len(groups), 'picture', 'has', 'have')} copies with different labels."
            yield self._copies("conflicts", sentence, "At least one of each picture's labels is wrong.", groups)
        yield from (self._shortcut(n, shortcut) for n, shortcut in enumerate(found.shortcuts[:_MAX_SHORTCUTS]))
        yield from self._suspects()
        yield from self._boxes()
        for number, split in enumerate(found.splits):
            subject = f"The {split.name} split differs from train"
            yield from self._differences(f"splits-{number}", split, subject, "Were they drawn from the same source?")
        if found.backgrounds:
            subject = f"The {found.backgrounds.image_count:,} photos with no boxes differ from the others"
            yield from self._differences(
                "backgrounds", found.backgrounds, subject, "A detector may learn that instead."
            )
        yield from self._faults()
        yield from self._outliers()
        if groups := found.duplicates:
            files = sum(len(group.files) for group in groups)
            sentence = f"{counted(len(groups), 'picture', 'is', 'are')} there more than once, in {files:,} files."
            groups = sorted(groups, key=lambda group: group.labels_conflict)
            yield self._copies("duplicates", sentence, "discod clean keeps one file of each.", groups)
        if groups := found.near_copies:
            files = sum(len(group.files) for group in groups)
            sentence = f"{files:,} images are edits or frames of {counted(len(groups), 'scene')}."
            yield self._copies("near", sentence, "They may all stay, if each group is in one split.", groups)

    def _singles(self, key: str, sentence: str, advice: str, shots: list[Shot], some: Sequence[Shot]) -> Card:
        gallery = _some_of(len(shots), [[shot] for shot in (shots if self.in_full else some)])
        files = [str(shot.path) for shot in shots]
        return Card(id=key, sentence=sentence, details=[advice], galleries=[gallery], files=files)

    def _in(self, split: str | None, path: str, label: str | None = None) -> Shot:
        return replace(self.found._shot(path, ", ".join(filter(None, (label, split)))), split=split)

    def _leaks(self, split: Split) -> Iterator[Card]:
        found = self.found
        for by_unit in (False, True):
            leaks = [leak for leak in found.leaks if leak.split == split.name and bool(leak.unit) == by_unit]
            if not leaks:
                continue
            paths = [image.path for image in found.images if image.split == split.name]
            total = len(set(map(photo_of, paths))) if found.has_boxes else len(paths)
            kinds = Counter(_KINDS[leak.kind] for leak in leaks if leak.kind in _KINDS)
            ways = [f"As {', '.join(f'{kind} ({count:,})' for kind, count in kinds.most_common())}."] if kinds else []
            others = " or ".join(dict.fromkeys(leak.twin_split for leak in leaks))
            verbs = ("shares a unit with", "share a unit with") if by_unit else ("is also in", "are also in")
            shown = leaks if self.in_full else at_most(SHOWN_GROUPS, leaks)
            pairs = [[self._in(one.split, one.path), self._in(one.twin_split, one.twin)] for one in shown]
            yield Card(
                id=f"leaks-{found.splits.index(split)}-{int(by_unit)}",
                sentence=f"{len(leaks):,} of {total:,} {split.name} images {verbs[len(leaks) > 1]} {others}.",
                details=[*ways, f"Scores on {split.name} flatter a model. discod clean leaves these out."],
                galleries=[_some_of(len(leaks), pairs)],
                files=[leak.path for leak in leaks],
            )

    def _copies(self, key: str, sentence: str, advice: str, groups: Sequence[Duplicates]) -> Card:
        def shots(group: Duplicates) -> list[Shot]:
            every = list(map(self._in, group.splits, group.files, group.labels))
            of_each_label = dict(zip(group.labels, every, strict=True)).values() if group.labels_conflict else ()
            return every if self.in_full else list(dict.fromkeys([*of_each_label, *every]))[:_IN_A_GROUP]

        gallery = _some_of(len(groups), list(map(shots, groups if self.in_full else groups[:SHOWN_GROUPS])))
        files = [file for group in groups for file in group.files]
        return Card(id=key, sentence=sentence, details=[advice], galleries=[gallery], files=files)

    def _shortcut(self, number: int, shortcut: Shortcut) -> Card:
        found, shown = self.found, shortcut.files if self.in_full else at_most(_SHOWN, shortcut.files)
        others = [image.path for image in found.images if image.class_name not in (None, shortcut.class_name)]
        advice = (
            f"Alone it tells the class from the rest with a balanced accuracy of {shortcut.accuracy:.0%}, "
            "so a model may learn it instead."
        )
        return Card.of(
            shortcut,
            [advice],
            id=f"shortcuts-{number}",
            sentence=f"{capitalised(shortcut.label)} predicts {shortcut.class_name}: it is in {shortcut.share:.0%} of "
            f"that class and {shortcut.other_share:.0%} of the others.",
            galleries=[
                found._gallery(shown, f"{shortcut.class_name} with it: {len(shown):,} of {len(shortcut.files):,}"),
                found._gallery(at_most(_SHOWN, others), "The other classes, to compare"),
            ],
        )

    def _differences(self, key: str, split: Split, subject: str, advice: str) -> Iterator[Card]:
        if split.p_value is None or split.p_value > ALPHA:
            return
        named = [entry for entry in split.differences if not entry.is_guess][:3]
        parts = [f"{entry.label} ({entry.share:.0%} against {entry.other_share:.0%})" for entry in named]
        shots = [[self.found._shot(file, entry.label) for file in entry.files] for entry in named]
        yield self._singles(
            key,
            f"{subject}: {', '.join(parts) or 'no word for it is sure'}.",
            f"Chance seldom makes them so unlike ({p_text(split.p_value)}). {advice}",
            [shot for own in shots for shot in own],
            [shot for own in shots for shot in at_most(_SHOWN // len(named), own)],
        )

    def _suspects(self) -> Iterator[Card]:
        found, sure = self.found, len(self.found.counted("suspects"))
        if sure:
            shots, advice = [shot_of(found, one) for one in found.suspects], "Look at each before you change it."
            if len(shots) >= _SHOWN:
                advice += (
                    f" Of a ranked list of {len(shots):,}, expect about {found.expected_wrong_labels:,} to be wrong."
                )
            sentence = f"{counted(sure, 'label')} may be wrong."
            card = self._singles("suspects", sentence, advice, shots, shots[: min(sure, 2 * _SHOWN)])
            yield replace(card, files=card.files[:sure])

    def _boxes(self) -> Iterator[Card]:
        sentences = {
            "missing": ("box", "may be missing", "may be missing", "The detector sees a thing that has no box."),
            "mislabelled": (
                "box",
                "may have the wrong class",
                "may have the wrong class",
                "The detector sees another.",
            ),
            "disagreeing": (
                "photo",
                "lacks boxes that its copy has",
                "lack boxes that their copies have",
                "One of each pair is wrong.",
            ),
            "outside": (
                "box",
                "reaches outside its photo",
                "reach outside their photos",
                "Some trainers drop such a photo.",
            ),
            "empty": ("box", "has no area", "have no area", "Some trainers stop at these."),
            "doubled": ("box", "is there twice", "are there twice", "A detector is then scored as missing one."),
        }
        for kind, (noun, one, many, advice) in sentences.items():
            if faults := [fault for fault in self.found.boxes if fault.kind == kind]:
                shots = [self.found._shot(box.path, ", ".join(filter(None, (box.label, box.detail)))) for box in faults]
                yield self._singles(
                    f"boxes-{kind}", f"{counted(len(shots), noun, one, many)}.", advice, shots, shots[:_SHOWN]
                )

    def _faults(self) -> Iterator[Card]:
        if faults := self.found.faults:
            counts = Counter(fault.kind for fault in faults)
            shots = [self.found._shot(one.path, ": ".join(filter(None, (one.kind, one.detail)))) for one in faults]
            by_kind = [[shot for shot, one in zip(shots, faults, strict=True) if one.kind == kind] for kind in counts]
            yield self._singles(
                "faults",
                f"{counted(len(faults), 'file', 'has', 'have')} a fault: "
                f"{', '.join(f'{count:,} {kind}' for kind, count in counts.items())}.",
                "Each is judged against the rest of this set.",
                shots,
                [shot for own in by_kind for shot in own[: _SHOWN // 2]],
            )

    def _outliers(self) -> Iterator[Card]:
        if outliers := self.found.counted("outliers"):
            words = ", ".join(list(dict.fromkeys(outlier.label for outlier in outliers if outlier.label))[:3])
            shots = [self.found._shot(outlier.path, outlier.label or "") for outlier in outliers]
            advice = "Such images may not belong." + (f" The model sees: {words}." if words else "")
            sentence = f"{counted(len(outliers), 'image', 'is', 'are')} unlike the rest."
            yield self._singles("outliers", sentence, advice, shots, shots[: 2 * _SHOWN])


def _some_of(total: int, groups: list[list[Shot]]) -> Gallery:
    return Gallery(f"{len(groups):,} of {total:,} are shown" if len(groups) < total else "", groups)


def shot_of(found: InspectionRecord, suspect: Suspect) -> Shot:
    return found._shot(suspect.path, f"Labelled {suspect.label}, looks like {suspect.suggested}")


def share_of(content: Content) -> str:
    interval = " ({:.0%} to {:.0%})".format(*content.interval) if content.interval else ""
    return f"{content.share:.0%}{interval}"


def content_cards(found: InspectionRecord) -> list[Card]:
    return [
        Card(
            id=f"contents-{number}",
            title=content.label,
            sentence=f"It is in {share_of(content)} of the images.",
            meters=[Meter("", content.share, "set0")],
            galleries=[Gallery("", [list(map(found._shot, content.files[:6]))], 6)],
        )
        for number, content in enumerate(found.contents)
    ]


def summary(found: InspectionRecord) -> str:
    boxes = sum(photo_of(image.path) != image.path for image in found.images)
    if boxes:
        photos = Counter(split for _, split in {(photo_of(image.path), image.split) for image in found.images})
        parts = [counted(photos.total(), "photo"), counted(boxes, "box")]
    else:
        photos = Counter(image.split for image in found.images)
        parts = [counted(len(found.images), "image")]
    if len(found.classes) > 1:
        parts.append(f"{len(found.classes):,} classes")
    if any(photos):
        noun = " photos" if boxes else ""
        parts += [f"{photos[split.name]:,}{noun} in {split.name or 'no split'}" for split in found.splits]
    return ", ".join(parts) + "."


def verdict(found: InspectionRecord) -> str:
    """For an inspection with no findings."""
    return "Nothing wrong was found." if found.model else "The pixels show nothing wrong. No model has seen the images."
