import json
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import discod
from discod.naming.calibration import SHIPPED, WEIGHTS, default_calibration, read_calibration

PROMISES = Path(__file__).parents[1] / "promises"


@pytest.fixture
def users_file(tmp_path, monkeypatch, siglip):
    monkeypatch.setattr("discod.naming.calibration.users_folder", lambda: tmp_path)
    return tmp_path / f"{siglip.fingerprint[:16]}.json"


def without_a_feature(path):
    fields = json.loads((SHIPPED / path.name).read_text())
    del fields["distinct"]["gap"]
    path.write_text(json.dumps(fields))


@pytest.mark.parametrize("write", [lambda path: shutil.copy(PROMISES / "calibration-1.json", path), without_a_feature])
def test_a_calibration_with_other_features_is_left_alone_and_noted(users_file, shapes, write):
    sets = shapes("red", "star"), shapes("red", "circle")
    usual = discod.compare(*sets)
    write(users_file)
    before, result = users_file.read_bytes(), discod.compare(*sets)
    assert f"{users_file} has other features" in result.notes[0] and "discod calibrate" in result.notes[0]
    assert (result.shared, users_file.read_bytes()) == (usual.shared, before)


def test_every_shipped_calibration_and_the_docstrings_name_the_same_features():
    default = default_calibration()
    method = "".join(import_module(f"discod.naming.{name}").__doc__ for name in ("features", "ranking", "confidence"))
    shipped = list(map(read_calibration, SHIPPED.iterdir()))
    assert len(shipped) == 2
    for name in WEIGHTS:
        assert all(getattr(other, name).keys() == getattr(default, name).keys() for other in shipped)
        features = {key.split()[0 if key.startswith("kind ") else -1] for key in getattr(default, name)}
        assert {feature for feature in features if f"`{feature}`" not in method} == set()
