"""Put msjax.pth into a wheel, but not into an editable install: Python 3.15 reports its absent folder at each start."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ShimPath(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            build_data["force_include"]["packaging/msjax.pth"] = "msjax.pth"
