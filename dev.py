#!/usr/bin/env python3
"""Run the demo, the tests or the linters from a clone. The first use installs what they need into .venv.

python3 dev.py demo [--data DIR]
python3 dev.py test [PYTEST ARGUMENTS]
python3 dev.py lint
python3 dev.py docs [FOLDER]          build the reference, by default into build/reference
python3 dev.py stubs                  write the stubs of `mindspore` again, after a change to compat/paths.py
python3 dev.py python [ARGUMENTS]     the environment's interpreter
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def install(extra: str) -> None:
    """Install msjax with an extra, unless that has been done for this pyproject.toml."""
    stamp = ENVIRONMENT / f"installed-{extra or 'base'}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing msjax into {ENVIRONMENT}. The first time, this takes a few minutes.", file=sys.stderr)
    if not any(SCRIPTS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    target = f".[{extra}]" if extra else "."
    command = ["-m", "pip", "install", "--disable-pip-version-check", "--compile", "--editable", target]
    # pip's progress goes to stderr, so that stdout holds only what the task prints.
    subprocess.run([SCRIPTS / "python", *command], cwd=ROOT, check=True, stdout=sys.stderr)
    stamp.write_text(wanted)


def main(task: str = "", *args: str) -> int:
    tasks = {
        "demo": ("", None, [["python", "-m", "msjax", "demo", *args]]),
        "test": ("test", ROOT, [["python", "-m", "pytest", "-q", "--numprocesses=auto", *args]]),
        "lint": ("lint", ROOT, [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
        "docs": ("docs", None, [["python", str(ROOT / "docs" / "reference.py"), *args]]),
        "stubs": ("", ROOT, [["python", "-m", "msjax.compat.stubs"]]),
        "python": ("test", None, [["python", *args]]),
    }
    if task not in tasks:
        print(__doc__, file=sys.stderr)
        return 2
    extra, folder, commands = tasks[task]
    try:
        install(extra)
    except subprocess.CalledProcessError as error:
        print("The installation failed, for the reason that pip gives above.", file=sys.stderr)
        return error.returncode
    statuses = [subprocess.run([SCRIPTS / program, *rest], cwd=folder).returncode for program, *rest in commands]
    return next(filter(None, statuses), 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
