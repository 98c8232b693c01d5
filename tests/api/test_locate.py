import csv
import json

import numpy as np
import pytest
from PIL import Image

import discod


def peak(heat):
    return np.unravel_index(heat.argmax(), heat.shape)


@pytest.mark.slow
def test_the_peak_is_on_the_bird(shared):
    hits = []
    for row in list(csv.DictReader((shared / "birds/boxes.csv").read_text().splitlines()))[:10]:
        y, x = peak(discod.locate(shared / f"birds/images/{int(row['img_id']):04d}.jpg", "bird"))
        hits.append(int(row["left"]) <= x < int(row["right"]) and int(row["top"]) <= y < int(row["bottom"]))
    assert np.mean(hits) >= 0.8


def test_each_word_finds_its_half_of_a_turned_photo(shared, command, tmp_path):
    photo = Image.new("RGB", (600, 300))
    for left, name in ((0, "dog"), (300, "teapot")):
        photo.paste(Image.open(shared / f"pairs/dreambooth/{name}/00.jpg").resize((300, 300)), (left, 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save(tmp_path / "photo.jpg", exif=exif)
    for word, is_left in (("dog", True), ("teapot", False)):
        done = command("locate", tmp_path / "photo.jpg", word, "-o", tmp_path / f"{word}.png", "--json")
        assert (json.loads(done.stdout)["peak"]["x"] < 300) is is_left
        assert Image.open(tmp_path / f"{word}.png").size == (600, 300)
    assert "already exists" in command("locate", tmp_path / "photo.jpg", "dog", "-o", tmp_path / "dog.png").stderr


def test_clips_map_covers_what_its_crop_would_drop(tiny_clip):
    plain = Image.new("RGB", (200, 50), "white")
    marked = plain.copy()
    marked.paste("red", (150, 0, 200, 50))
    after, before = (discod.locate(photo, "red", encoder=tiny_clip, precision="float32") for photo in (marked, plain))
    change = np.abs(after - before)
    assert change.shape == (50, 200)
    assert change[:, 150:].mean() > change[:, :50].mean()


def test_mistakes_are_named(shapes, tmp_path):
    with pytest.raises(discod.DiscodError, match=r"Cannot read absent\.png"):
        discod.locate(tmp_path / "absent.png", "bird")
    with pytest.raises(discod.DiscodError, match="empty"):
        discod.locate(shapes("red", "star", 1)[0], " ")
