"""Make more everyday pairs to fit the search on.

    python benchmarks/make_everyday_pairs.py ../shared OUT

OUT/pairs.jsonl has the pairs of `wild/`, other pairings of their sets, copies with camera faults, and drawn pages.
Needs Debian's tuxpaint-stamps-default. The accepted words are model-labelled.
"""

import argparse
import itertools
import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

from drawn_pages import draw_page
from make_pairs import EFFECTS, TUX_PAINT
from PIL import Image, ImageOps

CROSSED_PAIRS = 50
# Pairings of tuning sets that have something in common, and the words for it.
RELATED = {
    "ice rink skating skate skater winter": ["hockey speed_skating", "hockey figure_skating_women"],
    "water aquatic": ["swimming rowing", "water_polo sailboat_racing"],
    "bike bicycle cycling cyclist biking": ["fixing_a_bike bmx", "fixing_a_bike track_bicycle"],
    "fighting fight combat martial fighter wrestling grappling": ["judo sumo_wrestling", "boxing sumo_wrestling"],
    "racing race": ["speed_skating track_bicycle"],
}
FAULTY_SETS = ("cooking", "fixing_a_car", "boxing", "rowing", "reading", "street")
CHART, PUZZLE = "chart graph plot diagram", "puzzle grid"
PAGE_PAIRS = [
    (CHART, ("bar_chart", "bar histogram column"), ("line_chart", "line")),
    (CHART, ("pie_chart", "pie"), ("scatter_plot", "scatter scatterplot dot")),
    (PUZZLE, ("sudoku", "sudoku"), ("crossword", "crossword")),
    ("code", ("barcode", "barcode bar"), ("qr_code", "qr")),
    ("", ("receipt", "receipt bill"), ("spreadsheet", "spreadsheet table")),
]
STAMP_PAIRS = [
    ("", ("seasonal/christmas", "christmas xmas"), ("seasonal/halloween", "halloween")),
    ("", ("space/planets", "planet"), ("symbols/money/us/coins", "coin money currency")),
    ("", ("symbols/chess", "chess"), ("symbols/music", "music musical note notation")),
    ("", ("town/flags", "flag"), ("town/houses/cartoon", "house building home cottage")),
    ("", ("symbols/alphabets/asl", "hand sign gesture fingerspelling"), ("animals/insects", "insect bug")),
    ("food produce", ("food/fruit", "fruit"), ("food/vegetables", "vegetable")),
    ("plant", ("plants/trees", "tree"), ("plants/flowers", "flower blossom")),
]
SCENE_PAIR = ("", ("forest", "forest wood woodland tree"), ("sea", "sea ocean beach coast seascape water"))


def pair(a: Path | str, b: Path | str, shared: Iterable[str], only_a: Iterable[str], only_b: Iterable[str]) -> dict:
    lists = {"shared": list(shared), "only_a": list(only_a), "only_b": list(only_b)}
    source = Path(str(a).removeprefix("wild/")).parts[0]
    return {"a": str(a), "b": str(b), **lists, "rule": "everyday", "source": source}


def save(pictures: Iterable[Image.Image], out: Path, folder: str) -> str:
    (out / folder).mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures):
        picture.save(out / folder / f"{number}.jpg", quality=92)
    return folder


def names_of_sets(pairs: list[dict]) -> dict[str, list[str]]:
    """All that is true of each set, by its folder."""
    names: dict[str, list[str]] = {}
    for entry, side in itertools.product(pairs, "ab"):
        names.setdefault(entry[side], []).extend([*entry[f"only_{side}"], *entry["shared"]])
    return names


def without(words: list[str], *others: list[str]) -> list[str]:
    return [word for word in words if not any(word in other for other in others)]


def crossed(pairs: list[dict], generator: random.Random) -> Iterator[dict]:
    names = names_of_sets(pairs)
    folders = {Path(folder).name: folder for folder in names}
    for words, pairings in RELATED.items():
        for a, b in (map(folders.__getitem__, pairing.split()) for pairing in pairings):
            shared = words.split()
            yield pair(a, b, shared, without(names[a], names[b], shared), without(names[b], names[a], shared))
    alike = [(a, b) for a, b in itertools.combinations(names, 2) if Path(a).parent == Path(b).parent]
    for a, b in generator.sample([(a, b) for a, b in alike if set(names[a]).isdisjoint(names[b])], CROSSED_PAIRS):
        yield pair(a, b, [], names[a], names[b])


def faulty(pairs: list[dict], out: Path) -> Iterator[dict]:
    """Each set's photos in two halves with a fault each. Neighbouring sets have one fault in common."""
    names = {Path(folder).name: (folder, words) for folder, words in names_of_sets(pairs).items()}
    faults, halves = ["blur", "dark", "grey", "noise", "pixel", "mark", "blur"], []
    for position, name in enumerate(FAULTY_SETS):
        folder, words = names[name]
        for half, fault in enumerate(faults[position : position + 2]):
            apply, fault_words = EFFECTS[fault]
            files = sorted((out / folder).iterdir())[half::2][:8]
            saved = save((apply(Image.open(file).convert("RGB")) for file in files), out, f"faults/{name}_{fault}")
            halves.append((saved, words, fault_words.split()))
    for (a, *of_a), (b, *of_b) in itertools.pairwise(halves):
        same = int(of_a[1] == of_b[1])
        yield pair(a, b, of_a[same], of_a[1 - same], of_b[1 - same])


def on_paper(stamp: Path) -> Image.Image:
    page, cutout = (
        Image.new("RGB", (256, 256), "white"),
        ImageOps.contain(Image.open(stamp).convert("RGBA"), (220, 220)),
    )
    page.paste(cutout, ((256 - cutout.width) // 2, (256 - cutout.height) // 2), cutout)
    return page


def other_kinds(shared: Path, out: Path, generator: random.Random) -> Iterator[dict]:
    def pages(kind: str) -> str:
        return save((draw_page(kind, generator) for _ in range(8)), out, f"pages/{kind}")

    def stamps(folder: str) -> str:
        files = sorted((TUX_PAINT / "stamps" / folder).glob("*.png"))
        return save(map(on_paper, generator.sample(files, min(8, len(files)))), out, f"stamps/{folder}")

    def scenes(name: str) -> str:
        return save(map(Image.open, sorted((shared / "scenes" / name).iterdir())[:10]), out, f"scenes/{name}")

    for make, listed in ((pages, PAGE_PAIRS), (stamps, STAMP_PAIRS), (scenes, [SCENE_PAIR])):
        for words, (a, only_a), (b, only_b) in listed:
            yield pair(make(a), make(b), words.split(), only_a.split(), only_b.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    out, wild = arguments.out, []
    out.mkdir(parents=True)
    for line in (arguments.shared / "wild/pairs.jsonl").read_text().splitlines():
        a, b, *lists = map(json.loads(line).get, ("a", "b", "shared", "only_a", "only_b"))
        # These are true of some sports' photos, but no name for the sport.
        lists = [without(words, ["woman", "women", "female", "girl", "man", "men", "male"]) for words in lists]
        wild.append(pair(f"wild/{a}", f"wild/{b}", *lists))
    (out / "wild").symlink_to((arguments.shared / "wild").resolve())
    mixed = [entry for position, entry in enumerate(wild) if position % 3 != 2]
    pairs = [*wild, *crossed(mixed, random.Random(0)), *faulty(mixed, out)]
    pairs += other_kinds(arguments.shared, out, random.Random(0))
    (out / "pairs.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in pairs))


if __name__ == "__main__":
    main()
