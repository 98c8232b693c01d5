"""The tutorial's steps run in order, as they are written."""

import os
import shutil
from pathlib import Path

import pytest

import discod
from tests.manual.pages import TUTORIAL, read_examples
from tests.manual.running import run_shell

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("working_folder")]


def follow(request):
    variables = {}
    for step in read_examples(TUTORIAL):
        if step.language == "python":
            exec(step.code, variables)
        elif step.code:
            run_shell(step.code, request.getfixturevalue)
    return variables


@pytest.mark.long
def test_on_its_own_data(request):
    if not (data := os.environ.get("DISCOD_TUTORIAL_DATA")):
        pytest.skip("needs a clone of the tutorial's data in DISCOD_TUTORIAL_DATA")
    shutil.copytree(data, "scans")
    table = follow(request)["table"]
    leaks = len(discod.load("inspection").leaks)
    assert f"{leaks} of 394 test images are also in train" in TUTORIAL.read_text()
    assert (table.retrained == table.label)[table.split == "test"].mean() > 0.5


def test_on_a_few_scenes(shared, request):
    for scene in ("forest", "sea"):
        photos = sorted((shared / "scenes" / scene).iterdir())
        for split, chosen in (("Training", photos[:30]), ("Testing", photos[28:40])):
            (folder := Path("scans", split, scene)).mkdir(parents=True)
            for photo in chosen:
                shutil.copy(photo, folder)
    table = follow(request)["table"]
    assert len(discod.load("inspection").leaks) == 4 and len(table) == 80
    assert (table.retrained == table.label)[table.split == "train"].mean() > 0.9
