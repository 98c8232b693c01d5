"""The evidence for a concept or a check, as counts of photos; and which of two things that are the same is shown."""

from discod.changes.groups import MOST_PARTIAL
from discod.records.comparison import Change, Check, Comparison, Concept
from discod.stats.permutation import LEVEL

UNSURE = "its photos cannot be counted surely"


def counts_of(idea: Concept | Check, comparison: Comparison) -> list[int]:
    return [round(share * found.image_count) for share, found in zip(idea.coverage, comparison.sets, strict=True)]


def evidence_sentence(idea: Concept | Check, home: int | None, comparison: Comparison) -> str:
    """`home` is the position of the set that a distinct concept is said of."""
    sets = comparison.sets
    if home is None:
        if not idea.is_counted:
            return f"near all the sets, but {UNSURE}"
        counts = counts_of(idea, comparison)
        if len(sets) > 2:
            return f"in {sum(counts):,} of all {sum(found.image_count for found in sets):,} photos"
        first, second = (f"{count:,} of {found.image_count:,}" for count, found in zip(counts, sets, strict=True))
        return f"in {first} photos of {sets[0].name} and {second} of {sets[1].name}"
    others = [found for position, found in enumerate(sets) if position != home]
    elsewhere = others[0].name if len(others) == 1 else "the others"
    if not idea.is_counted:
        return f"stronger in {sets[home].name} than in {elsewhere}, but {UNSURE}"
    counts = counts_of(idea, comparison)
    here, rest = counts[home], sum(counts) - counts[home]
    there = f"{rest:,} of {sum(found.image_count for found in others):,}" if rest else "none"
    doubt = ", perhaps by chance" if isinstance(idea, Concept) and idea.part and idea.part.p_value > LEVEL else ""
    return f"in {here:,} of {sets[home].image_count:,} photos of {sets[home].name} and {there} of {elsewhere}{doubt}"


def evidence_cells(idea: Concept, home: int | None, comparison: Comparison) -> tuple[str, str]:
    """The same in few words: the photos that show it, in its own set and in the others."""
    if not idea.is_counted:
        return "not counted", ""
    counts, sizes = counts_of(idea, comparison), [found.image_count for found in comparison.sets]
    if home is None:
        return f"{sum(counts):,} of {sum(sizes):,}", ""
    doubt = ", perhaps by chance" if idea.part and idea.part.p_value > LEVEL else ""
    return (
        f"{counts[home]:,} of {sizes[home]:,}",
        f"{sum(counts) - counts[home]:,} of {sum(sizes) - sizes[home]:,}{doubt}",
    )


def changes_to_show(comparison: Comparison) -> list[Change]:
    """Not those that a set's first concept says already. A change of part of a set has the count that it may lack."""
    firsts = {concept.id: concept for found in comparison.sets for concept in found.distinct[:1]}

    def is_said(change: Change) -> bool:
        if change.confidence is not None and change.share > MOST_PARTIAL and change.concept:
            return True  # only a name for the whole set
        return change.concept in firsts and firsts[change.concept].is_counted

    return [change for change in comparison.changes if not is_said(change)]


def concepts_to_show(position: int, comparison: Comparison) -> list[Concept]:
    """A set's distinct concepts, less the runners-up that are shown as changes."""
    changes, ranked = changes_to_show(comparison), comparison.sets[position].distinct
    said = {name for change in changes for name in (change.concept, change.label)}
    return ranked[:1] + [concept for concept in ranked[1:] if said.isdisjoint((concept.id, concept.label))]
