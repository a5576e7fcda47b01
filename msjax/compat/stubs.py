"""Stubs of the `mindspore` package, for editors and type checkers, which cannot follow the import hook.

A stub only re-exports the sources that `paths.py` gives its module, so a new name needs no new stub. After a change to
that table, run `python3 dev.py stubs`.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msjax.compat.paths import FUNCTIONS_FIRST, MODULES

PACKAGE = Path(__file__).with_name("shim") / "mindspore"
_HEADER = "# Written by `python3 dev.py stubs`.\n# mypy: ignore-errors\n"


def render(modules: Mapping[str, tuple[str, ...]] = MODULES) -> dict[str, str]:
    """Return the text of each stub, by its path inside the package."""
    children: dict[str, set[str]] = {path: set() for path in modules}
    for path in modules:
        while path:
            path, _, child = path.rpartition(".")
            children.setdefault(path, set()).add(child)
    stubs = {}
    for path, names in children.items():
        shown = [f"{name} as {name}" for name in sorted(names) if f"{path}.{name}" not in FUNCTIONS_FIRST]
        imports = [f"from . import {', '.join(shown)}"] if shown else []
        imports += [f"from {source} import *" for source in modules.get(path, ())]
        # Where two imports bring one name, mypy keeps the first, and Pyright and Jedi the last. So they are listed
        # forwards and then backwards, and all three choose as the import hook does.
        lines = imports + imports[-2::-1]
        if path in ("", ".version"):
            lines.append("__version__: str")
        # Pyright warns of a stub that has no source, unless it is a folder's.
        stubs["/".join([*path.split(".")[1:], "__init__.pyi"])] = _HEADER + "".join(f"{line}\n" for line in lines)
    return stubs


def write(package: Path = PACKAGE) -> None:
    """Replace the stubs in a folder with current ones."""
    for old in sorted(package.rglob("*"), reverse=True):
        if old.suffix == ".pyi":
            old.unlink()
        elif old.is_dir() and not any(old.iterdir()):
            old.rmdir()
    for name, text in render().items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text, newline="\n")


if __name__ == "__main__":
    write()
