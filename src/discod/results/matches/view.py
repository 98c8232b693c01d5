"""A search in words and cards."""

from dataclasses import replace

from discod.results.cards import Card, Gallery, Shot
from discod.results.matches.record import SHOWN, Match, MatchesRecord
from discod.results.text import capitalised, counted

_NEXT = 12  # images that fall short, shown so that the user can judge the cut


def wanted(matches: MatchesRecord) -> str:
    """Return what was looked for."""
    examples = counted(len(matches.like) + len(matches.unlike), "example")
    if matches.text is None:
        return f"what is like your {examples}"
    return f"“{matches.text}”" + (f", as corrected by your {examples}," if matches.like or matches.unlike else "")


def sentence(matches: MatchesRecord) -> str:
    count, total = len(matches.files), counted(len(matches.images), "image")
    if matches.like or matches.unlike:
        return f"The {total} are ranked by {wanted(matches).removesuffix(',')}. Examples give no sure count."
    if not matches.is_counted:
        return (
            f"Cannot tell how many of the {total} show {wanted(matches)}: some are in doubt. The likeliest come first."
        )
    if not count:
        return f"{capitalised(wanted(matches))} was not seen in the {total}."
    return f"{capitalised(wanted(matches))} is in {count:,} of {total}."


def card(matches: MatchesRecord) -> Card:
    def shots(match: Match) -> list[Shot]:
        photo = replace(matches._shot(match.path), caption=f"{match.score:.0%}")
        return [photo, replace(photo, name="", caption="Where", heat=tuple(match.heat))] if match.heat else [photo]

    count = len(matches.files)
    caption = f"The best {SHOWN}" if count > SHOWN else "Best first"
    galleries = [
        Gallery(caption, list(map(shots, matches.images[: min(count, SHOWN)]))),
        Gallery("The nearest of the others", list(map(shots, matches.images[count : count + _NEXT]))),
    ]
    return Card(id="matches", sentence=sentence(matches), galleries=galleries)
