"""Plant changes in mixtures of photos, and score the list of changes. docs/benchmarks.md has the rules."""

import random
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageEnhance

from discod.errors import DiscodError
from discod.evaluation.effects import Effect
from discod.inputs.images.decode import decode
from discod.inputs.images.find import find_images, is_companion
from discod.inputs.images.packed import children, is_folder
from discod.progress import Progress, counted
from discod.results.comparison.record import Change
from discod.results.comparison.result import Comparison
from discod.vocabulary.grammar import stems
from discod.vocabulary.words import Word

_MIN_F1 = 0.7
_SIZES, _SHARES, _CHANGES = (100, 200), (0.10, 0.25), (2, 5)
_FOR_EFFECTS = 6  # one photo in so many is kept for effects, so that few altered copies need embedding
_RARE = 0.03  # the earlier share of a class that becomes more common
_CLIPS, _FRAMES, _CLIP_POOL = 12, 8, 24

Classes = dict[str, list[Path]]
Effects = Mapping[str, tuple[Effect, str]]


@dataclass(frozen=True)
class Planted:
    kind: str
    name: str
    words: frozenset[str]  # stems, of which a right label has one
    files: frozenset[str]


@dataclass(frozen=True)
class Mixtures:
    before: list[Path]
    after: list[Path]
    planted: list[Planted]


def read_classes(folders: Sequence[Path]) -> Classes:
    found = [child for folder in folders for child in children(folder) if is_folder(child) and not is_companion(child)]
    classes = {child.name: list(map(Path, map(str, find_images(child, child.name)))) for child in found}
    if len(classes) < 4 or sum(map(len, classes.values())) < 4 * _SIZES[0]:
        raise DiscodError(f"This benchmark needs a folder for each of 4 or more classes, and {4 * _SIZES[0]} photos.")
    return classes


def score_changes(
    classes: Classes,
    effects: Effects,
    names: Sequence[Word],
    compare: Callable[..., Comparison],
    counts: Mapping[str, int],
    seed: int,
    progress: Progress,
) -> dict[str, Any]:
    """`names` holds other words for the classes, each under its class. `counts` has `trials`, `null` and `clips`."""
    generator, outcomes, unplanted = random.Random(seed), [], []
    with tempfile.TemporaryDirectory() as name:
        planter = Planter(classes, effects, names, Path(name))
        for _ in counted(range(counts["trials"]), "Planted changes", progress):
            trial = planter.trial(generator)
            scored, extra = score_trial(trial, compare(trial.before, trial.after).changes)
            outcomes += scored
            unplanted += extra
        splits = counted(range(counts["null"]), "Random splits", progress)
        empty = sum(not compare(*planter.random_split(generator)).changes for _ in splits)
        trials = counted(range(counts["clips"]), "Clips", progress)
        different = sum(compare(*planter.split_clips(generator)).verdict == "different" for _ in trials)

    def share_found(rows: list[dict[str, Any]]) -> float | None:
        return sum(row["found"] for row in rows) / len(rows) if rows else None

    kinds = sorted({outcome["kind"] for outcome in outcomes})
    return {
        "trials": counts["trials"],
        "planted": len(outcomes),
        "found": share_found(outcomes),
        "unplanted_per_run": len(unplanted) / max(counts["trials"], 1),
        "kinds": {kind: share_found([row for row in outcomes if row["kind"] == kind]) for kind in kinds},
        "null": {"trials": counts["null"], "empty": empty},
        "clips": {"trials": counts["clips"], "different": different},
        "missed": [outcome for outcome in outcomes if not outcome["found"]],
        "unplanted": unplanted,
    }


def score_trial(trial: Mixtures, changes: Sequence[Change]) -> tuple[list[dict[str, Any]], list[str]]:
    """Each planted change takes the reported one whose files match it best. Those left over were not planted."""
    left, outcomes = list(changes), []
    for planted in trial.planted:
        f1s = [2 * len(planted.files & set(change.files)) / (len(planted.files) + len(change.files)) for change in left]
        f1 = max(f1s, default=0.0)
        label = left.pop(f1s.index(f1)).label if f1 >= _MIN_F1 / 2 else None
        found = label is not None and f1 >= _MIN_F1 and not planted.words.isdisjoint(stems(label))
        fields = {"kind": planted.kind, "name": planted.name, "files": len(planted.files)}
        outcomes.append(fields | {"label": label, "f1": round(f1, 2), "found": found})
    return outcomes, [change.label for change in left]


class Planter:
    def __init__(self, classes: Classes, effects: Effects, names: Sequence[Word], folder: Path) -> None:
        self.effects, self.names, self.folder = effects, names, folder
        self.spare = {name: photos[::_FOR_EFFECTS] for name, photos in classes.items()}
        self.classes = classes

    def trial(self, generator: random.Random) -> Mixtures:
        for _ in range(1000):
            if trial := self._attempt(generator):
                return trial
        raise DiscodError("The classes are too small to plant a change of 10 photos in.")

    def random_split(self, generator: random.Random) -> tuple[list[Path], list[Path]]:
        size = generator.randint(*_SIZES)
        names = self._enough(generator.sample(list(self.classes), len(self.classes)), 3 * size) or list(self.classes)
        photos = generator.sample([photo for name in names for photo in self.classes[name]], 2 * size)
        return photos[:size], photos[size:]

    def split_clips(self, generator: random.Random) -> tuple[list[Path], list[Path]]:
        pool = random.Random(0).sample([photo for photos in self.classes.values() for photo in photos], _CLIP_POOL)
        clips = [list(self._frames(photo)) for photo in generator.sample(pool, _CLIPS)]
        first, second = ([frame for clip in clips[start::2] for frame in clip] for start in (0, 1))
        return first, second

    def _attempt(self, generator: random.Random) -> Mixtures | None:
        """None where the classes have too few photos for what was drawn."""
        size, names = generator.randint(*_SIZES), generator.sample(list(self.classes), len(self.classes))
        kinds = generator.choices(["new", "gone", "commoner", "effect"], [3, 1, 1, 5], k=generator.randint(*_CHANGES))
        counts = [round(size * generator.uniform(*_SHARES)) for _ in kinds]
        effects = generator.sample(list(self.effects), min(len(kinds), len(self.effects)))
        subjects = [effects.pop() if kind == "effect" else names.pop() if names else "" for kind in kinds]
        base = self._enough(names, 2 * size)
        spare = [photo for name in base for photo in self.spare[name]]
        usual = [photo for name in base for photo in self.classes[name] if photo not in self.spare[name]]
        if not base or sum(counts) > 0.8 * size:
            return None
        rare = round(_RARE * size)
        pools = [spare if kind == "effect" else self.classes[name] for kind, name in zip(kinds, subjects, strict=True)]
        needs = [count + rare * (kind == "commoner") for kind, count in zip(kinds, counts, strict=True)]
        if any(len(pool) < need for pool, need in zip(pools, needs, strict=True)):
            return None
        before, after, planted = list[Path](), list[Path](), []
        for kind, name, pool, count, need in zip(kinds, subjects, pools, counts, needs, strict=True):
            photos = generator.sample(pool, need)
            files = [self._altered(photo, name) for photo in photos] if kind == "effect" else photos[:count]
            (before if kind == "gone" else after).extend(files)
            before += photos[count:]
            planted.append(Planted(kind, name, self._words(kind, name), frozenset(map(str, files))))
        if len(usual) < (wanted := 2 * size - len(before) - len(after)):
            return None
        fill = generator.sample(usual, wanted)
        return Mixtures(before + fill[: size - len(before)], after + fill[size - len(before) :], planted)

    def _enough(self, names: list[str], photos: int) -> list[str]:
        """The first classes that hold so many photos, or none."""
        totals = [sum(len(self.classes[name]) for name in names[:count]) for count in range(len(names) + 1)]
        return next((names[:count] for count, total in enumerate(totals) if total >= photos and count > 1), [])

    def _words(self, kind: str, name: str) -> frozenset[str]:
        if kind == "effect":
            return frozenset(stems(self.effects[name][1]))
        others = [word.label for word in self.names if name in word.parents]
        return frozenset(stems(" ".join(others or [name.replace("_", " ")])))

    def _altered(self, photo: Path, effect: str) -> Path:
        strength = random.Random(photo.name + effect).random()
        return self._saved(photo, effect, lambda picture: self.effects[effect][0](picture, strength))

    def _frames(self, photo: Path) -> Iterator[Path]:
        """A camera that pans, zooms and shakes, under changing light."""
        generator = random.Random(photo.name)
        zoom, rising = generator.uniform(0.65, 0.85), generator.random()

        def frame(picture: Image.Image, time: float) -> Image.Image:
            share = zoom + generator.uniform(0, 0.08)
            left, top = (1 - share) * time, (1 - share) * (rising * time + generator.uniform(0, 1 - rising))
            box = (
                left * picture.width,
                top * picture.height,
                (left + share) * picture.width,
                (top + share) * picture.height,
            )
            view = picture.transform(picture.size, Image.Transform.EXTENT, box, Image.Resampling.BICUBIC)
            return ImageEnhance.Brightness(view).enhance(generator.uniform(0.92, 1.08))

        for number in range(_FRAMES):
            yield self._saved(photo, f"frame{number}", lambda picture: frame(picture, number / (_FRAMES - 1)))  # noqa: B023

    def _saved(self, photo: Path, variant: str, alter: Callable[[Image.Image], Image.Image]) -> Path:
        path = self.folder / f"{variant}-{photo.parent.name}-{photo.stem}.jpg"
        if not path.exists():
            alter(decode(photo, at_least=448)).save(path, quality=90)
        return path
