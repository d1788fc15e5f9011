"""The notebook runs from a clean kernel and finds what its text says."""

import nbformat
from helpers import ROOT
from nbclient import NotebookClient


def test_the_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/which-ghash-leaks.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 7
    printed = " ".join(" ".join(output.get("text", "") for output in outputs).split())
    assert printed.count(printed.split("true H ")[1][:32]) == 2
    for finding in [
        "gcm-nct timing leak",
        "gcm-ctp timing pass",
        "gcm-ctp 1 sequences",
        "no whole loop",
    ]:
        assert finding in printed
