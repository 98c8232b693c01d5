"""Names and metadata, by the rules of AUTOMATIC1111 and ComfyUI."""

import re

import pytest
import safetensors
from hypothesis import given
from hypothesis import strategies as st

import discod
from discod.diffusion.embedding_files import file_stem


@pytest.mark.parametrize(("family", "version"), [("sd1", "sd_v1"), ("sd2", "sd_v2"), ("sdxl", "sdxl_base_v1-0")])
def test_a_lora_says_its_family_and_its_name(tiny, run, family, version):
    settings = discod.LoraSettings(steps=1)
    files = discod.personalize(run, subject="SKS dog", plain=True, diffusion=tiny[family], settings=settings).files
    with safetensors.safe_open(files[1], "numpy") as file:
        metadata = file.metadata()
    assert (metadata["ss_base_model_version"], metadata["ss_output_name"]) == (version, "sks-dog")
    assert (metadata["ss_v2"] == "True") == (family == "sd2")


@given(st.text(max_size=8) | st.sampled_from(["猫", "犬", "кот", "!!"]))
def test_no_stem_is_a_word_of_ordinary_prompts(label):
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*-a", file_stem(label, "a"))


def test_stems_keep_labels_apart():
    assert file_stem("猫", "a") != file_stem("犬", "a")
    assert (file_stem("Crème brûlée", "a"), file_stem("yellow", "shared")) == ("creme-brulee-a", "yellow-shared")


def test_the_command_says_how_to_prompt_in_comfyui(tiny, run, command):
    done = command("refine", run, "--diffusion", tiny["sd1"], "--steps", 1, "--synthetic-images", 1, "--candidates", 1)
    assert "embedding:yellow-shared for ComfyUI" in done.stderr
