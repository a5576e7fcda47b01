"""`msjax info`: the versions, devices and folders that a program would get."""

from __future__ import annotations

import platform
from importlib import metadata

import jax

import msjax
from msjax.base import versions
from msjax.base.wide_types import is_wide
from msjax.runtime import devices


def main() -> int:
    chosen = devices.current()  # this also settles the cache
    facts = {
        "msjax": msjax.__version__,
        "MindSpore API": f"{versions.version} (MSJAX_API takes {versions.RELEASES[0]} to {versions.LATEST})",
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{package: metadata.version(package) for package in ("jax", "jaxlib", "numpy")},
        "devices": ", ".join(f"{devices.target_of(x)} {x.id} ({x.device_kind})" for x in jax.local_devices()),
        "runs on": devices.describe(chosen),
        "64-bit types": "on" if is_wide() else "off",
        "compile cache": jax.config.values["jax_compilation_cache_dir"] or "off",
    }
    for name, fact in facts.items():
        print(f"{name:<15}{fact}")
    return 0
