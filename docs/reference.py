"""Build the searchable reference from the docstrings, with pdoc. Run it as `python3 dev.py docs [FOLDER]`."""

from __future__ import annotations

import argparse
import importlib
import inspect
import re
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from pdoc import doc, render

import msjax.compat
from msjax.compat.paths import MODULES
from msjax.nn.layers.held_operator import held_operator

# The namespaces that MindSpore documents. Its deeper paths offer the same objects again.
NAMESPACES = """
    amp common.initializer communication communication.comm_func context dataset dataset.audio dataset.config
    dataset.text dataset.transforms dataset.vision dtype experimental.optim experimental.optim.lr_scheduler log
    mindrecord mint mint.distributed mint.linalg mint.nn mint.nn.functional mint.optim mint.special nn
    nn.probability.bijector nn.probability.bnn_layers nn.probability.distribution nn.probability.dpn
    nn.probability.infer nn.probability.toolbox nn.probability.transforms numpy numpy.fft onnx ops parallel profiler
    runtime scipy.fft scipy.linalg scipy.optimize scipy.sparse.linalg train
"""
PAGES = ["mindspore", *(f"mindspore.{name}" for name in NAMESPACES.split())]
_DOT = r'<span class="o">\.</span>'
# In a highlighted signature, the path of the file that defines a class, as in `msjax.core.tensor.Tensor`.
_DEFINING_PATH = re.compile(f'<span class="n">msjax</span>{_DOT}(<span class="n">[a-z_]+</span>{_DOT})*')


def _is_ours(value: object) -> bool:
    """Whether it belongs to the API, and is not a submodule or something that a source file merely imports."""
    owner = getattr(value, "__module__", "msjax")
    return not inspect.ismodule(value) and str(owner).startswith(("msjax", "mindspore"))


def _page(name: str) -> doc.Module:
    """pdoc reads a module's own variables, and those of `mindspore` are looked up on demand. So it gets a copy."""
    served = importlib.import_module(name)
    public = sorted((item for item in dir(served) if not item.startswith("_")), key=str.lower)
    if "msjax" in (sources := MODULES[name.removeprefix("mindspore")])[1:]:  # the top has a page of its own
        own = [importlib.import_module(source) for source in sources if source != "msjax"]
        public = [item for item in public if any(hasattr(source, item) for source in own)]
    members = {item: value for item in public if _is_ours(value := getattr(served, item))}
    copy = ModuleType(name, served.__doc__)
    vars(copy).update(members, __all__=list(members))
    return doc.Module(copy)


def _choose_members(pages: Iterable[doc.Module]) -> None:
    """Leave out a layer's held operators, and list what a class inherits from bases with no entry, as Tensor does."""
    classes = [entry for page in pages for entry in page.classes]
    listed = {entry.obj for entry in classes}
    for entry in classes:
        described = {base for parent in entry.obj.__mro__[1:] if parent in listed for base in parent.__mro__}
        for name, member in list(entry.members.items()):
            owner = next((base for base in entry.obj.__mro__ if name in vars(base)), object)
            if isinstance(vars(owner).get(name), held_operator):
                del entry.members[name]
            elif _is_ours(owner) and owner not in described:
                member.taken_from = (entry.modulename, member.qualname)


def build(folder: Path, names: Iterable[str] = PAGES) -> None:
    """Write a page for each namespace, an index, and the data of the search box."""
    msjax.compat.install()
    render.configure(docformat="google", show_source=False, footer_text=f"msjax {msjax.__version__}")
    pages = {name: _page(name) for name in names}
    _choose_members(pages.values())
    files = {f"{name.replace('.', '/')}.html": render.html_module(page, pages) for name, page in pages.items()}
    files |= {"index.html": render.html_index(pages), "search.js": render.search_index(pages)}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(_DEFINING_PATH.sub("", text), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "build" / "reference")
    folder = parser.parse_args().folder.resolve()
    build(folder)
    print(f"Open {(folder / 'index.html').as_uri()}")
