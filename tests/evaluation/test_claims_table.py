"""discod bench paper."""

import json

import pytest

from discod.evaluation import claims
from discod.evaluation.journal import Journal


def test_a_claim_holds_only_if_its_lead_is_sure():
    def verdict(ours, theirs):
        return claims._lead("", "", "", "", "", *([{"x": x} for x in side] for side in (ours, theirs)), "x").verdict

    assert verdict([1, 1, 1, 1, 0.5], [0, 0.5, 0, 0, 0]) == verdict([1] * 15, [0] * 15) == "holds"
    assert verdict([0.7, 0.7], [0.4, 0.4]) == "does not hold"
    assert verdict([1, 1, 0], [0, 0, 0.5]) == verdict([1], [0]) == verdict([0, 0], [0, 0]) == "does not hold"


def test_a_piece_runs_once_for_each_context(tmp_path):
    journal, results = Journal(tmp_path), iter(range(9))
    found = [journal.within(model).once(lambda: next(results), "pair") for model in "aba"]
    assert found == [0, 1, 0]
    min(tmp_path.iterdir()).write_text("{")
    with pytest.raises(claims.DiscodError, match="delete it"):
        [journal.within(model).once(int, "pair") for model in "ab"]


def test_the_command_resumes_and_says_what_cannot_run(command, tiny_clip, folder_of, tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "PAPER_PEZ", claims.PezSettings(steps=2))
    folder_of("a", "red", "star", 2), folder_of("b", "red", "circle", 2)
    pair = {"a": "a", "b": "b", "shared": ["red"], "only_a": ["star"], "only_b": ["circle"]}
    (tmp_path / "pairs.jsonl").write_text(json.dumps(pair))
    line = ["bench", "paper", "--encoder", tiny_clip, "--photos", tmp_path / "pairs.jsonl", "-o", tmp_path / "pieces"]
    line += ["--diffusion", tmp_path, *(f"--claim={name}" for name in ("stage1", "regulariser", "stage2", "bias"))]
    rows = json.loads(command(*line, "--json").stdout)["claims"]
    assert [row["verdict"] for row in rows] == ["does not hold"] * 4 + ["cannot run here"] * 2  # the weights are random
    assert rows[0]["value"] == 0 < rows[0]["high"] and "--celeba" in rows[-1]["measure"]

    monkeypatch.setattr("discod.compare", None)
    assert command(*line).stdout.count("does not hold") == 4
