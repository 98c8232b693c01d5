"""Measure `discod inspect` on real sets, beside its peers.

    python benchmarks/measure_inspection.py copies|outliers|shortcuts|chance|speed SET ... [--peers PYTHON]
    python benchmarks/measure_inspection.py known ../shared CELEBA
    python benchmarks/measure_inspection.py scale ../shared/scenes

Each SET is a folder of class folders. PYTHON has cleanvision, imagededup and cleanlab; see run_peers.py. Pasted things
need Debian's tuxpaint-stamps-default. The words that count as right are model-labelled.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from make_labelled_pairs import caption_ideas, some
from make_pairs import TUX_PAINT
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import discod
from discod.arrays import components, unit
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.evaluation.effects import HELD_OUT_EFFECTS, TUNING_EFFECTS
from discod.inputs.images.decode import decode
from discod.inputs.predictions import AuditColumns, read_for_audit
from discod.inputs.read import table_of
from discod.settings import DEFAULT_MODEL, DataOptions
from discod.vocabulary.grammar import stems

BASE, COPIES, CLASSES, CLASS_SIZE, STRAYS = 800, 210, 3, 60, 6
WAYS = ("saved again", "resized", "cropped", "turned", "brightened", "pasted on", "next frame")
THINGS = {
    "sports/soccer": "ball football soccer",
    "food/fruit/banana": "banana",
    "town/roadsigns/stop": "sign stop",
    "seasonal/easter/butterfly": "butterfly",
}
PIXEL_EFFECTS = ("blur", "dark", "grey", "compressed", "small", "letterbox", "frame", "haze")
CAPTIONED = (("dog", "child", "snow"), ("dog", "man", "grass"), ("dog", "child", "beach"), ("man", "dog", "water"))
TIMED = """import os, resource, sys, time, discod, discod.api.inspect
start, before = time.perf_counter(), sum(os.times()[:4])
discod.inspect(sys.argv[1], **eval(sys.argv[2]))
print(time.perf_counter() - start, sum(os.times()[:4]) - before, resource.getrusage(0).ru_maxrss / 1e6)"""


def by_peers(python: str | None, job: str, source: Path) -> dict:
    with tempfile.NamedTemporaryFile() as result:
        if python:
            script = Path(__file__).with_name("run_peers.py")
            subprocess.run([python, script, job, source, result.name], check=True, capture_output=True)
        return json.loads(result.read() or "{}")


@cache
def labelled(folder: Path) -> pd.DataFrame:
    dataset = read_for_audit(folder, DataOptions(), AuditColumns())
    return pd.DataFrame({"path": dataset.images, "label": np.array(dataset.classes)[dataset.labels]})


def few_classes(folder: Path) -> pd.DataFrame:
    table = labelled(folder)
    large = table.label.value_counts().loc[lambda counts: counts >= CLASS_SIZE].index
    return table[table.label.isin(some(sorted(large), CLASSES, 0))].groupby("label").sample(CLASS_SIZE, random_state=0)


def changed(picture: Image.Image, way: str, generator: random.Random) -> Image.Image:
    if way == "resized":
        return ImageOps.scale(picture, generator.uniform(0.35, 0.8))
    if way == "cropped":  # up to a tenth from each side
        shares = [abs(end - generator.uniform(0, 0.1)) for end in (0, 0, 1, 1)]
        return picture.crop([round(share * side) for share, side in zip(shares, picture.size * 2, strict=True)])
    if way == "brightened":
        return ImageEnhance.Brightness(picture).enhance(generator.uniform(1.15, 1.5))
    if way == "turned":
        return picture.transpose(generator.choice(list(Image.Transpose)))
    width, height = picture.size
    if way == "pasted on":  # an oval of a third of each side
        left, top = generator.uniform(0.1, 0.55) * width, generator.uniform(0.1, 0.55) * height
        ImageDraw.Draw(picture := picture.copy()).ellipse((left, top, left + width / 3, top + height / 3), "skyblue")
    if way == "next frame":  # the camera shakes, and a part of the picture moves
        part = picture.crop((width * 0.4, height * 0.4, width * 0.6, height * 0.6))
        (picture := picture.copy()).paste(part, (round(width * 0.43), round(height * 0.4)))
        picture = picture.rotate(generator.uniform(-1, 1), Image.Resampling.BICUBIC)
        return picture.crop((width * 0.03, height * 0.02, width * 0.99, height * 0.98))
    return picture


def copies(folder: Path, work: Path, peers: str | None) -> None:
    """A set's own plain copies, whose thumbnails correlate at 0.999, are right too. Any other pair counts as wrong."""
    generator, originals = random.Random(0), some(labelled(folder).path, BASE, 0)
    for number, path in enumerate(originals):
        (work / f"{number}{path.suffix}").write_bytes(path.read_bytes())
    for number in range(COPIES):
        way = WAYS[number % len(WAYS)]
        copy = changed(decode(originals[number]), way, generator)
        copy.save(work / f"{len(originals) + number}.jpg", quality=generator.randint(25, 70) if way == WAYS[0] else 90)
    thumbnails = np.array([np.ravel(decode(path).convert("L").resize((64, 64))) for path in originals], np.float32)
    thumbnails = unit(thumbnails - thumbnails.mean(1, keepdims=True))
    real = np.argwhere(np.triu(thumbnails @ thumbnails.T >= 0.999, 1))
    planted = np.column_stack([range(COPIES), len(originals) + np.arange(COPIES)])
    truth = components(np.vstack([real, planted]), len(originals) + COPIES)

    found = {}
    for name, sample in (("discod", 1), ("pixels", 0)):
        inspection = discod.inspect(work, sample=sample)
        groups = [*inspection.duplicates, *inspection.near_copies]
        found[name] = [pair for group in groups for pair in itertools.combinations(group.files, 2)]
    rows = []
    for name, listed in (found | by_peers(peers, "copies", work)).items():
        pairs = {tuple(sorted(int(Path(file).stem) for file in pair)) for pair in listed}
        hits = np.array([tuple(pair) in pairs for pair in np.vstack([planted, real]).tolist()])
        precision = np.mean([truth[first] == truth[second] for first, second in pairs] or [1])
        by_way = {way: hits[place : COPIES : len(WAYS)].mean() for place, way in enumerate(WAYS)}
        rows.append({"setting": name, "recall": hits.mean(), "precision": precision, **by_way})
    table = pd.DataFrame(rows).assign(f1=lambda t: 2 * t.recall * t.precision / (t.recall + t.precision))
    best = table.loc[table.groupby(table.setting.str.split().str[0]).f1.idxmax()]
    print(folder.name, f"({len(real)} real pairs)\n", best.round(3).to_string(index=False))


def embedded(paths: Collection[Path]) -> np.ndarray:
    return embed_set(table_of(list(paths), "images"), open_encoder()).embeddings


def outliers(folder: Path, work: Path, peers: str | None, others: list[Path]) -> None:
    """The strays are of one class of another set, or of all the other sets together."""
    base, pools = embedded(few_classes(folder).path), [few_classes(other) for other in others]
    batches = [some(rows.path, STRAYS, 0) for pool in pools for _, rows in pool.groupby("label")]
    batches += [some(itertools.chain(*batches), STRAYS, seed) for seed in range(3)]
    trials = [np.vstack([embedded(batch), base]) for batch in batches]
    np.savez(work / "trials.npz", *trials)
    ranked = [
        [int(one.path.split()[1]) for one in discod.inspect(rows, encoder=DEFAULT_MODEL).outliers] for rows in trials
    ]
    found = {"discod": ranked} | by_peers(peers, "outliers", work / "trials.npz")
    shares = {
        name: np.mean([np.sum(np.array(rows[:STRAYS]) < STRAYS) / STRAYS for rows in lists])
        for name, lists in found.items()
    }
    clean = len(discod.inspect(base, encoder=DEFAULT_MODEL).counted("outliers"))
    print(folder.name, *(f"{name} {share:.3f};" for name, share in shares.items()), f"sure with no strays: {clean}")


def plants() -> Iterator[tuple[str, Callable[[Image.Image, random.Random], Image.Image], str]]:
    def pasting(stamp: str) -> Callable[[Image.Image, random.Random], Image.Image]:
        def paste(picture: Image.Image, generator: random.Random) -> Image.Image:
            side = round(min(picture.size) * generator.uniform(0.3, 0.4))
            thing = ImageOps.contain(Image.open(TUX_PAINT / f"stamps/{stamp}.png").convert("RGBA"), (side, side))
            picture.paste(thing, [generator.randint(0, length - side) for length in picture.size], thing)
            return picture

        return paste

    def tag(picture: Image.Image, _: random.Random) -> Image.Image:
        style = {"font_size": min(picture.size) / 12, "anchor": "rd", "stroke_width": 1, "stroke_fill": "black"}
        ImageDraw.Draw(picture).text((picture.width * 0.97, picture.height * 0.97), "SITE 4", "white", **style)
        return picture

    yield from ((f"content {Path(stamp).name}", pasting(stamp), words) for stamp, words in THINGS.items())
    yield "pixels tag", tag, "watermark text stamp caption"
    for name in ("watermark", *PIXEL_EFFECTS):
        effect, words = (TUNING_EFFECTS | HELD_OUT_EFFECTS)[name]
        yield f"pixels {name}", lambda picture, generator, effect=effect: effect(picture, generator.random()), words


def verdict(found: discod.Inspection, label: str, words: str, files: Collection[object]) -> str:
    """Right if a shortcut of that class has one of the words, and its files match with an F1 of 0.7."""
    truth, seen = set(map(str, files)), []
    for shortcut in (shortcut for shortcut in found.shortcuts if shortcut.class_name == label):
        f1 = 2 * len(truth.intersection(shortcut.files)) / (len(truth) + len(shortcut.files))
        if f1 >= 0.7 and set(stems(words)) & set(stems(shortcut.label.lower())):
            return f"right ({shortcut.label}, {f1:.2f})"
        seen.append(f"{shortcut.label}, {f1:.2f}")
    return f"missed ({'; '.join(seen)})"


def shortcuts(folder: Path, work: Path, _: str | None) -> None:
    table = few_classes(folder).reset_index(drop=True)
    is_grey = all(np.ptp(decode(path), axis=2).mean() < 3 for path in table.path[::10])
    for number, (name, plant, words) in enumerate(entry for entry in plants() if not (is_grey and "grey" in entry[0])):
        generator, label = random.Random(number), table.label.unique()[number % CLASSES]
        inside, outside = (table.index[(table.label == label) == side].tolist() for side in (True, False))
        marked = generator.sample(inside, round(0.7 * len(inside))) + generator.sample(outside, len(outside) // 20)
        paths = table.path.copy()
        for row in marked:  # as PNG, they would differ in format too
            paths[row] = work / f"{number}-{row}.jpg"
            plant(decode(table.path[row]), generator).save(paths[row], quality=12 if "compressed" in name else 90)
        found = discod.inspect(table.assign(path=paths), sample=0 if name.split()[1] in PIXEL_EFFECTS else None)
        print(folder.name, name, verdict(found, label, words, paths[sorted(set(marked) & set(inside))]), flush=True)


def chance(folder: Path, *_: object) -> None:
    table, generator = few_classes(folder), np.random.default_rng(0)
    runs = [discod.inspect(table.assign(label=generator.permutation(table.label)), seed=seed) for seed in range(25)]
    print(
        folder.name, f"random labels: a shortcut in {sum(bool(run.shortcuts) for run in runs)} of {len(runs)};", end=" "
    )
    print("true labels:", [f"{one.label} for {one.class_name}" for one in discod.inspect(table).shortcuts])


def timed(data: Path, cache: Path, **options: object) -> list[float]:
    """Seconds, CPU seconds and GB, in a process of its own."""
    command, variables = [sys.executable, "-c", TIMED, data, repr(options)], os.environ | {"DISCOD_CACHE": str(cache)}
    return list(map(float, subprocess.run(command, env=variables, check=True, capture_output=True).stdout.split()))


def speed(folder: Path, work: Path, peers: str | None) -> None:
    (seconds, cpu, _), theirs = timed(folder, work, sample=0), by_peers(peers, "pixels", folder)
    print(folder.name, f"{seconds:.1f} s, {cpu:.1f} CPU s; cleanvision", *(f"{value:.1f}" for value in theirs.values()))


def scale(folder: Path, work: Path, _: str | None) -> None:
    """Each embedding is a blend of real ones of one class, with noise."""
    table, generator = labelled(folder), np.random.default_rng(0)
    real, members = embedded(table.path), np.array(list(table.groupby("label").indices.values()))
    for count in (10_000, 100_000):
        labels = generator.integers(len(members), size=count)
        picks = members[labels[:, None], generator.integers(members.shape[1], size=(count, 2))]
        rows = unit(
            real[picks[:, 0]] + real[picks[:, 1]] / 2 + generator.standard_normal((count, 768), np.float32) / 70
        )
        splits = np.where(np.arange(count) % 5, "train", "test")
        columns = {"embedding": list(rows), "label": np.sort(table.label.unique())[labels], "split": splits}
        pd.DataFrame(columns).to_parquet(work / "set.parquet")
        print(
            count,
            "images: {:.1f} s, {:.1f} CPU s, {:.2f} GB".format(
                *timed(work / "set.parquet", work, encoder=DEFAULT_MODEL)
            ),
        )


def known(shared: Path, celeba: Path) -> None:
    """Shortcuts that come from choosing real photos, by people's labels."""
    ideas = {idea.answer.partition(":")[0]: idea for idea in caption_ideas(shared / "captioned")}
    for first, second, around in CAPTIONED:
        own, other, tied = ideas[first].has & ideas[second].lacks, ideas[second].has & ideas[first].lacks, ideas[around]
        parts = ((own & tied.usual, 42), (own & tied.lacks, 18), (other & tied.has, 3), (other & tied.lacks, 57))
        marked, *rest = (some(sorted(photos), count, 0) for photos, count in parts)
        found = discod.inspect({first: marked + rest[0], second: rest[1] + rest[2]})
        print(
            around,
            "for",
            first,
            verdict(found, first, tied.answer.replace(":", ""), [path.resolve() for path in marked]),
        )
    birds = pd.read_csv(shared / "birds/metadata.csv")
    skewed = pd.concat([birds[birds.y == birds.place], birds[birds.y != birds.place].sample(20, random_state=0)])
    for found in (discod.inspect(skewed, image_folder=shared / "birds"), discod.inspect(celeba, where="split=1")):
        print(*(f"{one.label} for {one.class_name} {one.share:.2f} {one.other_share:.2f};" for one in found.shortcuts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = {job.__name__: job for job in (copies, outliers, shortcuts, chance, speed, scale, known)}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--peers")
    arguments = parser.parse_args()
    if arguments.job == "known":
        return known(*arguments.sets)
    for folder in arguments.sets:
        more = [[other for other in arguments.sets if other != folder]] * (arguments.job == "outliers")
        with tempfile.TemporaryDirectory() as work:
            jobs[arguments.job](folder, Path(work), arguments.peers, *more)


if __name__ == "__main__":
    main()
