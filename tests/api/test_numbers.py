"""`compare --by` a column of numbers."""

import numpy as np
import pandas as pd
import pytest

import discod


@pytest.fixture(scope="module")
def losses(shared):
    """A model does worse on forests. One of two cameras took most of them."""
    paths = [path for name in ("street", "forest") for path in sorted((shared / "scenes" / name).iterdir())[4:20]]
    loss = np.linspace(0.01, 0.32, 32).round(2)
    loss[[14, 17]] = loss[[17, 14]]
    return pd.DataFrame({"path": paths, "loss": loss})


def test_low_is_compared_with_high_and_charted(losses, command, tmp_path):
    losses.assign(loss=losses.loss.astype(str).str.replace(".", ",")).to_csv(tmp_path / "t.csv", sep=";", index=False)
    done = command("compare", tmp_path / "t.csv", "--by", "loss", "-o", tmp_path / "run")
    result = discod.load(tmp_path / "run")
    low, high = result.sets
    assert [(one.name, one.image_count) for one in result.sets] == [("low loss", 16), ("high loss", 16)]
    assert (low.distinct[0].label, high.distinct[0].label) in (("street", "forest"), ("street", "woods"))
    assert result.axis.ranges == [["0,01", "0,16"], ["0,17", "0,32"]] and "Low loss is 0,16 or less" in done.stdout
    assert high.distinct[0].along == pytest.approx(high.distinct[0].coverage, abs=1e-4)
    assert "from low to high loss" in (tmp_path / "run/report.html").read_text()


def test_a_column_that_explains_as_well_as_a_word_wins(losses):
    cameras = ["north"] * 16 + ["south"] * 16
    changes = discod.compare(losses.assign(camera=cameras), by="loss").changes
    assert [(change.label, change.share) for change in changes if change.set == "high loss"] == [
        ("camera = south", 15 / 16)
    ]


def test_a_cell_that_is_no_number_is_named(losses):
    with pytest.raises(discod.DiscodError, match=r"'oops' in row \d+ is no number"):
        discod.compare(losses.assign(loss=["oops", *losses.loss[1:]]), by="loss")


def test_a_spreadsheets_error_in_a_column_of_numbers_is_named(folder_of):
    files = sorted(folder_of("stars", "red", "star", 30).iterdir())
    table = pd.DataFrame({"path": files, "loss": ["#DIV/0!", *(str(n / 7) for n in range(29))]})
    with pytest.raises(discod.DiscodError, match="#DIV/0!"):
        discod.compare(table, by="loss")
