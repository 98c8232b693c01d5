"""A concept's evidence, as counts of photos."""

from discod.records.comparison import Comparison, Concept
from discod.stats.permutation import LEVEL

_LEAST_LEAD = 0.1  # in coverage, over every other set


def counts_tell(concept: Concept, home: int | None) -> bool:
    """Whether its coverage bears it out. A word can score higher in a set and still lead in none of its photos."""
    if home is None:
        return any(concept.coverage)
    here, elsewhere = concept.coverage[home], max(concept.coverage[:home] + concept.coverage[home + 1 :])
    return here - elsewhere >= _LEAST_LEAD or here > 2 * elsewhere


def evidence_sentence(concept: Concept, home: int | None, comparison: Comparison) -> str:
    """`home` is the position of the set that a distinct concept is said of."""
    sets = comparison.sets
    counts = [round(share * found.image_count) for share, found in zip(concept.coverage, sets, strict=True)]
    if home is None:
        if not counts_tell(concept, home):
            return "near the sets, but the leading word in none of their photos"
        if len(sets) > 2:
            return f"in {sum(counts):,} of all {sum(found.image_count for found in sets):,} photos"
        first, second = (f"{count:,} of {found.image_count:,}" for count, found in zip(counts, sets, strict=True))
        return f"in {first} photos of {sets[0].name} and {second} of {sets[1].name}"
    others = [found for position, found in enumerate(sets) if position != home]
    elsewhere = others[0].name if len(others) == 1 else "the others"
    if not (concept.part or counts_tell(concept, home)):
        pairs = "" if concept.separation is None else f" in {round(100 * concept.separation)} of 100 pairs of photos"
        return f"stronger in {sets[home].name} than in {elsewhere}{pairs}"
    here, rest = len(concept.part.rows) if concept.part else counts[home], sum(counts) - counts[home]
    there = f"{rest:,} of {sum(found.image_count for found in others):,}" if rest else "none"
    doubt = ", perhaps by chance" if concept.part and concept.part.p_value > LEVEL else ""
    return f"in {here:,} of {sets[home].image_count:,} photos of {sets[home].name} and {there} of {elsewhere}{doubt}"
