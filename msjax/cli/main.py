"""The `msjax` command: running a script or module with msjax as `mindspore`, and the demo."""

from __future__ import annotations

import argparse
import gc
import importlib.util
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

import msjax
from msjax import compat
from msjax.cli import convert, info, msrun

_USAGE = """usage: msjax SCRIPT [ARGS ...]     run a MindSpore program on msjax
       msjax -m MODULE [ARGS ...]  run a module, such as pytest, in the same way
       msjax demo [--data DIR]     train a small network on handwritten digits
       msjax msrun [FLAGS] SCRIPT  run a program as a job of several processes
       msjax check [--json] PATH   list what a project needs that msjax lacks
       msjax convert IN OUT        turn a .mindir file into a .onnx or .stablehlo one
       msjax info                  print versions and devices
       msjax --version"""


def _choose_msjax() -> None:
    gc.freeze()  # all that exists so far lives until the end, so no collection need look at it, nor the exit
    compat.install()
    # Processes that multiprocessing spawns inherit sys.path, and so choose msjax too.
    sys.path.insert(0, str(Path(compat.__file__).with_name("shim")))


def _run_module(module: str, args: Sequence[str]) -> int:
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    if importlib.util.find_spec(module.partition(".")[0]) is None:
        return _refuse(f"there is no module named {module!r}. Install it, or run from the folder that holds it.")
    _choose_msjax()
    sys.argv = [module, *(["-p", "msjax.compat.pytest_plugin"] if module == "pytest" else []), *args]
    runpy.run_module(module, run_name="__main__", alter_sys=True)
    return 0


def _run_script(script: str, args: Sequence[str]) -> int:
    if not os.path.exists(script):
        return _refuse(f"there is no file {script!r}.\n{_USAGE}")
    sys.path[0] = str(Path(script).resolve().parent)  # where Python itself would have put the script's folder
    _choose_msjax()
    sys.argv = [script, *args]
    runpy.run_path(script, run_name="__main__")
    return 0


def _run_demo(args: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("msjax demo", description="Train a small convolutional network in GRAPH_MODE.")
    parser.add_argument("--data", type=Path, metavar="DIR", help="train LeNet-5 on the MNIST idx files in DIR")
    data = parser.parse_args(args).data
    _choose_msjax()
    import msjax.cli.demo.train as train  # the demo is a MindSpore program, so it needs the import hook first
    from msjax.cli.demo.digits import load_mnist, load_uci
    from msjax.dataset.rows import PipelineError

    try:
        splits = load_uci() if data is None else load_mnist(data)
    except (OSError, ValueError, PipelineError) as error:
        return _refuse(str(error))
    train.main(*splits)
    return 0


def _refuse(message: str) -> int:
    print(f"msjax: {message}", file=sys.stderr)
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    match list(sys.argv[1:] if argv is None else argv):
        case ["-h" | "--help"]:
            print(_USAGE)
            return 0
        case ["--version"]:
            print(f"msjax {msjax.__version__}")
            return 0
        case ["demo", *args]:
            return _run_demo(args)
        case ["msrun", *args]:
            return msrun.main(args)
        case ["check", *args]:
            from msjax.cli.check import command

            return command.main(args)
        case ["convert", *args]:
            return convert.main(args)
        case ["info"]:
            return info.main()
        case ["-m", module, *args]:
            return _run_module(module, args)
        case [script, *args] if not script.startswith("-"):
            return _run_script(script, args)
        case _:
            return _refuse(f"give a script, -m MODULE or demo.\n{_USAGE}")
