"""MindSpore's strategy files, in protobuf or JSON, which say how each Parameter of a job was cut."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msjax.base.errors import bad_value, unsupported
from msjax.base.protobuf import message_classes
from msjax.core.parameter import Parameter
from msjax.core.parts import tiling_in_programs
from msjax.runtime import parallel_context
from msjax.runtime.processes.tiling import Tiling
from msjax.train.checkpoint.disk import make_directory, path_text, replace

__all__ = ["build_searched_strategy", "merge_pipeline_strategys"]

_NUMBERS = ("field", "opt_weight_shard_step", "opt_weight_shard_size")
_LISTS = ("dev_matrix", "tensor_map", "param_split_shape", "indices_offset")


@functools.cache
def messages() -> dict[str, Any]:
    layout = {
        "Counts": ["repeated uint32 dim"],
        "Axes": ["repeated int32 dim"],
        "Sizes": ["repeated int64 dim"],
        "ParallelStrategys": ["uint32 stage", "repeated Counts parallel_strategy"],
        "ParallelStrategyItem": ["string node_name", "ParallelStrategys parallel_strategys"],
        "ParallelLayouts": [
            *(
                f"repeated {kind} {name}"
                for kind, name in zip(("Counts", "Axes", "Sizes", "Sizes"), _LISTS, strict=True)
            ),
            *(f"int32 {name}" for name in _NUMBERS),
        ],
        "ParallelLayoutItem": ["string param_name", "ParallelLayouts parallel_layouts"],
        "ParallelStrategyMap": [
            "uint32 current_stage",
            "repeated ParallelStrategyItem parallel_strategy_item",
            "repeated ParallelLayoutItem parallel_layout_item",
        ],
    }
    return message_classes("proto2", layout)


def ParallelStrategyMap() -> Any:
    """Return an empty protobuf message in the format of a strategy file."""
    return messages()["ParallelStrategyMap"]()


def _layout_from(fields: Mapping[str, Any]) -> Any:
    layout = messages()["ParallelLayouts"](**{name: fields.get(name, 0) for name in _NUMBERS})
    for name in _LISTS:
        given = fields.get(name, [])
        # A map with several axes for one has a list for each, and then an empty one, so that there are at least two.
        for numbers in [*given, []] if given and isinstance(given[0], list) else [given]:
            getattr(layout, name).add(dim=numbers)
    return layout


def _fields_of(layout: Any) -> dict[str, Any]:
    lists = {name: [[*item.dim] for item in getattr(layout, name)] for name in _LISTS}
    flat = {name: [*filter(None, x)] if len(x) > 1 else x[0] if x else [] for name, x in lists.items()}
    return flat | {name: getattr(layout, name) for name in _NUMBERS}


def _read(path: Any) -> tuple[dict[str, Any], int]:
    """Return the layouts by name, and the stage of the pipeline that wrote them."""
    from google.protobuf.message import DecodeError

    file = Path(path_text("strategy_filename", path))
    if not file.is_file() or not (content := file.read_bytes()):
        raise bad_value(f"the strategy file '{file.absolute()}' is missing or empty. Check the path.")
    try:
        if file.suffix.lower() == ".json":
            found = json.loads(content)
            stages = [item["stage"] for item in found.get("parallel_strategy_item", {}).values()]
            layouts = {name: _layout_from(item) for name, item in found.get("parallel_layout_item", {}).items()}
        else:
            found = messages()["ParallelStrategyMap"].FromString(content)
            stages = [item.parallel_strategys.stage for item in found.parallel_strategy_item]
            layouts = {item.param_name: item.parallel_layouts for item in found.parallel_layout_item}
    except (DecodeError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise bad_value(
            f"'{file}' is not a strategy file, in JSON if it ends so and else in protobuf: {error}."
        ) from None
    return layouts, stages[0] if stages else 0


def _write(path: str, layouts: Mapping[str, Any]) -> None:
    """MindSpore's tools take the stage from the first operator, so the file lists one."""
    if path.lower().endswith(".json"):
        items = {name: _fields_of(layout) for name, layout in layouts.items()}
        operators = {"program": {"stage": 0, "parallel_strategy": []}}
        whole = {"current_stage": 1, "parallel_strategy_item": operators, "parallel_layout_item": items}
        content = json.dumps(whole).encode()
    else:
        message = ParallelStrategyMap()
        message.current_stage = 1
        message.parallel_strategy_item.add(node_name="program").parallel_strategys.stage = 0
        for name, layout in layouts.items():
            message.parallel_layout_item.add(param_name=name, parallel_layouts=layout)
        content = message.SerializeToString()
    make_directory(os.path.dirname(path := os.path.realpath(path)))
    replace(path, lambda temporary: Path(temporary).write_bytes(content))


def build_searched_strategy(strategy_filename: str | os.PathLike[str] | None) -> dict[str, Any] | None:
    """Return the layout of each Parameter in a strategy file, by name, as a protobuf message."""
    return None if strategy_filename is None else _read(strategy_filename)[0]


def merge_pipeline_strategys(src_strategy_dirs: str | os.PathLike[str], dst_strategy_file: str) -> None:
    """Join the strategy files in a folder, which the ranks of a pipeline wrote, into one for all its stages."""
    if not (folder := Path(path_text("src_strategy_dirs", src_strategy_dirs))).is_dir():
        raise NotADirectoryError(f"For 'merge_pipeline_strategys', '{folder}' is not a folder.")
    target = Path(path_text("dst_strategy_file", dst_strategy_file)).resolve()
    files = [x for x in sorted(folder.iterdir()) if x.suffix.lower() in (".ckpt", ".json") and x.resolve() != target]
    if not (stages := {stage: layouts for layouts, stage in map(_read, files)}):
        raise bad_value(f"'{folder}' has no strategy file that ends in .ckpt or .json.")
    _write(str(target), {f"{stage}-{name}": x for stage in sorted(stages) for name, x in stages[stage].items()})


def layout_tiling(name: str, layout: Any) -> Tiling:
    """Return a layout as a tiling. The optimizer cuts each part's first axis among the ranks that repeat it."""
    fields = _fields_of(layout)
    if fields["param_split_shape"] or fields["field"]:
        raise unsupported(f"the cut of '{name}' into unequal parts or by fields")
    sizes, maps = fields["dev_matrix"] or [1], [x if isinstance(x, list) else [x] for x in fields["tensor_map"]]
    try:
        plain = Tiling(tuple(sizes), tuple(tuple(len(sizes) - 1 - x for x in m if x != -1) for m in maps))
        plain.checked(len(maps))
    except ValueError:
        raise bad_value(f"the layout of '{name}' maps {fields['tensor_map']} on the devices {sizes}.") from None
    if not (fields["opt_weight_shard_step"] and (group := fields["opt_weight_shard_size"])):
        return plain
    group = math.prod(sizes) // math.prod(plain.counts) if group == -1 else group
    grid: list[int] = []  # with each axis as two, of which the finer is the optimizer's
    for axis in reversed(range(len(sizes))):
        taken = 1 if any(axis in cut for cut in plain.cuts) else math.gcd(sizes[axis], group)
        grid[:0], group = [sizes[axis] // taken, taken], group // taken
    if group != 1 or not maps:
        raise bad_value(f"the optimizer's cut of '{name}' does not fit the devices {sizes}.")
    first, *others = (tuple(2 * axis for axis in cut) for cut in plain.cuts)
    return Tiling(tuple(grid), ((*first, *range(1, len(grid), 2)), *others)).simplified()


class Strategy(NamedTuple):
    """How a job's Parameters were cut, and in which stage of its pipeline each was first held."""

    tilings: dict[str, Tiling]
    stage_of: dict[str, int]
    stages: int

    @property
    def stage_size(self) -> int:
        return max((math.prod(tiling.grid) for tiling in self.tilings.values()), default=1)

    @property
    def size(self) -> int:
        return self.stages * self.stage_size


def strategy_from(source: Any) -> Strategy:
    """Take a file, what `build_searched_strategy` made of one, or None for a single device."""
    layouts = source if isinstance(source, dict) else build_searched_strategy(source) or {}
    if source is not None and not layouts:
        raise bad_value(f"the strategy {source!r} has no layouts of Parameters.")
    found = []
    for key, layout in layouts.items():
        stage, dash, name = key.partition("-")
        found.append((int(stage), name, layout) if dash and stage.isdecimal() else (0, key, layout))
    found.sort(key=lambda item: -item[0])
    stages = {stage for stage, _, _ in found} or {0}
    if absent := sorted(set(range(max(stages))) - stages):
        raise bad_value(f"the strategy lacks the stages {absent} of its pipeline. Merge the files of all stages.")
    tilings = {name: layout_tiling(name, layout) for _, name, layout in found}
    return Strategy(tilings, {name: stage for stage, name, _ in found}, len(stages))


_saved: dict[str, dict[str, Tiling]] = {}  # by path, since a job has several programs


def _save_if_asked(state: Iterable[Any]) -> None:
    if path := parallel_context.strategy_file("save"):
        tilings = _saved.setdefault(os.path.realpath(path), {})
        tilings |= {x.name: tiling_in_programs(x) for x in state if isinstance(x, Parameter)}
        fields = {name: {"dev_matrix": [*x.grid], "tensor_map": x.tensor_map} for name, x in tilings.items()}
        _write(path, {name: _layout_from(given) for name, given in fields.items()})


parallel_context.layout_listeners.append(_save_if_asked)
