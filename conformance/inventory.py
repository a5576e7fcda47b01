#!/usr/bin/env python3
"""Rewrite the table of what exists in docs/compatibility.md.

    python conformance/inventory.py --reference PYTHON

PYTHON is an interpreter with real MindSpore 2.10. Its documented functions and classes are looked up in whatever
`import mindspore` finds here.
"""

import argparse
import inspect
import json
import pkgutil
import subprocess
import tempfile
import textwrap
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs" / "compatibility.md"
START, END = "<!-- inventory -->", "<!-- /inventory -->"
SPACES = ["ops", "Tensor", "numpy", "mint", "mint.nn.functional", "mint.linalg", "mint.special", "nn", "mint.nn"]


def is_documented(owner: object, name: str, value: object) -> bool:
    """Whether MindSpore's reference has a page for it. Its internals name no platforms, or end in `_ext`."""
    text = getattr(value, "__doc__", None) or ""
    if inspect.isclass(owner):
        return "Examples" in text or "For details" in text
    is_own = name in getattr(owner, "__all__", [name]) and (inspect.isclass(value) or inspect.isroutine(value))
    return is_own and "Supported Platforms" in text and not name.endswith("_ext")


def public_names() -> dict[str, list[str]]:
    """Each namespace's documented functions and classes, leaving out those that it merely imports from elsewhere."""
    found = {}
    for space in SPACES:
        owner = pkgutil.resolve_name(f"mindspore.{space}")
        values = {name: getattr(owner, name, None) for name in dir(owner) if not name.startswith("_")}
        found[space] = [
            name
            for name, value in values.items()
            if is_documented(owner, name, value)
            and (getattr(value, "__module__", None) or "mindspore").startswith("mindspore")
        ]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reference")
    reference = parser.parse_args().reference
    if reference is None:  # this is the run under the reference
        print(json.dumps(public_names()))
        return
    with tempfile.TemporaryDirectory() as scratch:
        output = subprocess.check_output([Path(reference).absolute(), Path(__file__).resolve()], cwd=scratch, text=True)
    rows, lists = ["| Namespace | Provided | Of MindSpore 2.10's |", "|---|---|---|"], []
    from msjax.compat.unavailable import is_unavailable  # here, as the reference runs this file too

    for space, names in json.loads(output.splitlines()[-1]).items():
        owner = pkgutil.resolve_name(f"mindspore.{space}")
        lacking = [name for name in names if not hasattr(owner, name) or is_unavailable(getattr(owner, name))]
        rows.append(f"| `{space}` | {len(names) - len(lacking):,} | {len(names):,} |")
        if lacking:
            text = textwrap.fill(" ".join(f"`{name}`" for name in lacking), 120)
            lists.append(f"\n<details><summary>Missing from <code>{space}</code></summary>\n\n{text}\n\n</details>")
    before, rest = PAGE.read_text().split(START)
    PAGE.write_text("\n".join([before + START, *rows, *lists, END + rest.split(END)[1]]))
    print("\n".join(rows))


if __name__ == "__main__":
    main()
