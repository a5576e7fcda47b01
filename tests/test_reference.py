"""The reference is built from the docstrings."""

import importlib
import runpy
from pathlib import Path

import pytest

import msjax.compat

REFERENCE = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "reference.py"))


@pytest.mark.parametrize("name", REFERENCE["PAGES"])
def test_a_page_is_of_a_namespace_that_exists(name):
    msjax.compat.install()
    assert importlib.import_module(name).__doc__


def test_a_name_gets_its_text_its_inherited_methods_and_an_entry_in_the_search(tmp_path):
    REFERENCE["build"](tmp_path, ["mindspore.common.initializer", "mindspore.log"])
    page = (tmp_path / "mindspore/common/initializer.html").read_text(encoding="utf-8")
    assert "<strong>negative_slope:</strong>" in page
    assert 'id="Tensor.reshape"' in page and 'id="Any"' not in page
    assert '<span class="n">msjax</span>' not in page
    assert "mindspore.common.initializer.HeUniform" in (tmp_path / "search.js").read_text(encoding="utf-8")
