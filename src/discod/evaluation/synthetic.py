"""The paper's benchmark: find the concepts of drawn pairs of sets, and judge what those concepts draw."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy import stats

from discod.diffusion.denoising_loss import noisy_batches, predict_jointly, predict_separately, real_terms
from discod.diffusion.model import BACKWARD_COST, DiffusionModel
from discod.diffusion.prompts import SHARED, fill, photo_of
from discod.diffusion.residuals import JointTrainer
from discod.diffusion.sampling import sample
from discod.diffusion.stage2 import run_stage2
from discod.diffusion.text import Vectors
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.evaluation import wordless
from discod.evaluation.journal import Journal
from discod.evaluation.scenes import OUTLINES
from discod.evaluation.worlds import DrawnPair, World, is_composed, is_discovered
from discod.progress import Progress
from discod.results.comparison.record import ranked_concepts
from discod.results.comparison.result import Comparison
from discod.settings import PRESETS, PezSettings, RefineSettings

SET_SIZE = 10
CONCEPT_PICTURES, COMPOSITION_PICTURES = 12, 8  # a single concept needs more, to show that its pictures vary
SETS = ("a", "b")
# Each method's best rate on pairs of another seed: `measure_diffusion.py rates`.
BASELINE_RATES = {"ti": 1e-3, "ucd": 1e-3, "ti_from_words": 2e-4}
PEZ_METHODS = ("paper", "no_regulariser")
METHODS = ("discod", "no_stage2", "no_anchors", *PEZ_METHODS, *BASELINE_RATES)
WORDLESS_RATES = BASELINE_RATES | {"ti_from_words": 2e-3}
_MAX_ROUNDS, _MIN_PROGRESS, _UNSEEN = 30, 0.005, 48  # a round is half as long as stage 2


@dataclass(frozen=True)
class Bench:
    model: DiffusionModel
    world: World
    judge: Encoder | None  # for CLIPScore; not the model that discovers
    compare: Callable[..., Comparison]
    pez: PezSettings
    settings: RefineSettings
    rates: dict[str, float] = field(default_factory=lambda: BASELINE_RATES)
    journal: Journal = field(default_factory=Journal)

    def draw(self, prompts: list[list[Any]], count: int, *seed: int) -> list[Image.Image]:
        seeds = np.random.default_rng(seed).integers(2**31, size=count).tolist()
        return self.model.to_pictures(sample(self.model, prompts, seeds))


@dataclass
class PairRun:
    """One pair. Every method sees the same sets, and is judged on the same noise."""

    bench: Bench
    pair: DrawnPair
    seed: int

    @cached_property
    def sets(self) -> list[list[Image.Image]]:
        if make := self.bench.world.make:
            generator = random.Random(self.seed)
            return [[make(*self.pair.both(name), generator) for _ in range(SET_SIZE)] for name in SETS]
        prompts = [" ".join([photo_of(), *self.pair.both(name)]) for name in SETS]
        return [self.bench.draw([[prompt]], SET_SIZE, self.seed, 0, n) for n, prompt in enumerate(prompts)]

    @cached_property
    def latents(self) -> dict[str, torch.Tensor]:
        return dict(zip(SETS, map(self.bench.model.to_latents, self.sets), strict=True))

    @cached_property
    def _searched(self) -> Comparison:
        return self.bench.compare(*self.sets)

    def find(self, method: str) -> tuple[Vectors, list[str] | None]:
        """A method's concepts, and the first words of its stage 1."""
        model, settings = self.bench.model, self.bench.settings
        if method in ("ti", "ucd"):
            return self._baseline(method, self._neutral_starts()), None
        settings = PRESETS["paper"] if method in (*PEZ_METHODS, "no_anchors") else settings
        settings = replace(settings, anchor=0, shared_anchor=0) if method == "no_anchors" else settings
        pez = replace(self.bench.pez, regulariser=0.0) if method == "no_regulariser" else self.bench.pez
        options = {"method": "pez", "pez": pez} if method in PEZ_METHODS else {}
        ranked = ranked_concepts(self._searched if not options else self.bench.compare(*self.sets, **options))
        words = {name: model.text.concept_vectors(concepts[0]) for name, concepts in ranked.items()}
        labels = [concepts[0].label for concepts in ranked.values()]
        if method == "no_stage2":
            return words, labels
        if method == "ti_from_words":
            return self._baseline(method, words), labels
        return run_stage2(model, ranked, dict(zip(SETS, self.sets, strict=True)), settings, self.seed).vectors, labels

    def answer(self, method: str) -> dict[str, Any]:
        start = time.perf_counter()
        concepts, labels = self.find(method)
        found = {"truth": list(self.pair.words.values()), "labels": labels, "seconds": time.perf_counter() - start}
        return found | self.score(concepts, separately=method == "ucd")

    def score(self, concepts: Vectors, separately: bool = False) -> dict[str, list[Any]]:
        bench = self.bench
        outcome: dict[str, list[Any]] = {"discovery": [], "composition": []}
        for number, (name, truth) in enumerate(self.pair.words.items()):
            pictures = bench.draw([fill(photo_of(name), concepts)], CONCEPT_PICTURES, self.seed, 1, number)
            outcome["discovery"].append(is_discovered(bench.world.read(pictures), self.pair, name, bench.world))
            if truth in wordless.KINDS:
                outcome[f"wordless_{wordless.KINDS[truth]}"] = outcome["wordless"] = outcome["discovery"][-1:]
            elif bench.judge:
                outcome.setdefault("clip_score", []).append(clip_score(bench.judge, pictures[0], truth))
        for number, name in enumerate(SETS):
            texts = [photo_of(SHARED), photo_of(name)] if separately else [photo_of(SHARED, name)]
            pictures = bench.draw([fill(text, concepts) for text in texts], COMPOSITION_PICTURES, self.seed, 2, number)
            outcome["composition"].append(is_composed(bench.world.read(pictures), self.pair, name))
        return outcome

    def _neutral_starts(self) -> Vectors:
        """Near a word that says nothing, and each a little apart, so that the three can go different ways."""
        neutral, generator = self.bench.model.text.word_vectors("object").mean(0, keepdim=True), torch.Generator()
        noise = torch.randn(len(self.pair.words), *neutral.shape, generator=generator.manual_seed(self.seed))
        return dict(zip(self.pair.words, neutral + noise.to(neutral.device) * neutral.std() / 2, strict=True))

    def _baseline(self, method: str, start: Vectors) -> Vectors:
        """Trained until its loss, on noise that it does not train on, stops falling."""
        model, terms = self.bench.model, real_terms(self.latents)
        settings = replace(self.bench.settings, learning_rate=self.bench.rates[method], decay=False)
        predictor = predict_separately if method == "ucd" else predict_jointly
        trainer = JointTrainer(model, start, terms, settings, self.seed, predictor)
        unseen = noisy_batches(model, terms, _UNSEEN, np.random.default_rng([self.seed, 0, 1]))
        best, least = start, math.inf
        for _ in range(_MAX_ROUNDS):
            for _ in range(-(-settings.steps // 2)):
                trainer.step()
            with torch.no_grad():
                loss = sum(float(rows.errors(predictor(model, trainer.result(), rows)).sum()) for rows in unseen)
            best = trainer.result() if loss < least else best
            if loss > least * (1 - _MIN_PROGRESS):
                break
            least = loss
        return best


@contextmanager
def without_synonyms(model: DiffusionModel) -> Iterator[None]:
    """The model of shapes gives "starfish" the vector of "star". Here such near misses mean nothing."""
    table, tokenizer = model.text.encoders[0].get_input_embeddings().weight.data, model.text.tokenizers[0]
    words = [ids[0] for ids in tokenizer([*OUTLINES], add_special_tokens=False).input_ids]
    is_synonym = (table[:, None] == table[words]).all(-1).any(-1)
    is_synonym[words] = False
    kept = table[is_synonym]
    table[is_synonym] = torch.randn(kept.shape, generator=torch.Generator().manual_seed(0)).to(table) * table.std()
    try:
        yield
    finally:
        table[is_synonym] = kept


def clip_score(judge: Encoder, picture: Image.Image, word: str) -> float:
    return 2.5 * max(0.0, float(judge.embed_images([picture])[0] @ embed_texts([f"the photo of {word}"], judge)[0]))


def run_benchmark(
    bench: Bench, pairs: Sequence[DrawnPair], methods: Sequence[str], pez_pairs: int, seed: int, progress: Progress
) -> dict[str, Any]:
    answers: dict[str, list[dict[str, Any]]] = {method: [] for method in methods}
    model, settings = bench.model, bench.settings
    drawing = (3 * CONCEPT_PICTURES + 2 * COMPOSITION_PICTURES) * model.steps * 2
    training = 2 * BACKWARD_COST * settings.steps * settings.batch
    model.warn_if_slow(len(pairs) * len(set(answers) - set(PEZ_METHODS)) * (drawing + training))
    for number, pair in enumerate(pairs):
        trial = PairRun(bench, pair, int(np.random.default_rng([seed, number]).integers(2**31)))
        for method in answers:
            if method not in PEZ_METHODS or number < pez_pairs:
                own = bench.pez if method in PEZ_METHODS else bench.rates.get(method)
                piece = method, pair, trial.seed, own, settings
                answers[method].append(bench.journal.once(partial(trial.answer, method), *piece))
        progress("Pairs", number + 1, len(pairs))
    scores = {method: _summary(results) for method, results in answers.items() if results}
    leads = {
        method: {key: lead(answers["discod"], answers[method], key) for key in ("discovery", "composition")}
        for method in scores
        if "discod" in scores and method != "discod"
    }
    return {"world": bench.world.name, "pairs": len(pairs), "seed": seed, "methods": scores, "discod_lead": leads}


def _summary(answers: list[dict[str, Any]]) -> dict[str, Any]:
    keys = dict.fromkeys(key for answer in answers for key in answer if key not in ("truth", "labels"))
    means = {key: float(np.mean([answer[key] for answer in answers if key in answer])) for key in keys}
    return {"pairs": len(answers), **means, "answers": answers}


def lead(ours: list[dict[str, Any]], theirs: list[dict[str, Any]], key: str) -> dict[str, float]:
    """The mean difference on the pairs that both ran, with Student's 95% interval over pairs."""
    gaps = np.array([np.mean(one[key]) - np.mean(other[key]) for one, other in zip(ours, theirs, strict=False)])
    mean = float(gaps.mean())
    if np.allclose(gaps, mean):
        # Equal gaps have no spread to go by. So large a share of all pairs could still have any other gap.
        unseen = 1 - 0.025 ** (1 / len(gaps))
        below, above = unseen * (1 + mean), unseen * (1 - mean)
    else:
        below = above = float(stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps))
    return {"lead": mean, "low": max(-1, mean - below), "high": min(1, mean + above)}
