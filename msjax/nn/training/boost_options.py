"""What a `boost_level` and a `boost_config_dict` ask for."""

from __future__ import annotations

from typing import Any, ClassVar

from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import unsupported

_METHODS = ("less_bn", "grad_freeze", "adasum", "grad_accumulation", "dim_reduce", "loss_scale_group")
LEVELS = {"O0": (), "O1": _METHODS[:2], "O2": _METHODS[:3]}
_DEFAULTS = {
    "fn_flag": True, "gc_flag": True, "param_groups": 10, "freeze_type": 1, "freeze_p": 0.7, "total_steps": 65536,
    "device_number": 8, "grad_accumulation_step": 1, "gradient_split_groups": None,
}  # fmt: skip


class BoostOptions:
    """The methods that are switched on, in `boost_config`, and their settings.

    MindSpore's boosted steps take no options, so they follow the instance that was made last.
    """

    latest: ClassVar[BoostOptions]

    def __init__(self, level: str = "O0", boost_config_dict: dict[str, Any] | str | None = "") -> None:
        self.level, self.boost_config_dict = check_choice("boost_level", level, LEVELS), boost_config_dict
        sections: Any = check_type("boost_config_dict", boost_config_dict or {}, dict)
        for name, section in sections.items():
            check_type(check_choice("a key of boost_config_dict", name, ("boost", "common", *_METHODS)), section, dict)
        switches = sections.get("boost", {})
        mode = check_choice("mode", switches.get("mode", "auto"), ("auto", "manual", "enable_all", "disable_all"))
        by_mode = {"enable_all": _METHODS, "disable_all": ()}.get(mode, LEVELS[level])
        self.boost_config = {
            name: check_bool(name, switches[name]) if mode == "manual" and name in switches else name in by_mode
            for name in _METHODS
        }
        for name in ("dim_reduce", "loss_scale_group"):
            if self.boost_config[name] and level != "O0":
                raise unsupported(f"boost's '{name}'. Choose the other methods with the mode 'manual'")
        self.settings: dict[str, Any] = dict(_DEFAULTS)
        for name, section in sections.items():
            if name == "common" or self.boost_config.get(name):
                self.settings |= {key: value for key, value in section.items() if key in _DEFAULTS}
        self.device_number = check_int("device_number", self.settings["device_number"], 1)
        self.grad_accumulation_step = check_int("grad_accumulation_step", self.settings["grad_accumulation_step"])
        self.gradient_groups = self.settings["gradient_split_groups"]
        BoostOptions.latest = self


BoostOptions()
