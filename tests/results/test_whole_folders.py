"""A saved folder is the whole old one or the whole new one, at whatever point the process dies."""

import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import discod
from discod.files import write_together

OLD = {"record": b"old", "report": b"old", "dropped": b"old"}
NEW = {"record": b"new", "report": b"new", "added": b"new"}
# It dies before the Nth thing that it asks of the file system, with no cleaning up, as if killed.
DYING = f"""import itertools, os, sys
from pathlib import Path
from discod.files import write_together
for folder in map(Path, sys.argv[1:]):
    if os.fork() == 0:
        steps = itertools.count()
        sys.addaudithook(lambda *_: next(steps) == int(folder.name) and os._exit(9))
        write_together(folder, {NEW!r} | {{"dropped": None}})
        os._exit(0)
    print(os.wait()[1])
"""


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file() and file.name[0] != "."}


@pytest.mark.parametrize("old", [{}, OLD])
def test_a_kill_at_each_step(tmp_path, old):
    folders = [tmp_path / str(step) for step in range(120)]
    for folder in folders:
        folder.mkdir()
        for name, content in (old | {"mine": b"the user's"}).items():
            (folder / name).write_bytes(content)
    statuses = subprocess.run([sys.executable, "-c", DYING, *folders], capture_output=True, check=True).stdout.split()
    assert statuses[0] != b"0" == statuses[-1]
    states = [files_in(folder) for folder in folders]
    assert [state for state, _ in itertools.groupby(states)] == [side | {"mine": b"the user's"} for side in (old, NEW)]
    for folder in folders:  # the next save clears up
        write_together(folder, {"record": b"next"})
        assert not any(file.is_symlink() or file.name[0] == "." for file in folder.iterdir())


def test_a_file_system_with_no_links(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    write_together(tmp_path, OLD)
    monkeypatch.setattr(Path, "symlink_to", refuse)
    write_together(tmp_path, NEW | {"dropped": None})
    assert files_in(tmp_path) == NEW


def test_ctrl_c_at_each_step_of_overwriting_a_run(folder_of, tmp_path, monkeypatch):
    star, circle, heart = (folder_of(shape, "red", shape) for shape in ("star", "circle", "triangle"))
    old, new, replace = discod.compare(star, circle), discod.compare(star, heart), os.replace
    old.save(tmp_path / "old", thumbnails=False)
    new.save(tmp_path / "new", thumbnails=False)
    wholes, outcomes = [files_in(tmp_path / name) for name in ("old", "new")], set()
    for stop in range(8):
        steps, folder = itertools.count(), shutil.copytree(tmp_path / "old", tmp_path / f"run{stop}")

        def interrupted(*paths, stop=stop, steps=steps):
            if next(steps) == stop:
                raise KeyboardInterrupt
            replace(*paths)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(os, "replace", interrupted)
            new.save(folder, overwrite=True, thumbnails=False)
        outcomes.add(wholes.index(files_in(folder)))
    assert outcomes == {0, 1}
