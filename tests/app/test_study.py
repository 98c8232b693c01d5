from dataclasses import replace

import pytest

import discod
from discod.app.study import Summary, Turn, summarise
from discod.app.study_pairs import offer, offered, withdraw


@pytest.fixture
def result(shapes, tmp_path):
    discod.compare(shapes("red", "star"), shapes("red", "triangle")).save(tmp_path / "run")
    return discod.load(tmp_path / "run")


def test_each_person_counts_once_and_a_damaged_file_is_left_out(result, tmp_path, caplog):
    for _ in range(2):
        offer(tmp_path / "study", result, {})
    ((key, pair),) = offered(tmp_path / "study").items()
    folder = tmp_path / "study" / key
    for person, matches, rating in (("p", True, 5), ("q", True, 4), ("p", False, 1), ("r", False, 1), ("s", True, 3)):
        turn = Turn(folder, pair, person)
        turn.write(dict.fromkeys(("shared", "a", "b"), "=1+1"))
        turn.finish([(matches, rating)] * 3)
    (folder / "cut.json").write_text('{"format": 1')
    assert summarise(folder)[1] == Summary("a", "star", 4, 0.75, 0.5625)
    assert "cut.json" in caplog.text


def test_blind_answers_cannot_be_changed_or_skipped(result, tmp_path):
    offer(tmp_path, result, {})
    ((key, pair),) = offered(tmp_path).items()
    turn = Turn(tmp_path / key, pair, "p")
    with pytest.raises(discod.DiscodError, match="Answer every question"):
        turn.finish([(True, 5)] * 3)
    for text in ("blind", "after a look"):
        turn.write({"a": text})
    assert Turn(tmp_path / key, pair, "p").written == {"a": "blind"}


def test_only_findings_are_rated(result, tmp_path):
    first, second = result.sets
    guessing = replace(second, distinct=[replace(second.distinct[0], confidence=0.3)])
    offer(tmp_path, replace(result, shared_is_notable=False, sets=[first, guessing]), {})
    assert [[concept.label for concept in pair.concepts] for pair in offered(tmp_path).values()] == [["star"]]
    with pytest.raises(discod.DiscodError, match="no finding"):
        offer(tmp_path, replace(result, shared_is_notable=False, verdict="no_difference_found"), {})


def test_a_pair_is_offered_one_way_round_and_can_be_withdrawn(result, tmp_path):
    offer(tmp_path, result, {})
    with pytest.raises(discod.DiscodError, match="the other way round"):
        offer(tmp_path, replace(result, sets=result.sets[::-1]), {})
    (key,) = offered(tmp_path)
    withdraw(tmp_path / key)
    assert not offered(tmp_path)
    offer(tmp_path, result, {})
    assert list(offered(tmp_path)) == [key]
