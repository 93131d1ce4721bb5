"""Each notebook runs from the bundled data, and its prose agrees with what it computes."""

import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

# Notices that a fresh machine gives once, and that say nothing of a notebook.
PREAMBLE = r"""
import logging, warnings
warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing")
logging.getLogger("matplotlib.font_manager").setLevel("ERROR")
"""

# What each notebook says in words. This runs in its kernel, after its last cell.
CLAIMS = {
    "1-quick-start": """
assert followers.index[0] == "libc6"
assert listed["default"] < listed["by probability"]
scores = fit.diagnose(test).scores
gain = scores.table.iloc[0] - scores.table.iloc[1]
assert gain["perplexity"] < 0 < min(gain["recall@20"], gain["ndcg@20"])
assert scores.by_chains.iloc[-1] < scores.by_chains.iloc[0]
""",
    "2-paper-experiment": """
table = twelve.table
assert len(table) == 12
assert (table["high"] >= 0).all()
assert (table["low"] > 0.05).sum() >= 3
row = both_ways.table.iloc[1]
assert row["own_path_change"] < row["change"] - 0.0941
assert row["change"] > 0
assert celebrities["top tens, with the path"].sum() < celebrities["top tens, edges put back"].sum()
assert statistics["ratio"]["mean followers of the writer"] > 3
assert statistics["ratio"]["mean entropy of p(z | w)"] > 1
""",
    "3-checking-a-derivation": """
assert abs(by_formula - by_averaging) < 0.1
assert abs(by_formula - derived.log_joint({"z": z})) < 1e-6
assert mended and not wrong
assert f"{b.sum():.7g}" in wrong.failures[0].detail
assert gaps["NUTS"] < 0.01 and gaps["SVI"] > 2 * gaps["NUTS"]
distance = paper.to_frame().set_index("rule")["error"]
assert distance["exact"] < 1e-6 < 0.01 < distance["published"]
""",
    "4-diagnosing-a-fit": """
assert short.diagnose().status == "run longer"
assert all(chain.trace["log_joint"][-1] > chain.trace["log_joint"][4] for chain in short.chains)
assert long.diagnose().status == "converged"
verdict = debian.diagnose(test)
assert verdict.status == "different modes"
assert verdict.scores.by_chains.iloc[-1] < verdict.scores.by_chains.iloc[0]
assert debian.stability.min() < 0.4 < debian.stability.max()
""",
    "5-limtm": """
assert (scores.loc["limtm"] > scores.loc["plsa"]).all()
assert (scores.loc["limtm"] > scores.loc["limtm, as published"]).all()
assert (scores.loc["shuffled links, believed"] < scores.loc["limtm"] - 0.05).all()
assert (scores.loc["shuffled links"] == scores.loc["plsa"]).all()
""",
}


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def complaints(notebook):
    """Errors, warnings and progress bars."""
    return [o for o in outputs(notebook) if o.output_type == "error" or o.get("name") == "stderr"]


@each_notebook
def test_notebook_runs_and_its_claims_hold(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    first, last = map(nbformat.v4.new_code_cell, (PREAMBLE, CLAIMS[path.stem]))
    notebook.cells = [first, *notebook.cells, last]
    # With no folders to search, the only kernel is this interpreter's.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, km=kernel, resources={"metadata": {"path": tmp_path}})
    client.execute(cleanup_kc=True)
    assert not complaints(notebook)


@each_notebook
def test_notebook_is_kept_with_clean_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert outputs(notebook)
    assert not complaints(notebook)
    assert "site-packages" not in path.read_text("utf-8")
    assert path.stat().st_size < 400_000
    for cell in notebook.cells:
        for target in re.findall(r"\]\((?!http)([^)#]+)", cell.source * (cell.cell_type != "code")):
            assert (path.parent / target).exists(), target


def test_every_notebook_is_there():
    assert [path.stem for path in NOTEBOOKS] == list(CLAIMS)
