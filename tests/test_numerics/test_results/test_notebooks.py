"""Results show as tables, formulas and figures in a notebook."""

import re

import nbclient
import nbformat
import numpy as np
import pytest
from helpers.paths import DATA, EXAMPLES

import numerics

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_results_show_as_tables_and_are_shortened():
    table = numerics.sweep("soft-svm", {"delta": np.linspace(1, 2, 5000), "mu": 1, "tau": 1})
    assert table._repr_html_().count("<tr>") == 25 and "of 5,000 rows" in table._repr_html_()
    assert r"$\delta$" in table._repr_html_()
    shown = numerics.solve("soft-svm", {"delta": 2, "mu": 1, "tau": 1}, 500)._repr_html_()
    assert "0.218901732193895321865805326685028" in shown and "…" in shown and not re.search(r"\d{50}", shown)
    assert "proved" in numerics.verify("bayes-error", "error < 1/5", {"mu": "1..2"})._repr_html_()
    saved = numerics.load_network(DATA / "network-v1.json")
    assert "total weight" in saved._repr_html_()


@pytest.mark.long
def test_the_example_notebook_runs_and_shows_its_results():
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", 4)
    slow = "import time\nfrom numerics.support.progress import with_progress\n"
    slow += "for k in with_progress('steps', range(9)):\n    time.sleep(0.4)\n    if k == 4:\n        break"
    notebook.cells.append(nbformat.v4.new_code_cell(slow))
    nbclient.NotebookClient(notebook, timeout=300).execute()
    outputs = [output.data for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output]
    assert all(set(data) - {"text/plain"} for data in outputs)
    assert {"text/html", "text/markdown", "text/latex", "image/png"} <= set().union(*outputs)
    assert "<progress" in outputs[-1]["text/html"]
