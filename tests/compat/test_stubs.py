"""The stubs of `mindspore` are current, and lead an editor to what the import hook gives."""

import importlib
import inspect
import sys
from pathlib import Path

import jedi
import pytest

import msjax.compat
from msjax.compat import stubs

# A process of its own, as in an editor: this one has the import hook.
ENVIRONMENT = jedi.api.environment.SameEnvironment()


def on_disk(package):
    return {path.relative_to(package).as_posix(): path.read_text() for path in package.rglob("*.pyi")}


def editor(source):
    search = [str(Path(msjax.__file__).parents[1]), str(stubs.PACKAGE.parent), *sys.path]
    project = jedi.Project(stubs.PACKAGE.parent, sys_path=search, smart_sys_path=False)
    return jedi.Script(source, project=project, environment=ENVIRONMENT)


@pytest.fixture(autouse=True)
def _private_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path / "jedi"))


def test_the_stubs_are_current():
    assert on_disk(stubs.PACKAGE) == stubs.render(), "Run `python3 dev.py stubs`."


def test_writing_removes_old_stubs_and_nothing_else(tmp_path):
    (tmp_path / "gone").mkdir()
    (tmp_path / "gone" / "__init__.pyi").touch()
    (tmp_path / "__init__.py").touch()
    stubs.write(tmp_path)
    assert on_disk(tmp_path) == stubs.render()
    assert (tmp_path / "__init__.py").exists() and not (tmp_path / "gone").exists()


@pytest.mark.parametrize("module", ["mindspore", "mindspore.nn", "mindspore.dataset.vision.c_transforms"])
def test_an_editor_completes_every_public_name(module):
    msjax.compat.install()
    offered = {completion.name for completion in editor(f"import {module}\n{module}.").complete()}
    assert {name for name in dir(importlib.import_module(module)) if not name.startswith("_")} <= offered


@pytest.mark.parametrize("module", ["mindspore.dataset.vision", "mindspore.dataset.vision.c_transforms"])
def test_an_editor_shows_the_signature_of_the_source_that_wins(module):
    msjax.compat.install()
    (shown,) = editor(f"from {module} import Decode\nDecode(").get_signatures()
    real = inspect.signature(importlib.import_module(module).Decode)
    assert [parameter.name for parameter in shown.params] == list(real.parameters)
