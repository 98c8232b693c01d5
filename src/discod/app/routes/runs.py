"""Looking through a comparison."""

import uuid
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import RedirectResponse, Response

import discod
from discod.app import study_pairs
from discod.app.paging import Paging
from discod.app.routes.compare import sets_form
from discod.app.routes.pictures import LARGE, SMALL, picture, unchanged
from discod.app.run_view import Focus, RunView
from discod.app.site import OurSite, Site, at, download, known, page
from discod.diffusion.prompts import photo_of
from discod.errors import DiscodError
from discod.inputs.images.photo import read_photo
from discod.progress import Progress
from discod.results.comparison import view as words
from discod.results.comparison.record import first_concepts
from discod.results.heat_map import overlay
from discod.results.tables import spreadsheet

router = APIRouter(prefix="/runs/{key}")
_DRAWN = 4


@router.get("")
def explore(site: OurSite, key: str, focus: str = "", number: int = 1, everything: bool = False) -> Response:
    if key not in site.runs and (saved := key.partition("-")[0]) in site.runs:  # tried words do not outlast a restart
        return RedirectResponse(f"/runs/{saved}")
    view = known(site.runs, key)
    chosen = _focus(view, focus)
    columns = view.columns(chosen, everything)
    if view.uploads:  # the view keeps any copy, since making one reads every file
        view.uploads = [entry and site.as_compared(*entry) for entry in view.uploads]
    return page(
        "run.html",
        key=key,
        view=view,
        result=view.comparison,
        words=words,
        focus=chosen,
        everything=everything,
        has_more=any(len(column.positions) < len(view.images[column.set].rows) for column in columns),
        columns=columns,
        paging=Paging.of(number, *(len(column.positions) for column in columns if not column.is_to_compare)),
        can_draw=site.models.diffusion is not None,
        **sets_form(site, [entry[0] if entry else None for entry in view.uploads or []]),
    )


@router.get("/images/{set_number}/{position}")
def enlarged(site: OurSite, key: str, set_number: int, position: int, focus: str = "") -> Response:
    view = known(site.runs, key)
    _file(view, set_number, position)
    name, chosen = view.images[set_number].name(position), view.choices.get(focus)
    source = f"/runs/{key}/pictures/{set_number}/{position}"
    heat = f"{source}/heat?focus={focus}" if chosen and chosen.has_heat_map else None
    caption, label = f"In {view.comparison.sets[set_number].name}", chosen.entry.label if chosen else ""
    return page("enlarged.html", name=name, caption=caption, source=f"{source}?large=1", heat=heat, label=label)


@router.get("/pictures/{set_number}/{position}")
def image(site: OurSite, key: str, set_number: int, position: int, large: bool = False) -> Response:
    return picture(_file(known(site.runs, key), set_number, position), LARGE if large else SMALL)


@router.get("/pictures/{set_number}/{position}/heat")
def heat(site: OurSite, key: str, set_number: int, position: int, focus: str) -> Response:
    view, options = known(site.runs, key), site.models.encoder
    photo, label = read_photo(_file(view, set_number, position), LARGE // 2)[0], known(view.choices, focus).entry.label
    with site.jobs.models_lock:
        found = discod.locate(photo, label, encoder=options.name, device=options.device, precision=options.precision)
    return picture(overlay(photo, found), LARGE)


@router.get("/files.csv")
def files(site: OurSite, key: str, focus: str = "") -> Response:
    view = known(site.runs, key)
    chosen, rows = _focus(view, focus), []
    for column in view.columns(chosen, everything=True):
        images, name = view.images[column.set], view.comparison.sets[column.set].name
        shows = view.showing(chosen, column.set) if chosen else None
        scores = images.values.get(chosen.entry.id) if chosen else None
        for position in column.positions:
            score = "" if scores is None else round(float(scores[position]), 4)
            file = site.tidy(images.paths[position] or images.name(position))
            rows.append({"set": name, "file": file, "score": score, "shows": "" if shows is None else shows[position]})
    return download(spreadsheet(rows, ("set", "file", "score", "shows")), "files.csv")


@router.get("/report.html")
def report(site: OurSite, key: str) -> Response:
    """Made anew: a page in a folder that came from someone else could hold anything."""
    view = known(site.runs, key)
    return download(view.comparison._report(True, view.folder), "report.html")


@router.post("/checks")
def try_word(
    site: OurSite, key: str, text: Annotated[str, Body(max_length=200)], remove: Annotated[bool, Body()] = False
) -> dict[str, str]:
    view, word, options = known(site.runs, key), text.strip(), site.models.encoder
    saved, sets = view.comparison, view.files_to_check()
    checks = [check.label for check in saved.checks if check.label != word] + [word] * (not remove)

    def work(progress: Progress) -> str:
        new_key = f"{key.partition('-')[0]}-{uuid.uuid4().hex}"
        result = discod.compare(
            sets,
            check=checks,
            related=saved.settings.get("related", "auto"),
            seed=saved.seed,
            encoder=saved.model.name,
            device=options.device,
            precision=options.precision,
            progress=progress,
        )
        result.save(site.folder / new_key, thumbnails=False)
        site.runs[new_key] = view.with_checks_of(RunView(result, site.folder / new_key))
        return f"/runs/{new_key}" + ("" if remove else f"?focus={result.checks[-1].id}#finding")

    return {"job": site.jobs.start(work, site.cache_for_uploads if view.uploads else None).id}


@router.post("/drawings")
def draw(site: OurSite, key: str, refine: Annotated[bool, Body(embed=True)]) -> dict[str, str]:
    view = known(site.runs, key)

    def work(progress: Progress) -> str:
        concepts = first_concepts(view.comparison)
        drawn = _drawn(site, view, list(concepts), refine, progress)
        view.drawn = [(concepts[name].label, file) for name, files in drawn.items() for file in files]
        return f"/runs/{key}"

    return {"job": site.jobs.start(work).id}


@router.get("/drawings/{position}")
def drawing(site: OurSite, key: str, position: int) -> Response:
    return picture(at(known(site.runs, key).drawn, position)[1], LARGE)


@router.post("/offer")
def offer(site: OurSite, key: str) -> dict[str, str]:
    view = known(site.runs, key)
    names = list(study_pairs.findings_of(view.comparison))

    def work(progress: Progress) -> str:
        drawn = _drawn(site, view, names, False, progress) if site.models.diffusion else {}
        study_pairs.offer(site.answers, view.comparison, drawn)
        return "/results"

    return {"job": site.jobs.start(work).id}


def _focus(view: RunView, wanted: str) -> Focus | None:
    return view.choices.get(wanted) or next(iter(view.choices.values()), None)


def _file(view: RunView, set_number: int, position: int) -> Path:
    images = at(view.images, set_number)
    return unchanged(at(images.paths, position), images.hashes[position])


def _drawn(site: Site, view: RunView, names: list[str], refine: bool, progress: Progress) -> dict[str, list[Path]]:
    """By placeholder."""
    if (models := site.models).diffusion is None:
        raise DiscodError("Start the app with --diffusion MODEL to draw.")
    options: dict = {"diffusion": models.diffusion, "base": models.base, "device": models.encoder.device}
    if refine:
        discod.refine(view.folder, progress=progress, **options)
    files = discod.draw(
        view.folder, *map(photo_of, names), before=not refine, count=_DRAWN, progress=progress, **options
    )
    return {name: files[place * _DRAWN : (place + 1) * _DRAWN] for place, name in enumerate(names)}
