from dataclasses import replace
from functools import wraps

import pytest

import discod


@pytest.fixture
def working_folder(tmp_path, monkeypatch):
    """An empty one, a level down, as some examples read from `../shared`."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def short_training(monkeypatch, shapes_folder):
    """The commands go through these calls too, so examples in both languages train for two steps."""
    refine, personalize, draw, attend = discod.refine, discod.personalize, discod.draw, discod.attend

    @wraps(refine)
    def short_refine(run, *, settings=None, **options):
        settings = replace(settings or discod.RefineSettings(), steps=2, batch=1, synthetic_images=1, candidates=1)
        return refine(run, settings=settings, **options)

    @wraps(personalize)
    def short_personalize(photos, *, settings=None, diffusion=None, **options):
        if not options.get("captions_only"):
            settings = replace(settings or discod.LoraSettings(), steps=2)
            diffusion = diffusion or shapes_folder  # the default is SDXL
        return personalize(photos, settings=settings, diffusion=diffusion, **options)

    def in_two_steps(call):
        return wraps(call)(lambda *given, **options: call(*given, **options | {"steps": 2}))

    monkeypatch.setattr(discod, "refine", short_refine)
    monkeypatch.setattr(discod, "personalize", short_personalize)
    monkeypatch.setattr(discod, "draw", in_two_steps(draw))
    monkeypatch.setattr(discod, "attend", in_two_steps(attend))
