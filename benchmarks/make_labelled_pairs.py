"""Make pairs with known answers from data that people labelled, for `discod calibrate` and `discod bench pairs`.

    python benchmarks/make_labelled_pairs.py ../shared CLONES OUT

CLONES holds a clone of each repository that `labelled_sets.toml` and this file name. OUT/tuning and OUT/frozen get a
file of pairs for each source. No image is copied.
"""

import argparse
import itertools
import json
import random
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
LEAST, MOST = 6, 30  # images in a set that is chosen by its labels
MAX_PAIRS = 90  # of a source with classes
PORTRAITS = "Autoencoders-and-GANs/celebA", "face-property-detection-pytorch/list_attr_celeba.txt"
USABLE_PORTRAITS = 7000
SAME_SOURCE = {"words": "captions", "meals": "dishes"}
FILLERS = ["wearing", "using", "holding", "playing", "taking", "view", "image", "from", "area", "hair", "person"]
FACE, MAN, WOMAN = "portrait: face person people headshot", "man: men male", "woman: women female"
LOOKS = {  # by CelebA's attribute, with its value
    ("Blond_Hair", 1): "blond hair: blonde fair-haired",
    ("Black_Hair", 1): "black hair: dark dark-haired black-haired brunette",
    ("Gray_Hair", 1): "grey hair: gray grey-haired white-haired older elderly old senior",
    ("Bald", 1): "bald: head shaved",
    ("No_Beard", -1): "beard: bearded facial hair stubble goatee",
    ("Eyeglasses", 1): "glasses: wearing eyeglasses spectacles sunglasses",
    ("Wearing_Hat", 1): "hat: wearing cap headwear",
    ("Smiling", 1): "smiling: smile happy laughing grinning",
    ("Wearing_Necktie", 1): "necktie: tie suit formalwear wearing",
    ("Bangs", 1): "fringe: bangs",
}
STYLES = {
    "photo": "photograph: photo",
    "art_painting": "painting: art artwork oil watercolour painted",
    "cartoon": "cartoon: clip art illustration clipart comic",
    "sketch": "sketch: drawing doodle line art outline pencil",
}
DRAWN = "dog", "elephant", "giraffe", "guitar", "horse", "house: building home cottage"


@dataclass(frozen=True)
class Idea:
    answer: str
    has: frozenset[Path]
    usual: frozenset[Path]  # two captions are enough to make a word true of a set, though not to choose a photo
    lacks: frozenset[Path]
    is_frozen: bool


def words_of(*answers: str) -> list[str]:
    return list(dict.fromkeys(" ".join(answers).replace(":", " ").split()))


def pair(a: Sequence[Path], b: Sequence[Path], shared: str, only_a: str, only_b: str, name: str) -> dict:
    """A word that both sets' answers have, such as "hair", may be in a label, but makes neither right."""
    common, of_a, of_b = words_of(shared), words_of(only_a), words_of(only_b)
    neutral = FILLERS + [word for word in of_a if word in of_b]
    return {
        "name": name,
        "a": list(map(str, a)),
        "b": list(map(str, b)),
        "shared": [word for word in common if word not in FILLERS or word == "person"],
        "only_a": [word for word in of_a if word not in common + neutral],
        "only_b": [word for word in of_b if word not in common + neutral],
        "neutral": neutral,
        "phrases": [answer.partition(":")[0] for answer in (shared, only_a, only_b)],
        "rule": "whole",
    }


def some(items: Iterable, most: int | None, seed: object) -> list:
    items = list(items)
    return random.Random(str(seed)).sample(items, min(len(items) if most is None else most, len(items)))


def class_files(source: dict, clones: Path, name: str) -> list[Path]:
    root, keys = clones / source["repository"].partition("/")[2], [name]
    if "table" in source:
        lines = (root / source["folder"] / source["table"]).read_text().replace(",", " ").splitlines()
        keys = [key for key, *label in map(str.split, lines) if label == name.split()]
    found = (
        path for key in keys for path in root.glob(f"{source['folder']}/{source.get('files', '{}/*').format(key)}")
    )
    return sorted(path for path in found if path.suffix.lower() in (".jpg", ".jpeg", ".png", ".bmp"))


def class_pairs(source: dict, clones: Path) -> Iterator[dict]:
    sets = [
        (group, name, answer, some(files, source.get("size", 10), name))
        for group, members in source["groups"].items()
        for name, answer in members.items()
        if (files := class_files(source, clones, name))
    ]
    couples = list(itertools.combinations(sets, 2))
    alike = some(((a, b) for a, b in couples if a[0] == b[0]), MAX_PAIRS * 2 // 3, 0)
    unlike = [(a, b) for a, b in couples if a[0] != b[0] and a[2] and b[2]]
    for a, b in alike + some(unlike, min(len(alike), MAX_PAIRS // 3), 0):
        shared = a[0] if a[0] == b[0] else source.get("shared", "")
        # Across groups, a group's own name sets its sets apart too: "cake" against a pizza.
        own = [f"{one[2]}: {one[0]}" if one[2] and a[0] != b[0] else one[2] for one in (a, b)]
        yield pair(a[3], b[3], shared, *own, f"{a[1]} | {b[1]}")


def style_pairs(clones: Path) -> Iterator[dict]:
    def files(style: str, thing: str) -> list[Path]:
        return some(sorted(clones.glob(f"Homework3-PACS/PACS/{style}/{words_of(thing)[0]}/*")), 10, 0)

    for thing, (first, second) in itertools.product(DRAWN, itertools.combinations(STYLES, 2)):
        sets = files(first, thing), files(second, thing)
        yield pair(*sets, thing, STYLES[first], STYLES[second], f"{thing}: {first} | {second}")
    for style, (first, second) in itertools.product(list(STYLES)[1:], itertools.combinations(DRAWN, 2)):
        sets = files(style, first), files(style, second)
        yield pair(*sets, STYLES[style], first, second, f"{style}: {first} | {second}")


def portrait_pairs(clones: Path) -> Iterator[dict]:
    table = pd.read_csv(clones / PORTRAITS[1], sep=r"\s+", skiprows=1, nrows=USABLE_PORTRAITS)
    pool = set(table.index[:300])  # few enough to embed, with enough of each rare look
    for (column, value), sex in itertools.product(LOOKS, (1, -1)):
        pool.update(table.index[(table[column] == value) & (table.Male == sex)][:24])
    table = table.loc[sorted(pool)]

    def files(chosen: pd.Series, seed: object) -> list[Path]:
        return some((clones / PORTRAITS[0] / name for name in table.index[chosen]), 20, seed)

    is_man = table.Male == 1
    has = {answer: table[column] == value for (column, value), answer in LOOKS.items()}
    for seed in range(6):
        yield pair(files(is_man, seed), files(~is_man, seed), FACE, MAN, WOMAN, f"man | woman, {seed}")
    for look, marked in has.items():
        sets = files(is_man & marked, look), files(~is_man & marked, look)
        yield pair(*sets, f"{look} {FACE}", MAN, WOMAN, f"{look}: man | woman")
    for sex, among in ((MAN, is_man), (WOMAN, ~is_man)):
        for look, marked in has.items():
            sets = files(among & marked, look), files(among & ~marked, look)
            yield pair(*sets, f"{sex} {FACE}", look, "", f"{sex}: {look} | others")
        for first, second in itertools.combinations(list(has)[:7], 2):
            sets = files(among & has[first] & ~has[second], first), files(among & has[second] & ~has[first], second)
            yield pair(*sets, f"{sex} {FACE}", first, second, f"{sex}: {first} | {second}")


def caption_ideas(folder: Path) -> list[Idea]:
    entries = map(json.loads, (folder / "captions.jsonl").read_text().splitlines())
    photos = {folder / entry["image"]: [text.lower() for text in entry["captions"]] for entry in entries}

    def used(terms: Sequence[str], least: int) -> frozenset[Path]:
        # "Black dog" is not the end of "white and black dog".
        pattern = re.compile("|".join(rf"{'(?<!and )' * (' ' in term)}\b{term}\b" for term in terms))
        return frozenset(path for path, texts in photos.items() if sum(map(bool, map(pattern.search, texts))) >= least)

    ideas = []
    for line in (HERE / "caption_ideas.txt").read_text().splitlines():
        if not line.startswith("#"):
            answer, near = line.removeprefix("*").split(" | ")
            phrase, _, others = answer.partition(": ")
            terms = [phrase, *others.split()]
            lacks = photos.keys() - used(terms + near.split(), 1)
            ideas.append(Idea(answer, used(terms, 3), used(terms, 2), frozenset(lacks), line.startswith("*")))
    return ideas


def caption_pairs(ideas: list[Idea], frozen: bool) -> Iterator[dict]:
    """Two ideas against each other, with a third in common or without. Any other idea that fits is accepted too."""
    known = [idea for idea in ideas if frozen or not idea.is_frozen]
    made = []
    for shared, (first, second) in itertools.product([None, *known], itertools.combinations(known, 2)):
        chosen = [idea for idea in (shared, first, second) if idea]
        if shared not in (first, second) and frozen == any(idea.is_frozen for idea in chosen):
            sets = [one.has & other.lacks for one, other in ((first, second), (second, first))]
            sets = [photos & shared.has for photos in sets] if shared else sets
            if min(map(len, sets)) >= LEAST:
                made.append((shared, first, second, sets))
    made.sort(key=lambda entry: entry[0] is None)
    with_shared = sum(entry[0] is not None for entry in made)
    for shared, first, second, sets in made[:with_shared] + some(made[with_shared:], with_shared, 0):
        name = f"{shared.answer if shared else ''}: {first.answer} | {second.answer}"
        size = random.Random(name).randint(8, MOST)
        a, b = (some(sorted(photos), size, name) for photos in sets)
        shares = {idea.answer: [len(idea.usual.intersection(side)) / len(side) for side in (a, b)] for idea in ideas}
        common = [answer for answer, both in shares.items() if min(both) >= 0.6]
        only = [[answer for answer, both in shares.items() if both[n] >= 0.6 and both[1 - n] <= 0.15] for n in (0, 1)]
        lists = [shared and [shared.answer, *common], [first.answer, *only[0]], [second.answer, *only[1]]]
        yield pair(a, b, *(": ".join(answers or []) for answers in lists), name)


def word_pairs(ideas: list[Idea], frozen: bool) -> Iterator[dict]:
    """Photos with an idea, against any photos without it."""
    for idea, seed in itertools.product(ideas, range(3)):
        if idea.is_frozen == frozen:
            a, b = some(sorted(idea.has), MOST, (idea.answer, seed)), some(sorted(idea.lacks), 60, (idea.answer, seed))
            yield pair(a, b, "", idea.answer, "", f"{idea.answer} | others, {seed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "clones", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    clones, ideas = arguments.clones.resolve(), caption_ideas(arguments.shared.resolve() / "captioned")
    files = {"tuning/styles": style_pairs(clones), "tuning/portraits": portrait_pairs(clones)}
    for part in ("tuning", "frozen"):
        files[f"{part}/captions"] = some(caption_pairs(ideas, part == "frozen"), None, 0)
        files[f"{part}/words"] = word_pairs(ideas, part == "frozen")
    for name, source in tomllib.loads((HERE / "labelled_sets.toml").read_text()).items():
        files[f"{'frozen' if source.get('frozen') else 'tuning'}/{name}"] = class_pairs(source, clones)
    for name, pairs in files.items():
        usable = [entry for entry in pairs if min(len(entry["a"]), len(entry["b"])) >= LEAST]
        path = arguments.out / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        source = {"source": SAME_SOURCE.get(path.stem, path.stem)}
        path.write_text("".join(json.dumps(source | entry) + "\n" for entry in usable))
        print(name, len(usable))


if __name__ == "__main__":
    main()
