"""The paper's benchmark: find the concepts of drawn pairs of sets, and judge what those concepts draw."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from discod.diffusion.checkpoints import TrainingCheckpoint
from discod.diffusion.denoising_loss import predict_jointly, predict_separately, real_terms
from discod.diffusion.model import DiffusionModel
from discod.diffusion.prompts import SHARED, fill, photo_of, ranked_concepts
from discod.diffusion.sampling import sample
from discod.diffusion.stage2 import Stage2Trainer, run_stage2
from discod.diffusion.text import Vectors
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.evaluation.worlds import DrawnPair, World, is_composed, is_discovered
from discod.progress import Progress
from discod.records.comparison import Comparison
from discod.settings import PezSettings, RefineSettings

SET_SIZE = 10
CONCEPT_PICTURES, COMPOSITION_PICTURES = 12, 8  # a single concept needs more, to show that its pictures vary
SETS = ("a", "b")
# Each method's best rate on pairs of another seed; see docs/benchmarks.md.
BASELINE_RATES = {"ti": 1e-3, "ucd": 1e-3, "ti_from_words": 2e-4}
PEZ_METHODS = ("paper", "no_regulariser")
METHODS = ("discod", "no_stage2", *PEZ_METHODS, *BASELINE_RATES)
_RESAMPLES = 10_000


@dataclass(frozen=True)
class Bench:
    model: DiffusionModel
    world: World
    judge: Encoder  # for CLIPScore; not the model that discovers
    compare: Callable[..., Comparison]
    pez: PezSettings
    settings: RefineSettings
    rates: dict[str, float] = field(default_factory=lambda: BASELINE_RATES)

    def draw(self, prompts: list[list[Any]], count: int, *seed: int) -> list[Image.Image]:
        seeds = np.random.default_rng(seed).integers(2**31, size=count).tolist()
        return self.model.to_pictures(sample(self.model, prompts, seeds))


@dataclass
class Trial:
    """One pair. Every method sees the same sets, and is judged on the same noise."""

    bench: Bench
    pair: DrawnPair
    seed: int

    @cached_property
    def sets(self) -> list[list[Image.Image]]:
        prompts = [" ".join([photo_of(), *self.pair.both(name)]) for name in SETS]
        return [self.bench.draw([[prompt]], SET_SIZE, self.seed, 0, n) for n, prompt in enumerate(prompts)]

    @cached_property
    def latents(self) -> dict[str, torch.Tensor]:
        return dict(zip(SETS, map(self.bench.model.to_latents, self.sets), strict=True))

    def find(self, method: str) -> tuple[Vectors, list[str] | None]:
        """A method's concepts, and the first words of its stage 1."""
        model, settings = self.bench.model, self.bench.settings
        if method in ("ti", "ucd"):
            neutral = model.text.word_vectors("object").mean(0, keepdim=True)
            return self._baseline(method, dict.fromkeys(self.pair.words, neutral)), None
        pez = replace(self.bench.pez, regulariser=0.0) if method == "no_regulariser" else self.bench.pez
        options = {"method": "pez", "pez": pez} if method in PEZ_METHODS else {}
        ranked = ranked_concepts(self.bench.compare(*self.sets, **options))
        words = {name: model.text.concept_vectors(concepts[0]) for name, concepts in ranked.items()}
        labels = [concepts[0].label for concepts in ranked.values()]
        if method == "no_stage2":
            return words, labels
        if method == "ti_from_words":
            return self._baseline(method, words), labels
        return run_stage2(model, ranked, dict(zip(SETS, self.sets, strict=True)), settings, self.seed).vectors, labels

    def score(self, concepts: Vectors, separately: bool = False) -> dict[str, list[Any]]:
        bench = self.bench
        outcome: dict[str, list[Any]] = {"discovery": [], "composition": [], "clip_score": []}
        for number, (name, truth) in enumerate(self.pair.words.items()):
            pictures = bench.draw([fill(photo_of(name), concepts)], CONCEPT_PICTURES, self.seed, 1, number)
            outcome["discovery"].append(is_discovered(bench.world.read(pictures), self.pair, name, bench.world))
            outcome["clip_score"].append(clip_score(bench.judge, pictures[0], truth))
        for number, name in enumerate(SETS):
            texts = [photo_of(SHARED), photo_of(name)] if separately else [photo_of(SHARED, name)]
            pictures = bench.draw([fill(text, concepts) for text in texts], COMPOSITION_PICTURES, self.seed, 2, number)
            outcome["composition"].append(is_composed(bench.world.read(pictures), self.pair, name))
        return outcome

    def _baseline(self, method: str, start: Vectors) -> Vectors:
        # A baseline has two loss terms where stage 2 has five. A larger batch gives it as many passes of the UNet.
        passes_per_image = 4 if method == "ucd" else 2
        batch = math.ceil(5 * self.bench.settings.batch / passes_per_image)
        settings = replace(self.bench.settings, learning_rate=self.bench.rates[method], batch=batch, shrink=0)
        predictor = predict_separately if method == "ucd" else predict_jointly
        trainer = Stage2Trainer(self.bench.model, start, real_terms(self.latents), settings, self.seed, predictor)
        TrainingCheckpoint().train(trainer)
        return trainer.result()


def clip_score(judge: Encoder, picture: Image.Image, word: str) -> float:
    return 2.5 * max(0.0, float(judge.embed_images([picture])[0] @ embed_texts([f"the photo of {word}"], judge)[0]))


def run_benchmark(
    bench: Bench, pairs: Sequence[DrawnPair], methods: Sequence[str], pez_pairs: int, seed: int, progress: Progress
) -> dict[str, Any]:
    answers: dict[str, list[dict[str, Any]]] = {method: [] for method in methods}
    model, settings = bench.model, bench.settings
    drawing = (3 * CONCEPT_PICTURES + 2 * COMPOSITION_PICTURES + 3 * settings.synthetic_images) * model.steps * 2
    model.warn_if_slow(
        len(pairs) * len(set(answers) - set(PEZ_METHODS)) * (drawing + 10 * settings.steps * settings.batch)
    )
    for number, pair in enumerate(pairs):
        trial = Trial(bench, pair, int(np.random.default_rng([seed, number]).integers(2**31)))
        for method in answers:
            if method not in PEZ_METHODS or number < pez_pairs:
                start = time.perf_counter()
                concepts, labels = trial.find(method)
                answer = {"truth": list(pair.words.values()), "labels": labels, "seconds": time.perf_counter() - start}
                answers[method].append(answer | trial.score(concepts, separately=method == "ucd"))
        progress("Pairs", number + 1, len(pairs))
    scores = {method: _summary(results) for method, results in answers.items() if results}
    leads = {
        method: {key: lead(answers["discod"], answers[method], key) for key in ("discovery", "composition")}
        for method in scores
        if "discod" in scores and method != "discod"
    }
    return {"world": bench.world.name, "pairs": len(pairs), "seed": seed, "methods": scores, "discod_lead": leads}


def _summary(answers: list[dict[str, Any]]) -> dict[str, Any]:
    keys = ("discovery", "composition", "clip_score", "seconds")
    means = {key: float(np.mean([answer[key] for answer in answers])) for key in keys}
    return {"pairs": len(answers), **means, "answers": answers}


def lead(ours: list[dict[str, Any]], theirs: list[dict[str, Any]], key: str) -> dict[str, float]:
    """The mean difference on the pairs that both ran, with a 95% bootstrap interval over pairs."""
    gaps = np.array([np.mean(one[key]) - np.mean(other[key]) for one, other in zip(ours, theirs, strict=False)])
    low, high = np.quantile(np.random.default_rng(0).choice(gaps, (_RESAMPLES, len(gaps))).mean(1), [0.025, 0.975])
    return {"lead": float(gaps.mean()), "low": float(low), "high": float(high)}
