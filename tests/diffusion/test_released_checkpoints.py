"""Release aec276d wrote the files in stopped-by-aec276d/ when it was stopped after step 2 of 4. Never write them again.

The expected losses are those of the same release when it was not stopped.
"""

import json
import shutil
from pathlib import Path

import pytest

import discod

CHECKPOINTS = Path(__file__).parent / "stopped-by-aec276d"
RELEASED = Path(__file__).parents[1] / "promises" / "format-1"


def place_checkpoint(name, folder):
    folder.mkdir(parents=True)
    shutil.copy(CHECKPOINTS / f"{name}.safetensors", folder / "checkpoint.safetensors")


def test_a_refinement_by_the_former_method_is_replaced_only_when_asked(shapes_folder, tmp_path):
    run = shutil.copytree(RELEASED / "run", tmp_path / "run", ignore=shutil.ignore_patterns("diffusion"))
    shutil.copytree(RELEASED / "pictures", tmp_path / "pictures")
    place_checkpoint("refine", run / "diffusion" / "shapes-eb243018")
    options = {"diffusion": shapes_folder, "settings": discod.RefineSettings(steps=4, batch=1, candidates=1)}
    with pytest.raises(discod.DiscodError, match=r"unfinished work with other settings.*--overwrite"):
        discod.refine(run, **options)
    assert len(discod.refine(run, overwrite=True, **options).losses) == 4


def test_a_lora_resumes(shapes_folder, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(RELEASED / "pictures" / "triangles" / "0.jpg", tmp_path / "photos")
    place_checkpoint("lora", tmp_path / "lora")
    prior, calls = {"prior": "a triangle", "prior_images": 1}, []
    discod.personalize(
        tmp_path / "photos",
        subject="sks triangle",
        plain=True,
        output=tmp_path / "lora",
        diffusion=shapes_folder,
        settings=discod.LoraSettings(steps=4, learning_rate=0.05, rank=1, text_layers_only=True, **prior),
        precision="float32",
        progress=lambda *call: calls.append(call),
    )
    assert [done for stage, done, _ in calls if stage in ("Drawing the prior", "Training")] == [0, 3, 4]
    losses = json.loads((tmp_path / "lora" / "lora.json").read_text())["losses"]
    assert losses == pytest.approx([1.16963, 1.30188, 0.83751, 1.27411], abs=1e-3)
