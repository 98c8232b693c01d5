import nbclient
import nbformat
import pytest

from tests.manual.pages import ROOT


@pytest.mark.slow
def test_the_notebook_runs_and_finds_its_change():
    notebook = nbclient.execute(nbformat.read(ROOT / "docs/drift.ipynb", 4))
    report, changes, table = (cell.outputs[-1].data for cell in notebook.cells if cell.get("outputs"))
    assert "What changed" in report["text/html"] and "blurry" in table["text/plain"]
    assert changes["text/plain"] == str([("blurry", "today", list(range(4, 14)))])
