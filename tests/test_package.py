import doctest
import inspect
import re
import runpy
import subprocess
import sys

import nbclient
import nbformat
import pytest
from support import ROOT

import bayeskit as bk


def files(*patterns):
    paths = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(ROOT)))


def modules_after(code):
    script = f"import sys, bayeskit as bk; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_heavy_libraries_load_only_when_needed():
    assert not modules_after("pass") & {"numpy", "pandas", "xarray"}
    fitted = modules_after("bk.replicates.score_table(bk.replicates.fit(3, [0, 3]))")
    assert not fitted & {"pymc", "pytensor", "arviz", "matplotlib"}


def test_every_public_function_is_timed():
    timed = runpy.run_path(str(ROOT / "benchmarks" / "everything_calls.py"))["CALLS"]
    for prefix in ("", "replicates.", "regression.", "sources.", "shapley."):
        family = getattr(bk, prefix[:-1], bk)
        functions = [x for x in family.__all__ if inspect.isfunction(getattr(family, x))]
        assert {prefix + name for name in functions} - set(timed) == set()


def test_imports_point_one_way():
    rank = {"_version": 0, "inputs": 0, "inference": 1, "workflow": 3}
    for path in ROOT.glob("bayeskit/*/**/*.py"):
        own, *inner = path.relative_to(ROOT / "bayeskit").parts
        pattern = rf"^ *(?:from (?:\.{{{len(inner) + 1}}}|bayeskit\.)|import bayeskit\.)(\w+)"
        for other in re.findall(pattern, path.read_text(), re.MULTILINE):
            assert rank.get(other, 2) < rank.get(own, 2), f"{path} imports {other}"


@files("README.md", "docs/*.md", "models/*.md")
def test_examples_in_the_docs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = path.read_text().replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, path.name, str(path), 0)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    assert doctest.DocTestRunner(optionflags=flags).run(examples).failed == 0


@files("examples/*.py", "models/*.py")
def test_scripts_run(path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


@files("notebooks/*.ipynb")
def test_notebooks_run(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert any(cell.get("outputs") for cell in notebook.cells), "commit it with its outputs"
    nbclient.execute(notebook, cwd=tmp_path, timeout=120)


def test_the_api_reference_is_current():
    build = runpy.run_path(str(ROOT / "docs" / "build_api.py"))["build"]
    assert build() == (ROOT / "docs" / "api.md").read_text(), "run docs/build_api.py"
