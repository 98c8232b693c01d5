import json
import random
import shutil
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

import discod
from discod.captions.backdrop import plain_backdrop, within_black_bars
from discod.captions.wording import extended
from discod.evaluation.scenes import BACKGROUNDS, random_scene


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
        pytest.param("wolf_plushie", "on grass", {1, 2}, marks=pytest.mark.slow),
        pytest.param("dog6", "orange background", {0, 1, 2, 3}, marks=pytest.mark.slow),
        pytest.param("dog7", "by the water", {2, 3}, marks=pytest.mark.slow),
    ],
)
def test_real_photos_get_what_is_true_of_each_and_never_the_breed(shared, tmp_path, vocabulary, name, word, positions):
    result = caption(shared / "pairs" / "dreambooth" / name, output=tmp_path)
    captions = [path.read_text().strip() for path in sorted(tmp_path.glob("*.txt"))]
    assert captions == list(result.captions.values()) == [row["text"] for row in rows(tmp_path)]
    assert {position for position, text in enumerate(captions) if word in text} == positions
    traits = {word.label for word in vocabulary.words if word.kind in ("colour", "pattern")} | {
        "dog",
        "dachshund",
        "toy",
    }
    tags = [text.split(", ")[1:] for text in captions]
    assert all(tags) and traits.isdisjoint(tag for of_photo in tags for tag in of_photo)


@pytest.mark.slow
def test_a_thing_has_no_mood_or_action(shared, tmp_path):
    texts = caption(shared / "pairs" / "dreambooth" / "rc_car", output=tmp_path).captions.values()
    assert not any(word in text for text in texts for word in ("driving", "running", "sitting"))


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
    assert rows(photos) == [listed[0], {"file_name": "a.png", "caption": "my café toy"}]
    for _ in range(2):
        caption(photos, append=True)
        assert (photos / "a.txt").read_text().startswith("my café toy, sks toy, white background")
        assert (photos / "a.txt").read_text().count("white") == 1
    caption(photos, overwrite=True)
    assert rows(photos)[0]["caption"].startswith("a photo of sks toy")
    assert rows(photos)[0]["stars"] == 5


def test_the_metadata_follows_edited_captions_and_removed_photos(photos):
    caption(photos)
    (photos / "a.txt").write_text("edited")
    (photos / "more/b.JPG").unlink()
    caption(photos)
    assert rows(photos) == [{"file_name": "a.png", "text": "edited"}]


def test_caption_files_of_several_lines(photos):
    (photos / "a.caption").write_text("my toy\nthe toy\n")
    caption(photos, append=True)
    assert [line.partition("background")[0] for line in (photos / "a.caption").read_text().splitlines()] == [
        "my toy, sks toy, white ",
        "the toy, sks toy, white ",
    ]
    assert (photos / "more/b.caption").exists() and not list(photos.rglob("*.txt"))


def test_an_old_caption_that_is_not_utf8_can_be_replaced(photos):
    (photos / "a.txt").write_bytes("café".encode("cp1252"))
    caption(photos, overwrite=True)
    assert (photos / "a.txt").read_text().startswith("a photo of sks toy")


def test_a_live_photos_video_is_skipped(photos):
    (photos / "a.MOV").write_bytes(b"\0\0\0\x14ftypqt  \0\0\0\0qt  ")
    assert [path.name for path in caption(photos).captions] == ["a.png", "b.JPG"]


@pytest.mark.parametrize("trainer", [None, "kohya"])
def test_copies_never_go_among_the_photos(photos, trainer):
    with pytest.raises(discod.DiscodError, match="more photos"):
        caption(photos, output=photos / "out", trainer=trainer)
    assert not (photos / "out").exists()


@pytest.fixture
def awkward_photos(photos):
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (96, 48), "white").save(photos / "test_1.jpg", exif=turned)
    Image.new("RGB", (64, 64), "blue").save(photos / "a.heic")
    return photos


def test_datasets_reads_the_folder_for_diffusers(awkward_photos, command, tmp_path):
    import datasets

    arguments = ("personalize", awkward_photos, "--subject", "sks toy", "--for", "diffusers", "-o", tmp_path / "out")
    assert [command(*arguments).returncode for _ in range(2)] == [0, 2]
    read = datasets.load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "datasets")
    assert {split: len(rows) for split, rows in read.items()} == {"train": 4}
    last = read["train"][-1]
    assert last["image"].size == (48, 96) and last["text"].startswith("a photo of sks toy, white background")


def test_the_folder_for_kohya(awkward_photos, tmp_path):
    caption(awkward_photos, trainer="kohya", output=tmp_path / "out")
    (awkward_photos / "a.png").unlink()
    copies = caption(awkward_photos, trainer="kohya", output=tmp_path / "out", overwrite=True).captions
    (folder,) = (tmp_path / "out").glob("[!.]*")
    assert folder.name == "34_sks toy"
    assert (
        sorted(path.suffix for path in folder.iterdir()) == [".caption"] * 3 + [".jpg", ".png", ".png"] + [".txt"] * 3
    )
    assert [copy.with_suffix(".caption").read_text() for copy in copies] == [f"{text}\n" for text in copies.values()]


@pytest.mark.slow
def test_a_describers_phrases_are_checked(shared, tmp_path, monkeypatch):
    said = "A brown teddy bear with a blue hat, a brick wall, a purple elephant."
    monkeypatch.setattr(
        "discod.api.subject.Describer", lambda *_: Mock(describe=lambda photos, _: [said] * len(photos))
    )
    monkeypatch.setattr("discod.captions.companions.load_questions", lambda *_: [])
    texts = list(caption(shared / "pairs/dreambooth/bear_plushie", output=tmp_path, describe="any").captions.values())
    assert ["brick" in text for text in texts] == [False] * 4 + [True]
    assert not any(word in text for text in texts for word in ("teddy", "hat", "brown", "elephant"))


def test_the_papers_captions(photos, tmp_path):
    result = discod.compare(photos / "a.png", photos / "more")
    result.save(tmp_path / "run")
    shared, distinct = result.shared[0].label, [found.distinct[0].label for found in result.sets]
    captions = caption(tmp_path / "run", preset="paper").captions
    assert list(captions.values()) == [f"the photo of {shared} {label} sks toy" for label in distinct]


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


def test_a_box_on_black_and_a_tiny_picture_have_no_bars():
    generator = random.Random(0)
    boxes = [random_scene("square", (230, 200, 120), generator, BACKGROUNDS["black"]).picture() for _ in range(100)]
    tiny = [Image.new("RGB", size) for size in ((1, 1), (2, 50), (50, 2))]
    assert not any(map(within_black_bars, boxes + tiny))


def test_black_bars_are_captioned_and_a_black_backdrop_is_not(shared, photos, tmp_path):
    assert within_black_bars(Image.open(photos / "more/b.JPG")) is None
    (tmp_path / "barred").mkdir()
    photo = Image.open(min((shared / "pairs/dreambooth/dog5").iterdir())).resize((300, 300))
    for name, bars in (("above", (0, 40)), ("beside", (50, 0)), ("none", 0)):
        ImageOps.expand(photo, bars).save(tmp_path / "barred" / f"{name}.jpg")
    assert ["black bars" in text for text in caption(tmp_path / "barred").captions.values()] == [True, True, False]
