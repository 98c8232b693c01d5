"""Build the shipped vocabulary and its table of embeddings. See docs/vocabulary.md.

python vocabulary/build.py [--wordnet /usr/share/wordnet] [--words-only]
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from discod.cli.console import progress_bars
from discod.encoders.pretrained import open_encoder
from discod.files import write_atomically
from discod.vocabulary.built_in import CORE_FILE, write_built_in
from discod.vocabulary.word_lists import read_words
from discod.vocabulary.words import OBJECT, Word

HERE = Path(__file__).parent
# WordNet's lexicographer files, each with the least Zipf frequency taken. Names of species are rare in text and
# still well known to the models. People are left out whole: that is where the slurs are.
ANIMAL, ARTIFACT, FOOD, PLANT = 5, 6, 13, 20
MIN_FREQUENCY = {ANIMAL: 2.1, ARTIFACT: 2.7, FOOD: 2.3, PLANT: 2.4}
# Branches that cannot be seen, or that the attributes cover: places, materials and styles.
PRUNED = {"drug", "microorganism", "fabric", "creation", "facility", "way", "area", "establishment", "surface"}
USAGE_NOTE, HYPERNYM = ";u", "@"  # a usage note marks slang, slurs, obscenities and trade names


@dataclass(frozen=True)
class Synset:
    file: int
    lemmas: list[str]
    links: dict[str, str]


def records(path: Path) -> Iterator[list[str]]:
    return (line.partition("|")[0].split() for line in path.read_text().splitlines() if not line.startswith(" "))


def read_synsets(wordnet: Path) -> dict[str, Synset]:
    synsets = {}
    for fields in records(wordnet / "data.noun"):
        end = 4 + 2 * int(fields[3], 16)
        pointers = fields[end + 1 :]
        links = dict(reversed(list(zip(pointers[::4], pointers[1::4], strict=True))))  # the first of each type
        synsets[fields[0]] = Synset(int(fields[1]), [lemma.replace("_", " ") for lemma in fields[4:end:2]], links)
    return synsets


def wordnet_nouns(wordnet: Path, listed: list[Word]) -> Iterator[Word]:
    """Common nouns whose first sense is a visible thing, each under the nearest listed word above it."""
    from wordfreq import zipf_frequency  # needed for this alone, so it is no dependency

    synsets = read_synsets(wordnet)
    first_sense = {f[0].replace("_", " "): f[-int(f[2])] for f in records(wordnet / "index.noun")}
    not_only_nouns = {f[0] for part in ("adj", "verb", "adv") for f in records(wordnet / f"index.{part}")}
    taken = {word.label for word in listed + read_words(HERE / "excluded.txt")}
    ours = {}
    for word in listed:
        for form in (word.label, word.label.removesuffix("s")):
            if word.kind == OBJECT and form in first_sense:
                ours.setdefault(first_sense[form], word.label)
    for offset, synset in synsets.items():
        label = synset.lemmas[0]
        if synset.file not in MIN_FREQUENCY or USAGE_NOTE in synset.links or offset in ours:
            continue
        if not (label.isalpha() and label.islower() and len(label) > 3 and first_sense[label] == offset):
            continue
        if label in not_only_nouns or {label, label + "s", label.removesuffix("s")} & taken:
            continue
        if zipf_frequency(label, "en") < MIN_FREQUENCY[synset.file]:
            continue
        above = [offset]
        while HYPERNYM in synsets[above[-1]].links:
            above.append(synsets[above[-1]].links[HYPERNYM])
        if not any(synsets[step].lemmas[0] in PRUNED for step in above):
            yield Word(label, OBJECT, tuple(ours[step] for step in above if step in ours)[:1])


def format_words(words: list[Word]) -> str:
    lines = ["# Written by vocabulary/build.py. Holds words from WordNet 3.0: see NOTICE."]
    for kind, group in itertools.groupby(words, lambda word: word.kind):
        lines.append(f"[{kind}]")
        lines += [": ".join([*word.parents[:1], word.mark + word.label]) for word in group]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument("--words-only", action="store_true")
    arguments = parser.parse_args()
    listed = read_words(HERE / "attributes.txt") + read_words(HERE / "objects.txt")
    write_atomically(CORE_FILE, format_words(listed + list(wordnet_nouns(arguments.wordnet, listed))).encode())
    if not arguments.words_only:
        phrases = [word for path in sorted(HERE.glob("phrases/*.txt")) for word in read_words(path)]
        with progress_bars() as progress:
            write_built_in(phrases, open_encoder(), progress)


if __name__ == "__main__":
    main()
