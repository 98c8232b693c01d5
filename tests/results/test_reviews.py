import pandas as pd
import pytest

import discod
from discod.results.reviews import Review


@pytest.fixture
def review(tmp_path):
    """Of two identical files and a third."""
    questions = [
        {"path": str(tmp_path / f"{name}.jpg"), "label": "cat", "suggested": "dog", "sha256": digest}
        for name, digest in (("a", "aa"), ("=copy", "aa"), ("b", "bb"))
    ]
    return Review(tmp_path, questions, ("accept", "reject"))


def sheet(review):
    return pd.read_csv(review.folder / "review.csv", dtype=str, keep_default_na=False)


def test_each_path_has_a_row(review):
    for position, decision in enumerate(("accept", "reject")):
        review.record(position, decision)
    assert review.read() == {0: "accept", 1: "reject"} and sheet(review).path.tolist() == ["a.jpg", "'=copy.jpg"]
    for position in (0, 1):
        review.record(position, None)
    assert not (review.folder / "review.csv").exists()


@pytest.mark.parametrize("emptied", ["path", "label", "sha256", "format", "decision"])
def test_what_a_person_wrote_in_the_file_stays(review, emptied):
    review.record(2, "accept")
    edited = sheet(review).assign(Comment="ask; Ü", **{emptied: ""}).rename(columns={"label": "Label"})
    edited.to_csv(review.folder / "review.csv", sep=";", index=False)
    assert review.read() == ({} if emptied == "decision" else {2: "accept"})
    review.record(0, "reject")
    review.record(2, None)
    assert review.read() == {0: "reject"} and sheet(review).Comment.tolist() == ["ask; Ü", ""]


def test_a_newer_format_is_refused_and_left_alone(review):
    review.record(0, "accept")
    sheet(review).assign(format=2).to_csv(review.folder / "review.csv", index=False)
    with pytest.raises(discod.DiscodError, match="format 1"):
        review.record(1, "accept")
    assert len(sheet(review)) == 1


def test_a_class_that_was_corrected_in_the_file_stays_one_decision(review):
    review.record(2, "accept")
    sheet(review).assign(suggested="fox").to_csv(review.folder / "review.csv", index=False)
    assert review.read() == {2: "accept"}
    review.record(2, "accept")
    assert sheet(review).suggested.tolist() == ["fox"]


def test_a_page_that_was_left_open_names_the_same_row(review, tmp_path):
    again = Review(tmp_path, [{"path": str(tmp_path / "b.jpg"), "sha256": "bb"}], ("accept", "reject"))
    assert again.positions == {review.keys[2]: 0}
