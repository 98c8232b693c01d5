import discod
from discod.app.study import Answer, Tally, save_response, tally


def test_answers_are_tallied_by_question_and_a_damaged_file_is_left_out(shapes, tmp_path, caplog):
    result = discod.compare(shapes("red", "star"), shapes("red", "triangle"))
    for matches, rating in ((True, 5), (True, 4), (False, 1), (True, 3)):
        folder = save_response(tmp_path, result, False, [Answer("a", "star", "=1+1", matches, rating)])
    assert save_response(tmp_path, result, True, [Answer("a", "star", "", False, 1)]) != folder
    (folder / "cut.json").write_text('{"format": 1')
    assert tally(folder) == [Tally("a", "star", 4, 0.75, 0.5625)]
    assert "cut.json" in caplog.text
