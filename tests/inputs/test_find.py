import pytest
from PIL import Image

import discod
from discod import DiscodError
from discod.inputs.images.find import find_images


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(root / name, "PNG")


def found(given, root):
    return [path.relative_to(root).as_posix() for path in find_images(given, "A")]


def test_clutter_is_ignored_and_odd_suffixes_are_kept(tmp_path):
    make(tmp_path, "a.JPG", "b.jfif", "c", "Thumbs.db", ".DS_Store", "._a.jpg", ".ipynb_checkpoints/a.jpg", "a.txt")
    assert found(tmp_path, tmp_path) == ["a.JPG", "b.jfif", "c"]


def test_odd_names_and_link_loops_give_each_file_once(tmp_path):
    root = tmp_path / "photos [2024]"
    make(root, "é <b>.png", "sub folder/x.png")
    (root / "sub folder" / "loop").symlink_to(root)
    assert found(str(root), root) == ["sub folder/x.png", "é <b>.png"]
    assert found(f"{root}/**/*.png", root) == ["sub folder/x.png", "é <b>.png"]


def test_globs_and_lists(tmp_path):
    make(tmp_path, "cats/1.jpg", "cats/2.png", "cats/._1.jpg")
    assert found(f"{tmp_path}/cats/*.jpg", tmp_path) == ["cats/1.jpg"]
    assert discod.inspect(f"{tmp_path}/cats/*.jpg", sample=0).name == "cats"
    assert found([tmp_path / "cats/2.png", tmp_path / "cats"], tmp_path) == ["cats/2.png", "cats/1.jpg"]


@pytest.mark.parametrize("name", ["missing", "empty", "empty/*.jpg"])
def test_nothing_there_is_an_error_that_names_it(tmp_path, name):
    (tmp_path / "empty").mkdir()
    with pytest.raises(DiscodError) as error:
        find_images(tmp_path / name, "A")
    assert name in str(error.value)


@pytest.mark.parametrize("given", [3, [3], [], ""])
def test_what_is_no_set_is_refused(given):
    with pytest.raises(DiscodError):
        find_images(given, "A")
