"""The second tab: a person answers blind, then rates each concept."""

from dataclasses import dataclass, field
from typing import Any

import gradio as gr

from discod.app.compare_tab import gallery
from discod.app.events import ONE_AT_A_TIME, Site, refusal, reporting
from discod.app.session import SHOWN_SIDE, Session
from discod.app.study import Answer, save_response, tally
from discod.diffusion.prompts import first_concepts
from discod.inputs.photo import read_photo
from discod.report.page import render

_QUESTIONS = {"shared": "What do the sets share?", "a": "What sets A apart?", "b": "What sets B apart?"}
_SHOWN = 8  # of each set


@dataclass
class _Turn:
    session: Session
    written: list[str] = field(default_factory=list)
    is_saved: bool = False


def build_study_tab(site: Site, tab: gr.Tab) -> None:
    # Numbered, as their titles would give the answer away.
    examples = {f"Example {number}": sets for number, sets in enumerate(site.examples.values(), 1)}
    state = gr.State()
    gr.Markdown("Say what you see in two sets, then rate what discod found. Your answers are saved, without a name.")
    pair = gr.Radio(list(examples), value="Example 1", label="Sets")
    begin = gr.Button("Start", variant="primary")
    thanks = gr.HTML(elem_id="tally", min_height=40)
    with gr.Column(visible=False) as blind:
        with gr.Row():
            sets = [gallery(f"Set {name}") for name in "AB"]
        written = [gr.Textbox(label=question, max_length=500) for question in _QUESTIONS.values()]
        reveal = gr.Button("Show the concepts", variant="primary")
    with gr.Column(visible=False) as rating_panel:
        words, pictures, choices = [], [], []
        for name, question in _QUESTIONS.items():
            with gr.Column(variant="panel", elem_id=f"rate-{name}"):
                words.append(gr.Textbox(label=question, interactive=False, max_lines=4))
                pictures.append(gallery("What discod found"))
                choices.append(gr.Radio(["Yes", "No"], label="Does it match what you wrote?"))
                choices.append(gr.Radio([1, 2, 3, 4, 5], label="How well does it answer? 1: not at all, 5: fully"))
        save = gr.Button("Save my answers", variant="primary")

    def start(title: str, bar: gr.Progress = gr.Progress()) -> dict:
        with reporting(bar) as progress:
            session = site.studied.get(title) or Session.start(site.models, examples[title], site.folder, progress)
            first_concepts(session.comparison)
            if site.models.diffusion and not session.drawn:
                session.draw(False, progress)
            shown = [
                [read_photo(str(image.path), SHOWN_SIDE)[0] for image in found.images[:_SHOWN]]
                for found in session.comparison.sets
            ]
        return {
            state: _Turn(session),
            thanks: "",
            blind: gr.update(visible=True),
            rating_panel: gr.update(visible=False),
            reveal: gr.update(visible=True),
            **dict(zip(sets, shown, strict=True)),
            **{box: gr.update(value="", interactive=True) for box in written},
            **dict.fromkeys(choices),
        }

    def show_concepts(turn: _Turn | None, *texts: str) -> dict:
        if turn is None or not all(text.strip() for text in texts):
            raise refusal("Answer all three questions first.")
        turn.written = turn.written or [text.strip() for text in texts]
        updates: dict = {rating_panel: gr.update(visible=True), reveal: gr.update(visible=False)}
        for place, (name, concept) in enumerate(first_concepts(turn.session.comparison).items()):
            drawn = [str(file) for file in turn.session.drawn.get(name, [])]
            found = "" if drawn else f"\ndiscod found: {concept.label}"
            updates[words[place]] = f"You wrote: {turn.written[place]}{found}"
            updates[pictures[place]] = gr.update(value=drawn, visible=bool(drawn))
            updates[written[place]] = gr.update(interactive=False)
        return updates

    def finish(turn: _Turn | None, *given: Any) -> dict:
        if turn is None or turn.is_saved or not turn.written:
            raise refusal("Press Start to take part.")
        if None in given:
            raise refusal("Answer both questions for all three concepts first.")
        comparison = turn.session.comparison
        rows = zip(first_concepts(comparison).items(), turn.written, given[::2], given[1::2], strict=True)
        answers = [
            Answer(name, concept.label, text, match == "Yes", rating) for (name, concept), text, match, rating in rows
        ]
        with reporting(gr.Progress()):
            folder = save_response(site.answers, comparison, bool(turn.session.drawn), answers)
        turn.is_saved = True
        page = render("tally.html", tallies=tally(folder), questions=_QUESTIONS).decode()
        return {thanks: page, blind: gr.update(visible=False), rating_panel: gr.update(visible=False)}

    everything = [state, thanks, blind, rating_panel, reveal, *sets, *written, *words, *pictures, *choices]
    tab.select(lambda: gr.update(choices=[*examples, *site.studied]), None, pair, api_visibility="private")
    begin.click(start, pair, everything, show_progress_on=thanks, **ONE_AT_A_TIME)
    reveal.click(show_concepts, [state, *written], everything, show_progress="hidden", **ONE_AT_A_TIME)
    save.click(finish, [state, *choices], everything, show_progress="hidden", **ONE_AT_A_TIME)
