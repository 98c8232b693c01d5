"""The first tab: compare two sets and look into the result."""

from dataclasses import replace
from typing import Any

import gradio as gr

from discod.app.events import ONE_AT_A_TIME, Site, refusal, reporting
from discod.app.session import Session
from discod.diffusion.prompts import first_concepts
from discod.report.comparison import comparison_summary
from discod.store.runs import REPORT


def gallery(label: str, **options: Any) -> gr.Gallery:
    return gr.Gallery(label=label, columns=4, object_fit="contain", interactive=False, buttons=[], **options)


def build_compare_tab(site: Site) -> None:
    state = gr.State()
    with gr.Row():
        uploads = [
            gr.File(label=f"Set {name}", file_count="multiple", height=190, elem_id=f"set-{name}") for name in "AB"
        ]
    example = gr.Radio(list(site.examples), label="Or choose an example")
    start = gr.Button("Compare", variant="primary")
    summary = gr.HTML(elem_id="summary", min_height=70)
    with gr.Column(visible=False) as results:
        concept = gr.Radio(label="Click a concept", elem_id="concepts")
        images, heat = gallery("Where it shows most", elem_id="images"), gallery("Where in them", elem_id="heat")
        with gr.Row(equal_height=True):
            word = gr.Textbox(
                label="Try your own word", placeholder="blurry", submit_btn="Try", max_length=200, min_width=280
            )
            finding = gr.Textbox(label="What the sets say", interactive=False, lines=2, max_lines=4, min_width=280)
        with gr.Column(visible=site.models.diffusion is not None):
            with gr.Row(equal_height=True):
                refine = gr.Checkbox(label="Refine them first (slow without a GPU)")
                draw = gr.Button("Draw the concepts")
            drawn = gallery("Drawn from each concept", elem_id="drawn")
        with gr.Row():
            report = gr.DownloadButton("Download the report")
            offer = gr.Button("Offer these sets in the study")

    def compare(first: list[str] | None, second: list[str] | None, bar: gr.Progress = gr.Progress()) -> dict:
        with reporting(bar) as progress:
            session = Session.start(site.models, [first or [], second or []], site.folder, progress)
        page = comparison_summary(session.comparison)
        shown = {state: session, summary: page, results: gr.update(visible=True), finding: "", drawn: []}
        return shown | offered(session, next(iter(session.concepts), None))

    def offered(session: Session, chosen: str | None) -> dict:
        choices = [(title, key) for key, (title, *_) in session.concepts.items()]
        return {concept: gr.update(choices=choices, value=chosen), report: str(session.run / REPORT)}

    def show(session: Session | None, key: str | None, bar: gr.Progress = gr.Progress()) -> tuple[list, list]:
        with reporting(bar):
            pictures = session.pictures(key) if session and key else []
        return [(picture, caption) for picture, _, caption in pictures], [heat_map for _, heat_map, _ in pictures]

    def try_word(session: Session | None, text: str, bar: gr.Progress = gr.Progress()) -> dict:
        session = _required(session)
        with reporting(bar) as progress:
            sentence = session.try_word(text, progress)
        return {finding: sentence} | offered(session, session.comparison.checks[-1].id)

    def draw_concepts(session: Session | None, refined: bool, bar: gr.Progress = gr.Progress()) -> tuple[list, str]:
        session = _required(session)
        with reporting(bar) as progress:
            session.draw(refined, progress)
        labels = {name: found.label for name, found in first_concepts(session.comparison).items()}
        return [(str(file), labels[name]) for name, files in session.drawn.items() for file in files], str(
            session.run / REPORT
        )

    def offer_in_study(session: Session | None) -> None:
        title = f"Pair {1 + len(site.studied)}"
        site.studied[title] = replace(_required(session))
        gr.Info(f"The Study tab now offers these sets as {title}, to everyone who opens this app.")

    outputs = [state, summary, results, finding, drawn, concept, report]
    chosen = example.input(site.examples.__getitem__, example, uploads, api_visibility="private")
    for trigger in (start.click, chosen.success):
        compared = trigger(compare, uploads, outputs, show_progress_on=summary, **ONE_AT_A_TIME)
        compared.success(show, [state, concept], [images, heat], **ONE_AT_A_TIME)
    concept.input(show, [state, concept], [images, heat], trigger_mode="always_last", **ONE_AT_A_TIME)
    tried = word.submit(try_word, [state, word], [finding, concept, report], **ONE_AT_A_TIME)
    tried.success(show, [state, concept], [images, heat], **ONE_AT_A_TIME)
    draw.click(draw_concepts, [state, refine], [drawn, report], **ONE_AT_A_TIME)
    offer.click(offer_in_study, state, **ONE_AT_A_TIME)


def _required(session: Session | None) -> Session:
    if session is None:
        raise refusal("Compare two sets first.")
    return session
