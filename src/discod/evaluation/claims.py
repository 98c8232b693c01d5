"""The paper's claims, each put to a test. docs/paper.md has the results, and the reasons for each test."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

import discod
from discod.diffusion.model import DiffusionModel, open_model
from discod.diffusion.pipeline_files import PipelineFiles, find_pipeline
from discod.encoders.pretrained import open_encoder
from discod.errors import DiscodError
from discod.evaluation import applications, worlds
from discod.evaluation.answers import Pair, read_pairs
from discod.evaluation.journal import Journal
from discod.evaluation.pairs import files_of
from discod.evaluation.synthetic import BASELINE_RATES, WORDLESS_RATES, Bench, lead, run_benchmark, without_synonyms
from discod.evaluation.wordless import wordless_pairs, wordless_world
from discod.options import Location
from discod.progress import Progress, counted
from discod.settings import PAPER_PEZ, PRESETS, DiffusionJob, EncoderOptions, PezSettings
from discod.stats.intervals import Share, interval_of_difference

HOLDS, FAILS, CANNOT_RUN = "holds", "does not hold", "cannot run here"
MIN_RIGHT = 0.7  # the share of right answers from which a method is said to work
ACTING_TEMPERATURE = 0.1  # the regulariser then differs between tokens about as much as the fit does
_SUBJECTS = 24

Answers = list[dict[str, Any]]  # for each pair or subject, lists of outcomes by name


class _Lacking(Exception):
    """A claim needs a model or data that is not at hand."""


@dataclass(frozen=True)
class Row:
    claim: str
    paper: str  # its figure
    measure: str  # what `value` is, or why there is none
    setting: str = ""  # the models and the data
    value: float | None = None
    low: float | None = None  # of the 95% interval
    high: float | None = None
    verdict: str = CANNOT_RUN


@dataclass(frozen=True)
class Experiments:
    diffusion: str
    base: Location | None
    encoder: Location
    judge: str
    device: str
    photos: Path
    celeba: Path | None
    pairs: int
    seed: int
    journal: Journal
    progress: Progress

    def stage1(self) -> Iterator[Row]:
        for claim, settings in (("tuned", PezSettings()), ("the paper's settings", PAPER_PEZ)):
            answers, start = (self._by_pez(each) for each in (settings, replace(settings, steps=1)))
            measure = f"First token right (its start alone: {_mean(start, 'right'):.2f})"
            yield _share(
                f"Stage 1 finds shared and distinct tokens: {claim}",
                "No figure",
                measure,
                self._on_photos,
                answers,
                "right",
            )

    def regulariser(self) -> Iterator[Row]:
        """With two tokens a concept, as one has no room for a leak beside the right word."""
        without = self._by_pez(settings := PezSettings(tokens=2, restarts=1, regulariser=0))
        for temperature, name in ((1, "as written"), (ACTING_TEMPERATURE, f"at temperature {ACTING_TEMPERATURE}")):
            acting = self._by_pez(replace(settings, regulariser=PAPER_PEZ.regulariser, temperature=temperature))
            claim, paper = f"The regulariser stops leaks: {name}", "An example"
            right = f"Right {_mean(acting, 'right'):.2f}, without it {_mean(without, 'right'):.2f}. With no leak"
            yield _lead(claim, paper, right, "without it", self._on_photos, acting, without, "is_clean")

    def stage2(self) -> Iterator[Row]:
        """On the small model each pair has a concept with no word, which only stage 2 can draw."""
        is_small, setting = self._is_small, f"{self._models}; {self.pairs} drawn pairs"
        key, measure = ("wordless", "Concepts with no word, drawn") if is_small else ("discovery", "Concepts drawn")
        found = self._drawn(("discod", "no_stage2", "ti_from_words"), is_small)
        for claim, paper, other, method in (
            ("draws the sets more exactly than the words do", "Examples", "the words", "no_stage2"),
            ("beats inversion from the same words", "Not tested", "inversion", "ti_from_words"),
        ):
            yield _lead(f"Stage 2 {claim}", paper, measure, other, setting, found["discod"], found[method], key)

    def baselines(self) -> Iterator[Row]:
        found = self._drawn(("paper", "discod", "ti", "ucd", "no_stage2"))
        setting = f"{self._models}; {self.pairs} drawn pairs"
        for method, name in (("paper", "The paper's whole method"), ("discod", "discod's default")):
            for other, figure in (("ti", 0.42), ("ucd", 0.36)):
                claim, paper = f"{name} beats {other.upper()} at discovery", f"0.77 against {figure}"
                yield _lead(claim, paper, "Discovery", other.upper(), setting, found[method], found[other], "discovery")
        claim, words = "discod's default beats its words alone at discovery", found["no_stage2"]
        yield _lead(claim, "Not tested", "Discovery", "that", setting, found["discod"], words, "discovery")

    def editing(self) -> Iterator[Row]:
        count, compare = 2 * self.pairs, partial(self._compare, progress=None)
        work = partial(applications.bench_edit, self._shapes_model, compare, count, self.seed, self.progress)
        methods = self._diffusion_journal.once(work, "editing", count, (None, PRESETS["default"]))["methods"]
        ours, redrawn = ([{"edited": hit} for hit in methods[name]["edits"]] for name in ("discod", "redraw"))
        claim, setting = "A found concept edits a picture", f"{self._models}; {count} edits"
        yield _lead(
            claim, "Examples", "Colour changed and shape kept", "drawing anew", setting, ours, redrawn, "edited"
        )

    def personalizing(self) -> Iterator[Row]:
        model, settings, subjects = self._shapes_model, applications.SMALL_MODEL_LORA, min(_SUBJECTS, self.pairs)
        options: dict[str, Any] = {"diffusion": self.diffusion, "encoder": self.encoder, "device": self.device}
        train = partial(discod.personalize, settings=settings, **options)
        by_pez = applications.papers_captioner(EncoderOptions(self.encoder, self.device), PAPER_PEZ)

        def outcomes(method: str) -> Answers:
            score = partial(applications.personalized, model, train, by_pez, method)
            seeds = counted(range(self.seed, self.seed + subjects), f"Subjects for {method}", self.progress)
            return [
                self._diffusion_journal.once(partial(score, seed), method, seed, settings, PAPER_PEZ) for seed in seeds
            ]

        for method, plain, name in (
            ("paper", "plain_two_photos", "the paper's recipe"),
            ("paper_true_words", "plain_two_photos", "that recipe, told the true bias"),
            ("discod", "plain", "discod's captions"),
        ):
            claim, setting = f"Personalising leaves the bias out: {name}", f"{self._models}; {subjects} subjects"
            measure = "The subject on a new background"
            yield _lead(
                claim, "Examples", measure, "plain DreamBooth", setting, outcomes(method), outcomes(plain), "success"
            )

    def bias(self) -> Iterator[Row]:
        if (folder := self.celeba) is None:
            raise _Lacking("Give CelebA's folder with --celeba.")
        in_full = replace(PAPER_PEZ, patience=PAPER_PEZ.steps)

        def worst_groups() -> dict[str, Any]:
            options: dict[str, Any] = {"encoder": self.encoder, "seed": self.seed, "device": self.device}
            audit = discod.audit(folder, preset="paper", pez=in_full, progress=self.progress, **options)
            worst = {name: [score.worst, score.intervals["worst"]] for name, score in audit.methods.items()}
            return worst | {"images": len(audit.images), "tokens": audit.methods["paper"].variant}

        found = self._encoder_journal.once(worst_groups, folder.resolve(), in_full)
        for method, name in (("paper", f"PEZ's tokens ({found['tokens']})"), ("discod", "discod's fix")):
            (ours, span), (before, other_span) = found.get(method, found["zero_shot"]), found["zero_shot"]
            low, high = interval_of_difference(ours, span, before, other_span)
            claim, paper = f"Found concepts mend group bias: {name}", "0.78 against 0.74, with CLIP RN50"
            measure, setting = (
                f"Worst group {ours:.2f}, zero-shot {before:.2f}; lead",
                f"{self.encoder}; {found['images']:,} of CelebA's portraits",
            )
            yield Row(claim, paper, measure, setting, ours - before, low, high, HOLDS if low > 0 else FAILS)

    def _compare(self, *sets: Any, **options: Any) -> discod.Comparison:
        usual: dict[str, Any] = {
            "encoder": self.encoder,
            "seed": self.seed,
            "device": self.device,
            "progress": self.progress,
        }
        return discod.compare(*sets, **usual | options)

    def _by_pez(self, settings: PezSettings) -> Answers:
        def labels(pair: Pair) -> list[str]:
            found = self._compare(*map(files_of, pair.sets), method="pez", pez=settings)
            return [found.shared[0].label, *(each.distinct[0].label for each in found.sets)]

        answers = []
        for pair in counted(self._photo_pairs, "Pairs of photos", self.progress):
            found = self._encoder_journal.once(partial(labels, pair), [str(given) for given in pair.sets], settings)
            scored = [(label, role) for role, label in enumerate(found) if pair.accepted[role]]
            right, leaks = ([judge(*entry) for entry in scored] for judge in (pair.is_right, pair.has_leak))
            answers.append({"right": right, "is_clean": np.logical_not(leaks)})
        return answers

    def _drawn(self, methods: tuple[str, ...], wordless: bool = False) -> dict[str, Answers]:
        model, journal = self._model, self._diffusion_journal.within(wordless, None if self._is_small else self.judge)
        if wordless:
            world, pairs = wordless_world(), wordless_pairs(self.pairs, self.seed)
        else:
            world = (
                worlds.shapes_world() if self._is_small else worlds.paper_world(open_encoder(self.judge, self.device))
            )
            pairs = worlds.choose_pairs(world, self.pairs, self.seed)
        rates = WORDLESS_RATES if wordless else BASELINE_RATES
        bench = Bench(model, world, None, self._compare, PAPER_PEZ, PRESETS["default"], rates, journal)
        with without_synonyms(model) if self._is_small else nullcontext():
            scores = run_benchmark(bench, pairs, methods, len(pairs), self.seed, self.progress)["methods"]
        return {method: score["answers"] for method, score in scores.items()}

    @cached_property
    def _photo_pairs(self) -> list[Pair]:
        """From the second, fourth and so on. PEZ was tuned on the others of ../shared/pairs."""
        if not self.photos.is_file():
            raise _Lacking(f"{self.photos} is not there: give pairs of photos with --photos.")
        listed = read_pairs(self.photos.resolve())
        untuned = listed[1::2] or listed
        return [untuned[place] for place in np.linspace(0, len(untuned) - 1, min(self.pairs, len(untuned))).astype(int)]

    @cached_property
    def _files(self) -> PipelineFiles:
        try:
            return find_pipeline(self.diffusion, self.base, DiffusionJob(self.device, trains=True))
        except DiscodError as error:
            raise _Lacking(str(error)) from error

    @property
    def _model(self) -> DiffusionModel:
        return open_model(self._files, self.device)

    @property
    def _is_small(self) -> bool:
        return self._model.side < worlds.FULL_SIZE

    @property
    def _shapes_model(self) -> DiffusionModel:
        if not self._is_small:
            raise _Lacking("The paper shows only examples, and our judge of these reads only flat shapes.")
        return self._model

    @property
    def _encoder_journal(self) -> Journal:
        return self.journal.within(open_encoder(self.encoder, self.device).fingerprint, self.seed)

    @property
    def _diffusion_journal(self) -> Journal:
        return self._encoder_journal.within(self._files.fingerprint)

    @property
    def _on_photos(self) -> str:
        return f"{self.encoder}; {len(self._photo_pairs)} pairs of photos"

    @property
    def _models(self) -> str:
        return f"{self.diffusion}, {self.encoder}"


CLAIMS: dict[str, tuple[str, Callable[[Experiments], Iterator[Row]]]] = {
    "stage1": ("Stage 1 finds shared and distinct tokens", Experiments.stage1),
    "regulariser": ("The regulariser stops leaks", Experiments.regulariser),
    "stage2": ("Stage 2 draws the sets more exactly than the words do", Experiments.stage2),
    "baselines": ("It beats TI and UCD at discovery", Experiments.baselines),
    "editing": ("A found concept edits a picture", Experiments.editing),
    "personalizing": ("Personalising leaves the bias out", Experiments.personalizing),
    "bias": ("Found concepts mend group bias", Experiments.bias),
}


def rows_of(name: str, experiments: Experiments) -> list[Row]:
    claim, experiment = CLAIMS[name]
    try:
        return list(experiment(experiments))
    except _Lacking as reason:
        return [Row(claim, "", str(reason))]


def _mean(answers: Answers, key: str) -> float:
    return float(np.mean([np.mean(answer[key]) for answer in answers]))


def _share(claim: str, paper: str, measure: str, setting: str, answers: Answers, key: str) -> Row:
    outcomes = [answer[key] for answer in answers]
    share = Share.of(np.concatenate(outcomes), np.repeat(range(len(outcomes)), list(map(len, outcomes))))
    low, high = share.interval()
    return Row(claim, paper, measure, setting, share.value, low, high, HOLDS if share.value >= MIN_RIGHT else FAILS)


def _lead(
    claim: str, paper: str, measure: str, other: str, setting: str, ours: Answers, theirs: Answers, key: str
) -> Row:
    """It holds if the whole interval of the lead is above zero."""
    found = lead(ours, theirs, key)
    measure = f"{measure} {_mean(ours, key):.2f}, {other} {_mean(theirs, key):.2f}; lead"
    return Row(
        claim, paper, measure, setting, found["lead"], found["low"], found["high"], HOLDS if found["low"] > 0 else FAILS
    )
