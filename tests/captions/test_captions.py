import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import discod
from discod.captions.backdrop import plain_backdrop
from discod.captions.wording import extended


def caption(folder, **options):
    return discod.personalize(folder, subject="sks toy", captions_only=True, **options)


def rows(folder):
    return [json.loads(line) for line in (folder / "metadata.jsonl").read_text().splitlines()]


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos" / "more").mkdir(parents=True)
    for name, colour in (("a.png", "white"), ("more/b.JPG", "black")):
        picture = Image.new("RGB", (96, 96), colour)
        picture.paste("red", (30, 30, 66, 66))
        picture.save(tmp_path / "photos" / name)
    return tmp_path / "photos"


@pytest.mark.parametrize(
    ("name", "word", "positions"),
    [
        ("dog5", "sofa", {0, 1, 2, 3}),
        pytest.param("dog6", "orange background", {0, 1, 2, 3}, marks=pytest.mark.slow),
        pytest.param("dog7", "beach", {2, 3}, marks=pytest.mark.slow),
    ],
)
def test_real_photos_get_what_is_true_of_each_and_never_the_breed(shared, tmp_path, vocabulary, name, word, positions):
    result = caption(shared / "pairs" / "dreambooth" / name, output=tmp_path)
    captions = [path.read_text().strip() for path in sorted(tmp_path.glob("*.txt"))]
    assert captions == list(result.captions.values()) == [row["text"] for row in rows(tmp_path)]
    assert {position for position, text in enumerate(captions) if word in text} == positions
    kinds = {word.label: word.kind for word in vocabulary.words if word.kind != "object"}
    assert all(kinds[tag] not in ("colour", "material") for text in captions for tag in text.split(", ")[1:])


@pytest.mark.slow
def test_a_thing_has_no_mood_or_action(shared, tmp_path):
    texts = caption(shared / "pairs" / "dreambooth" / "rc_car", output=tmp_path).captions.values()
    assert not any("driving" in text for text in texts)


@pytest.mark.parametrize("colour", ["white", "grey", "black", "red", "orange", "yellow", "green", "blue", "pink"])
def test_backdrops_get_their_names(colour):
    picture = Image.new("RGB", (90, 60), colour)
    picture.paste("purple", (30, 20, 60, 60))
    assert plain_backdrop(picture) == colour
    picture.paste("purple", (0, 0, 45, 60))
    assert plain_backdrop(picture) is None


def test_captions_lie_beside_their_images(photos):
    caption(photos)
    assert (photos / "more" / "b.txt").read_text().startswith("a photo of sks toy, black background")
    assert [row["file_name"] for row in rows(photos)] == ["a.png", "more/b.JPG"]
    assert "white" not in caption(photos, overwrite=True, ignore="White Background").captions[photos / "a.png"]


def test_a_users_captions_change_only_when_asked(photos):
    written = "\ufeffmy café toy\r\n".encode()
    (photos / "a.txt").write_bytes(written)
    listed = [{"file_name": "more/b.JPG", "caption": "mine", "stars": 5}, {"file_name": "gone.png", "caption": "x"}]
    (photos / "metadata.jsonl").write_text("\n\n".join(map(json.dumps, listed)))
    caption(photos)
    assert (photos / "a.txt").read_bytes() == written
    assert rows(photos) == [*listed, {"file_name": "a.png", "caption": "my café toy"}]
    for _ in range(2):
        caption(photos, append=True)
        assert (photos / "a.txt").read_text().startswith("my café toy, sks toy, white background")
        assert (photos / "a.txt").read_text().count("white") == 1
    caption(photos, overwrite=True)
    assert rows(photos)[0]["caption"].startswith("a photo of sks toy")
    assert rows(photos)[0]["stars"] == 5


def test_captions_changed_in_a_copy_are_not_replaced_unasked(photos, tmp_path):
    caption(photos, output=tmp_path / "copy")
    assert not list(photos.rglob("*.txt"))
    (tmp_path / "copy" / "a.txt").write_text("mine")
    with pytest.raises(discod.DiscodError, match="another caption"):
        caption(photos, output=tmp_path / "copy")


def test_a_run_captions_each_of_its_folders(photos, tmp_path):
    discod.compare(photos / "a.png", photos / "more").save(tmp_path / "run")
    caption(tmp_path / "run")
    assert [row["file_name"] for row in rows(photos / "more")] == ["b.JPG"]
    assert (photos / "a.txt").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: shutil.copy(folder / "a.png", folder / "a.jpg"), "share one caption"),
        (lambda folder: (folder / "metadata.jsonl").write_text("{"), "Line 1"),
        (lambda folder: (folder / "a.txt").write_bytes("toy".encode("utf-16")), "UTF-8"),
    ],
)
def test_what_is_ambiguous_stops_before_any_write(photos, spoil, cause):
    spoil(photos)
    with pytest.raises(discod.DiscodError, match=cause):
        caption(photos)
    assert not (photos / "more" / "b.txt").exists()


@given(st.text("ab ,", max_size=12), st.lists(st.sampled_from(["a", "ab", "b a"])))
def test_adding_twice_adds_once(text, tags):
    assert extended(extended(text, tags), tags) == extended(text, tags)
