import shutil

import pytest
from PIL import Image, ImageFilter

import discod


def firsts(result):
    return [result.shared[0].label, *(found.distinct[0].label for found in result.sets)]


def test_the_papers_clock_and_duck(shared):
    result = discod.compare(shared / "pairs/dreambooth/clock", shared / "pairs/dreambooth/duck_toy")
    assert [label.split()[-1] for label in firsts(result)] == ["yellow", "clock", "duck"]
    assert (result.verdict, result.shared_is_notable) == ("different", True)
    clock = result.sets[0].distinct[0]
    assert clock.separation > 0.9 and clock.coverage == [1, 0] and min(result.shared[0].coverage) > 0.7
    scores = [image.scores[clock.id] for image in result.sets[0].images]
    assert scores[clock.examples[0][0]] == max(scores)


def test_names_and_order_play_no_part(folder_of, tmp_path):
    stars, circles = folder_of("circle", "red", "star"), folder_of("blue star", "red", "circle")
    result = discod.compare(stars, circles)
    assert firsts(result) == ["red", "star", "circle"]
    reordered = discod.compare(sorted(stars.iterdir(), reverse=True), f"{circles}/*.png")
    assert (firsts(reordered), reordered.p_value) == (firsts(result), result.p_value)
    assert firsts(discod.compare(circles, stars)) == ["red", "circle", "star"]
    assert discod.compare(stars, circles) == result


def test_one_image_a_set(shapes):
    result = discod.compare(shapes("red", "star")[0], shapes("blue", "star")[:1])
    assert firsts(result) == ["star", "red", "blue"]
    assert (result.verdict, result.p_value, result.sets[0].distinct[0].separation) == ("too_few_images", None, None)


def test_three_sets(shapes):
    result = discod.compare(*(shapes(colour, "star") for colour in ("red", "green", "blue")))
    assert (firsts(result), result.verdict) == (["star", "red", "green", "blue"], "different")


def test_unrelated_sets_share_nothing_notable(shared):
    folders = shared / "pairs/grocery/banana", shared / "pairs/clothing/black_shoes"
    assert not discod.compare(*(sorted(folder.iterdir())[:4] for folder in folders)).shared_is_notable


def test_blur_is_found_and_the_users_checks_are_run(shared):
    photos = [Image.open(path).convert("RGB") for path in sorted(shared.glob("pairs/dreambooth/dog*/00.jpg"))[:5]]
    blurred = [photo.filter(ImageFilter.GaussianBlur(4)) for photo in photos]
    result = discod.compare(photos, blurred, check=["Blurry", "a defocused picture"])
    assert (result.shared[0].label, result.sets[1].distinct[0].label) == ("dog", "blurry")
    assert [(check.strongest_in, check.p_value < 0.05) for check in result.checks] == [(1, True)] * 2


def test_the_users_words_add_or_substitute(shapes):
    sets = shapes("red", "star"), shapes("red", "circle")
    assert firsts(discod.compare(*sets, words=["pentagram", "disc", "[colour]", "ruby"], only_words=True)) == [
        "ruby",
        "pentagram",
        "disc",
    ]
    added = discod.compare(*sets, words=["five-pointed star"])
    assert firsts(added)[:2] == ["red", "five-pointed star"]


@pytest.mark.parametrize("words", [["star"], ["[quality]", "*sharp"], ["[colour]", "red", "blue"]])
def test_a_tiny_word_list_still_gives_a_report(shapes, words, tmp_path):
    discod.compare(shapes("red", "star"), shapes("red", "circle"), words=words, only_words=True).save(tmp_path)
    assert discod.load(tmp_path).settings["only_words"]


def test_bad_files_are_skipped_and_named(folder_of, caplog):
    a, b = folder_of("a", "red", "star"), folder_of("b", "red", "circle")
    (a / "empty.jpg").touch()
    (a / "cut.png").write_bytes((a / "0.png").read_bytes()[:900])
    found = discod.compare(a, b).sets[0]
    assert found.image_count == 5
    assert sorted(entry.path for entry in found.skipped) == [str(a / "cut.png"), str(a / "empty.jpg")]
    assert "cut.png" in caplog.text and "empty.jpg" in caplog.text


def test_no_readable_image_fails_before_any_model(folder_of, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/x.jpg").write_text("text")
    with pytest.raises(discod.DiscodError, match=r"No readable image in .*bad"):
        discod.compare(folder_of("a", "red", "star"), tmp_path / "bad", encoder="no such model")


def test_the_same_photos_in_both_sets(folder_of):
    a = folder_of("a", "red", "star")
    result = discod.compare(a, a)
    assert result.verdict == "no_difference_found" and "same image is in both sets" in " ".join(result.notes)
    assert result.sets[0].name != result.sets[1].name


def test_copies_are_no_evidence(folder_of):
    a, b = folder_of("a", "red", "star", 1), folder_of("b", "red", "circle", 1)
    for number in range(1, 8):
        for folder in (a, b):
            shutil.copy(folder / "0.png", folder / f"{number}.png")
    result = discod.compare(a, b)
    assert (result.verdict, result.sets[0].image_count) == ("too_few_images", 8)


def test_differences_between_the_files_are_noted(folder_of, tmp_path, shapes, tiny_clip):
    def notes_against(other):
        return [note for note in discod.compare(a, other, encoder=tiny_clip).notes if " differs: " in note]

    a = folder_of("a", "red", "star")
    assert notes_against(folder_of("same", "red", "circle")) == []
    for number, picture in enumerate(shapes("red", "star")):
        picture.resize((160, 100)).save(tmp_path / f"{number}.jpg")
    notes = notes_against(f"{tmp_path}/*.jpg")
    assert [note.split(" differs")[0] for note in notes] == ["Resolution", "Aspect ratio", "File type"]
    assert "160×100" in notes[0] and "100% JPEG" in notes[2]
