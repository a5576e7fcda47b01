"""Loading, joining and cutting anew the checkpoints that the ranks of a job saved in parts."""

from __future__ import annotations

import dataclasses
import json
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_value, named, unsupported
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor, wrap
from msjax.nn.cell.cell import Cell
from msjax.nn.training.auto_parallel import options_of
from msjax.runtime import devices, parallel_context
from msjax.runtime.processes.multiprocess import agree, everyone
from msjax.runtime.processes.tiling import Tiling
from msjax.train.checkpoint.disk import make_directory, path_text, replace
from msjax.train.checkpoint.loading import Prefixes, load_checkpoint
from msjax.train.checkpoint.part_files import Member, note_of
from msjax.train.checkpoint.part_sets import Files, Value, overlap, set_among, set_in, stamp_of, values_of
from msjax.train.checkpoint.restoring import assign, plan
from msjax.train.checkpoint.saving import FORMATS, cipher_for, writer
from msjax.train.checkpoint.strategy_files import Strategy, layout_tiling, strategy_from

__all__ = [
    "load_distributed_checkpoint", "transform_checkpoints", "transform_checkpoint_by_rank", "rank_list_for_transform",
    "merge_sliced_parameter", "load_segmented_checkpoints", "unified_safetensors",
]  # fmt: skip

Location = str | os.PathLike[str]
Values = Mapping[str, Value | str]
_NAME_MAP = "param_name_map.json"
_UNIFIED_BYTES = 3 << 30  # of one file, all of which the safetensors library holds in memory to write it


def _load(network: Any, values: Values, strict: bool) -> None:
    """Join one tensor at a time, of which a Parameter that is cut keeps only its part."""
    saved = {name: None if isinstance(value, str) else value for name, value in values.items()}
    for parameter, name in plan(network, saved, strict).sources.items():
        assign(parameter, wrap(devices.put(np.asarray(values[name]))))


def _save_share(values: Values, target: Strategy, member: Member, path: str, format: str) -> None:
    """Save what one rank holds under `target`. Every stage of a pipeline gets all the names."""
    share: dict[str, Any] = dict(values)
    parts = {}
    for name, value in values.items():
        if isinstance(value, Value) and (tiling := target.tilings.get(name)) and math.prod(tiling.counts) > 1:
            if not tiling.divides(value.shape):
                raise bad_value(f"'{name}' has shape {value.shape}, which cannot be cut into {tiling.counts} parts.")
            share[name] = dataclasses.replace(value, region=tiling.region(member.rank, value.shape))
            parts[name] = tiling, tiling.part_shape(value.shape)
    make_directory(os.path.dirname(path := os.path.realpath(path)))
    replace(path, writer((note_of(member, parts) if parts else {}) | share, False, format))


def load_distributed_checkpoint(
    network: Cell | None,
    checkpoint_filenames: Sequence[Location] | Location | None = None,
    predict_strategy: Any = None,
    train_strategy_filename: Location | None = None,
    strict_load: bool = False,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    format: str = "ckpt",
    unified_safetensors_dir: Location | None = None,
    dst_safetensors_dir: Location | None = None,
    rank_id: int | None = None,
    output_format: str = "safetensors",
    name_map: dict[str, str] | None = None,
    max_process_num: int = 64,
    return_param_dict: bool = False,
) -> Any:
    """Load a checkpoint that was saved in parts into a network on any number of ranks, and return True.

    `checkpoint_filenames` lists each rank's file, or is the folder of `rank_0` and the rest, whose last complete set
    is taken. Only MindSpore's files need `train_strategy_filename`, and a network needs no `predict_strategy`.

    With format="safetensors" the source is what `unified_safetensors` made, renamed by `name_map`. Without a network,
    that is cut by the file `predict_strategy` into `dst_safetensors_dir`, for one `rank_id` or for all.
    """
    cipher = cipher_for(format, "dec", dec_key, dec_mode)
    check_choice("output_format", output_format, FORMATS)
    if format == "ckpt":
        with options_of(network):
            source = strategy_from(train_strategy_filename or parallel_context.strategy_file("load") or None)
        if isinstance(checkpoint_filenames, (list, tuple)):
            files = set_among([path_text("checkpoint_filenames", x) for x in checkpoint_filenames], source, cipher)
        else:
            files = set_in(path_text("checkpoint_filenames", checkpoint_filenames), source, cipher=cipher)
    else:
        source, files = (
            strategy_from(None),
            _unified_files(path_text("unified_safetensors_dir", unified_safetensors_dir)),
        )
    with values_of(files, source, cipher) as found:
        values = {(name_map or {}).get(name, name): value for name, value in found.items()}
        if network is not None or format == "ckpt":
            if parallel_context.cuts_over_job():
                agree(f"the loading of the checkpoint {stamp_of(files, source, cipher)}", everyone())
            _load(check_type("network", network, Cell), values, check_bool("strict_load", strict_load))
            return network.parameters_dict() if return_param_dict and network is not None else True
        target, folder = strategy_from(predict_strategy), path_text("dst_safetensors_dir", dst_safetensors_dir)
        for rank in range(target.size) if rank_id is None else [check_int("rank_id", rank_id, 0, target.size - 1)]:
            path = os.path.join(folder, f"rank_{rank}", f"net.{output_format}")
            _save_share(values, target, Member(stamp_of(files, target), rank, target.size), path, output_format)
    return True


def transform_checkpoints(
    src_checkpoints_dir: Location,
    dst_checkpoints_dir: Location,
    ckpt_prefix: str,
    src_strategy_file: Location | None = None,
    dst_strategy_file: Location | None = None,
    process_num: int = 1,
    output_format: str = "ckpt",
) -> None:
    """Cut the last complete set in a folder's `rank_N` folders anew, into files `rank_N/PREFIXN.ckpt`.

    With no `dst_strategy_file`, rank 0 gets the whole.
    """
    check_int("process_num", process_num, 1)
    check_choice("output_format", output_format, FORMATS)
    source, target, stamp = strategy_from(src_strategy_file), strategy_from(dst_strategy_file), time.time_ns()
    with values_of(set_in(path_text("src_checkpoints_dir", src_checkpoints_dir), source), source) as values:
        for rank in range(target.size):
            name = f"{check_type('ckpt_prefix', ckpt_prefix, str)}{rank}.{output_format}"
            path = os.path.join(path_text("dst_checkpoints_dir", dst_checkpoints_dir), f"rank_{rank}", name)
            _save_share(values, target, Member(stamp, rank, target.size), path, output_format)


def rank_list_for_transform(
    rank_id: int, src_strategy_file: Location | None = None, dst_strategy_file: Location | None = None
) -> list[int]:
    """Return the ranks whose files `transform_checkpoint_by_rank` needs to make that of `rank_id`."""
    source, target = strategy_from(src_strategy_file), strategy_from(dst_strategy_file)
    check_int("rank_id", rank_id, 0)
    needed = {stage * source.stage_size for stage in range(source.stages)}  # for what the strategy does not list
    for name, old in source.tilings.items():
        new = target.tilings.get(name) or Tiling((1,), ((),) * len(old.cuts))
        if len(new.cuts) != len(old.cuts):
            raise bad_value(f"the strategies cut '{name}' as {old.counts} and {new.counts}, which are of two shapes.")
        shape, first = tuple(map(math.lcm, old.counts, new.counts)), source.stage_of[name] * source.stage_size
        wanted = new.region(rank_id, shape)
        needed |= {first + rank for rank in old.holders() if overlap(old.region(rank, shape), wanted) is not None}
    return sorted(needed)


def transform_checkpoint_by_rank(
    rank_id: int,
    checkpoint_files_map: dict[int, Location],
    save_checkpoint_file_name: Location,
    src_strategy_file: Location | None = None,
    dst_strategy_file: Location | None = None,
) -> None:
    """Make one rank's file for another strategy, from the files of the ranks that `rank_list_for_transform` names."""
    source, target = strategy_from(src_strategy_file), strategy_from(dst_strategy_file)
    given = check_type("checkpoint_files_map", checkpoint_files_map, dict)
    if not (files := {check_int("a rank", rank, 0): path_text("a file", path) for rank, path in given.items()}):
        raise bad_value("'checkpoint_files_map' is empty. Give the file of each rank that is needed.")
    if not (path := path_text("save_checkpoint_file_name", save_checkpoint_file_name)).endswith(".ckpt"):
        raise bad_value(f"'save_checkpoint_file_name' must end in .ckpt, but is {path!r}.")
    with values_of(files, source) as values:
        member = Member(stamp_of(files, target), check_int("rank_id", rank_id, 0, target.size - 1), target.size)
        _save_share(values, target, member, path, "ckpt")


def merge_sliced_parameter(sliced_parameters: list[Parameter], strategy: dict[str, Any] | None = None) -> Parameter:
    """Join each rank's part of a Parameter, as `build_searched_strategy` says, or else along the first axis."""
    if not [check_type("a part", x, Parameter) for x in check_type("sliced_parameters", sliced_parameters, list)]:
        raise bad_value("'sliced_parameters' is empty. Give the part of each rank.")
    first, arrays = sliced_parameters[0], [part.asnumpy() for part in sliced_parameters]
    if any((x.name, x.ndim, x.shape[1:]) != (first.name, first.ndim, first.shape[1:]) for x in sliced_parameters):
        raise bad_value(f"the parts must have one name, and one shape but for the first axis: {sliced_parameters}.")
    if not check_type("strategy", strategy, dict, type(None)) or strategy is None:
        whole = np.concatenate(arrays)
    elif first.name not in strategy:
        raise named(KeyError, f"the strategy has no layout for '{first.name}'.")
    else:
        tiling = layout_tiling(first.name, strategy[first.name])
        if len(arrays) != math.prod(tiling.grid) or any(array.shape != first.shape for array in arrays):
            raise bad_value(f"the strategy needs {math.prod(tiling.grid)} equal parts, but got {sliced_parameters}.")
        whole = np.empty(tiling.whole_shape(first.shape), arrays[0].dtype)
        for rank in tiling.holders():
            whole[tiling.region(rank, whole.shape)] = arrays[rank]
    return Parameter(Tensor(whole), first.name, first.requires_grad, first.layerwise_parallel)


def load_segmented_checkpoints(
    ckpt_file_dir: Location,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: Prefixes = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: Prefixes = None,
    choice_func: Callable[[str], bool] | None = None,
) -> dict[str, Any]:
    """As `load_checkpoint`, for all the `.ckpt` files in a folder, which each hold some of the names."""
    if not (paths := sorted(Path(path_text("ckpt_file_dir", ckpt_file_dir)).glob("[!.]*.ckpt"))):
        raise bad_value(f"'{ckpt_file_dir}' has no .ckpt file.")
    options = net, strict_load, filter_prefix, dec_key, dec_mode, specify_prefix, choice_func
    return {name: value for path in paths for name, value in load_checkpoint(path, *options).items()}


def unified_safetensors(
    src_dir: Location,
    src_strategy_file: Location | None,
    dst_dir: Location,
    merge_with_redundancy: bool = True,
    file_suffix: str | None = None,
    max_process_num: int = 64,
    choice_func: Callable[[str], bool | str] | None = None,
    split_dst_file: tuple[int, ...] = (),
) -> None:
    """Join the last complete set in a folder's `rank_N` folders into whole tensors, in files `partN.safetensors`.

    `file_suffix` keeps to the files whose names end so. `choice_func` says whether to keep a name, or gives a new one.
    """
    if split_dst_file:
        raise unsupported("'split_dst_file'")
    source, folder = strategy_from(src_strategy_file), make_directory(dst_dir, "dst_dir")
    with values_of(set_in(path_text("src_dir", src_dir), source, file_suffix or ""), source) as values:
        groups: list[dict[str, Any]] = [{}]
        room = _UNIFIED_BYTES
        for name, value in values.items():
            if isinstance(value, Value) and (chosen := choice_func is None or choice_func(name)):
                if room <= 0:
                    groups, room = [*groups, {}], _UNIFIED_BYTES
                groups[-1][chosen if isinstance(chosen, str) else name] = value
                room -= math.prod(value.shape) * value.dtype.itemsize
        for i, group in enumerate(groups):
            replace(os.path.join(folder, f"part{i}.safetensors"), writer(group, False, "safetensors"))
    places = json.dumps({name: f"part{i}.safetensors" for i, group in enumerate(groups) for name in group})
    replace(os.path.join(folder, _NAME_MAP), lambda temporary: Path(temporary).write_text(places))


def _unified_files(folder: str) -> Files:
    if not (index := Path(folder, _NAME_MAP)).is_file():
        raise bad_value(f"'{folder}' has no {_NAME_MAP}. Give a folder that unified_safetensors made.")
    names = {os.path.basename(name) for name in json.loads(index.read_bytes()).values()}
    names |= {path.name for path in Path(folder).glob("hyper_param.safetensors")}
    return {i: os.path.join(folder, name) for i, name in enumerate(sorted(names))}
