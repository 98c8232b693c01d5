import os
import random
import string
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from discod.evaluation.examples import draw_shape

SHARED = (Path(__file__).parents[2] / "shared").resolve()  # a saved run gives its images' real paths
LONGEST = (
    "test_audit_photos.py",
    "test_examples.py",
    "test_failing_closed.py",
    "test_cluster.py",
    "test_audit.py",
    "test_browser.py",
    "test_collections.py",
    "test_changes.py",
    "test_editing.py",
    "test_surface.py",
    "test_saved_runs.py",
)

if "PYTEST_XDIST_WORKER" in os.environ:  # two processes that each take every core are many times slower
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // 2)))

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files go to the two workers in this order. The long ones go first, so that neither is left to finish alone."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory, worker_id):
    """Tests share one new cache, so each real photo is embedded once and the user's cache is left alone."""
    base = tmp_path_factory.getbasetemp()
    cache = (base if worker_id == "master" else base.parent) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISCOD_CACHE", os.environ.get("DISCOD_TEST_CACHE") or str(cache))
        yield


@pytest.fixture(scope="session", autouse=True)
def few_templates():
    """A tenth of an audit's templates: its prompts cost far more than its images here."""
    from discod.bias import prompts

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prompts, "TEMPLATES", prompts.TEMPLATES[:8])
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DISCOD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "pairs").is_dir():
        pytest.skip("needs the real photos in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def siglip():
    from discod.encoders.pretrained import open_encoder

    return open_encoder()


@pytest.fixture(scope="session")
def vocabulary(siglip):
    from discod.vocabulary.built_in import load_vocabulary

    return load_vocabulary(siglip)


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """The folder of a small CLIP with random weights."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("clip")
    letters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(vocab={token: n for n, token in enumerate(tokens)}, merges=[])
    tower = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    marks = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1, "pad_token_id": len(tokens) - 1}
    config = transformers.CLIPConfig(
        text_config=tower | marks | {"vocab_size": len(tokens)},
        vision_config=tower | {"image_size": 32, "patch_size": 8},
        projection_dim=24,
    )
    torch.manual_seed(0)
    transformers.CLIPModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def shapes():
    def draw(colour, shape, count=5):
        generator = random.Random(colour + shape)
        return [draw_shape(colour, shape, generator) for _ in range(count)]

    return draw


@pytest.fixture
def folder_of(tmp_path, shapes):
    def write(name, colour, shape, count=5):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        for number, picture in enumerate(shapes(colour, shape, count)):
            picture.save(tmp_path / name / f"{number}.png")
        return tmp_path / name

    return write


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `discod` in this process, where the model is already loaded."""
    from discod.cli import main

    def run(*arguments, columns=200):
        monkeypatch.setattr(sys, "argv", ["discod", *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", str(columns))
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shapes_folder():
    return Path(__file__).parents[1] / "models" / "shapes"


@pytest.fixture(scope="session")
def shapes_model(shapes_folder):
    from discod.diffusion.model import open_model
    from discod.diffusion.pipeline_files import find_pipeline

    return open_model(find_pipeline(shapes_folder))


@pytest.fixture
def short_edit_benchmark(monkeypatch):
    from discod.settings import RefineSettings

    short = RefineSettings(steps=3, batch=2, candidates=1)
    monkeypatch.setattr("discod.evaluation.applications.RefineSettings", lambda: short)
