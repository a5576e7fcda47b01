"""Switches in the environment, chiefly the release of MindSpore that settles the calls with two meanings."""

import os

VERSIONS = ("2.10", "1.8")

version = os.environ.get("MSJAX_API") or VERSIONS[0]
if version not in VERSIONS:
    raise ValueError(f"MSJAX_API={version!r} is not a version that msjax follows. Set it to 2.10 or 1.8, or unset it.")


def is_v1() -> bool:
    """Whether `MSJAX_API=1.8` is in force. Ask in functions and layers, never in a kernel, whose trace is cached."""
    return version == "1.8"


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "0")
