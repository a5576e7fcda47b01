"""What `importlib.metadata` says of the package `mindspore`, where msjax stands in for it."""

from __future__ import annotations

import sys
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from typing import Any

from msjax.base import versions


class _StandIn(Distribution):
    def read_text(self, filename: str) -> str | None:
        fields = f"Name: mindspore\nVersion: {versions.full_version()}\nSummary: MindSpore's API, provided by msjax\n"
        return {"METADATA": f"Metadata-Version: 2.1\n{fields}", "top_level.txt": "mindspore\n"}.get(filename)

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).with_name("shim") / path


def distributions(context: DistributionFinder.Context | None) -> list[Distribution]:
    """Answer a search of `sys.path`, but not one of given folders, such as pip makes."""
    context = context or DistributionFinder.Context()
    return [_StandIn()] if (context.name or "mindspore").lower() == "mindspore" and context.path is sys.path else []
