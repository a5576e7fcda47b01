"""Every example in a docstring runs, in an empty folder, and gives what it shows."""

import ast
import doctest
import importlib
from pathlib import Path

import numpy as np
import pytest

import msjax.compat
from msjax.communication import GlobalComm
from msjax.runtime import parallel_context

SOURCE = Path(msjax.__file__).parent
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def examples():
    """Read the files, and import none: `doctest`'s own finder skips what is published under another module's name."""
    for path in sorted(SOURCE.rglob("*.py")):
        text = path.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(text)) if ">>>" in text else ():
            if isinstance(node, DOCUMENTED) and ">>>" in (docstring := ast.get_docstring(node) or ""):
                name = f"{path.relative_to(SOURCE).as_posix()}:{getattr(node, 'name', '')}"
                test = doctest.DocTestParser().get_doctest(docstring, {}, name, str(path), node.body[0].lineno - 1)
                yield pytest.param(test, id=name)


@pytest.mark.parametrize("test", list(examples()))
def test_an_example_gives_what_it_shows(test, tmp_path, monkeypatch, request):
    msjax.compat.install()
    import mindspore as ms

    monkeypatch.chdir(tmp_path)
    request.addfinalizer(parallel_context.reset_auto_parallel_context)
    for name in ("INITED", "BACKEND", "WORLD_COMM_GROUP"):  # restored after an example has joined a job
        monkeypatch.setattr(GlobalComm, name, getattr(GlobalComm, name))
    test.globs = {"ms": ms, "nn": ms.nn, "ops": ms.ops, "Tensor": ms.Tensor, "np": np}
    report = []
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test, out=report.append)
    assert result.attempted and not result.failed, "".join(report)


def most_used(count):
    rows = (SOURCE.parent / "conformance" / "demand.tsv").read_text(encoding="utf-8").splitlines()
    return [row.partition("\t")[0] for row in rows[1 : count + 1]]


def test_each_of_the_most_used_names_has_an_example():
    """A constant such as GRAPH_MODE can hold no docstring, so its example is on what holds it."""
    msjax.compat.install()
    lacking = []
    for name in most_used(200):
        holder = value = importlib.import_module("mindspore")
        for part in name.split(".")[1:]:
            holder, value = value, getattr(value, part)
        if not isinstance(value, (int, str)):
            has_example = ">>>" in (value.__doc__ or "")
        else:
            has_example = name.rpartition(".")[2] in holder.__doc__ and ">>>" in holder.__doc__
        if not has_example:
            lacking.append(name)
    assert not lacking
