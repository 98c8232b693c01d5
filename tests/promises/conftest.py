import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path, monkeypatch, shapes_folder):
    """A copy of the format 1 fixtures as the working folder, at the depth from which its run finds its model."""
    folder = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "tests/promises/format-1")
    for home in (tmp_path, folder):
        (home / "models").symlink_to(shapes_folder.parent)
    pair = {"a": "pictures/stars", "b": "pictures/triangles", "shared": ["yellow"], "only_a": ["star"]}
    (folder / "pairs.jsonl").write_text(json.dumps(pair | {"only_b": ["triangle"]}))
    monkeypatch.chdir(folder)
    return folder
