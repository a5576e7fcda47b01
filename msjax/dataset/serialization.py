"""A pipeline as JSON: each stage, sampler and transform by its public name, with the arguments that made it.

Reading imports nothing that a file names, and makes only the classes of `mindspore.dataset`.
"""

from __future__ import annotations

import enum
import importlib
import inspect
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from msjax import log
from msjax.base import dtypes
from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.base.files import private
from msjax.dataset.base import Dataset
from msjax.dataset.recording import Recorded
from msjax.dataset.samplers import BuiltinSampler
from msjax.dataset.schema import Schema

Location = str | os.PathLike[str]
_ROOMS = (
    "", "vision.", "transforms.", "audio.", "text.", "vision.c_transforms.", "vision.py_transforms.",
    "transforms.py_transforms.",
)  # fmt: skip


def _class_named(name: str) -> type | None:
    room, _, own = name.rpartition(".")
    if name.removesuffix(own) not in _ROOMS or own.startswith("_"):
        return None
    found = getattr(importlib.import_module(f"{__package__}.{room}".rstrip(".")), own, None)
    return found if isinstance(found, type) and issubclass(found, (Recorded, enum.Enum)) else None


def _name_of(kind: type) -> str | None:
    if not kind.__module__.startswith("msjax."):
        return None
    return next((room + kind.__name__ for room in _ROOMS if _class_named(room + kind.__name__) is kind), None)


def _described(made: Recorded) -> dict[str, Any]:
    kind, children = type(made), made.children if isinstance(made, Dataset) else []
    name, node = _name_of(kind), dict[str, Any]()
    if name is not None and kind.__init__ is object.__init__:
        node = {"op_type": name, "arguments": {}}
    elif name is not None and "_made_from" in vars(made):
        args, kwargs = made._made_from
        given = dict(zip(list(inspect.signature(kind.__init__).parameters)[1:], args, strict=False)) | kwargs
        node = {"op_type": name, "arguments": {key: _encoded(given[key], children) for key in sorted(given)}}
    else:
        node = {"python": kind.__name__}
    if isinstance(made, BuiltinSampler):
        node["child_sampler"] = _encoded(made.child_sampler, [])
    if isinstance(made, Dataset) and made._later_sampler is not None:
        node["sampler"] = _described(made._later_sampler)
    return node | {"children": list(map(_described, children))} if isinstance(made, Dataset) else node


def _encoded(value: Any, children: list[Dataset]) -> Any:
    """Return plain JSON, or a dict whose key tells what it stands for."""
    if isinstance(value, enum.Enum) and (name := _name_of(type(value))):
        return {"enum": name, "name": value.name}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, (list, tuple)):
        items = [_encoded(item, children) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": [_encoded(list(pair), children) for pair in value.items()]}
    if isinstance(value, Dataset) and value in children:
        return {"child": children.index(value)}
    if isinstance(value, Recorded):
        return _described(value)
    if isinstance(value, Schema):
        return {"schema": json.loads(value.to_json())}
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufU":
        return {"array" if isinstance(value, np.ndarray) else "scalar": value.tolist(), "of": value.dtype.str}
    if isinstance(value, dtypes.Type) and value.numpy is not None:
        return {"dtype": np.dtype(value.numpy).name}
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, (np.number, np.bool_))):
        return {"numpy_dtype": np.dtype(value).name}
    return {"python": getattr(value, "__name__", type(value).__name__)}


def _made(node: dict[str, Any]) -> Any:
    if "arguments" not in node:
        raise RuntimeError("This pipeline is in MindSpore's own JSON, which msjax does not read. Build it in Python.")
    if (kind := _class_named(node["op_type"])) is None:
        raise RuntimeError(f"mindspore.dataset has no stage, sampler or transform {node['op_type']!r:.80}.")
    children = [_decoded(child, []) for child in node.get("children", ())]
    made = kind(**{name: _decoded(value, children) for name, value in node["arguments"].items()})
    if node.get("child_sampler"):
        made.child_sampler = _decoded(node["child_sampler"], [])
    if "sampler" in node:
        made.use_sampler(_decoded(node["sampler"], []))
    return made


def _decoded(value: Any, children: list[Dataset]) -> Any:
    match value:
        case list():
            return [_decoded(item, children) for item in value]
        case {"op_type": str()}:
            return _made(value)
        case {"python": name}:
            raise RuntimeError(f"The pipeline holds {name!r:.80}, which JSON cannot describe. Build it in Python.")
        case {"tuple": items}:
            return tuple(_decoded(items, children))
        case {"dict": pairs}:
            return dict(_decoded(pairs, children))
        case {"child": place}:
            return children[place]
        case {"enum": kind, "name": name}:
            return _class_named(kind)[name]  # type: ignore[index]
        case {"schema": described}:
            (schema := Schema()).from_json(described)
            return schema
        case {"array": items, "of": kind}:
            return np.array(items, "U" if "U" in kind else kind)
        case {"scalar": item, "of": kind}:
            return np.dtype(kind).type(item)
        case {"dtype": kind}:
            return dtypes.from_numpy(np.dtype(kind))
        case {"numpy_dtype": kind}:
            return np.dtype(kind)
        case dict():
            raise ValueError(f"{value!r:.80} stands for nothing")
    return value


def serialize(dataset: Dataset, json_filepath: Location = "") -> dict[str, Any]:
    """Return a description of a pipeline, and write it to `json_filepath` if that is given.

    Your own functions and sources appear by name alone, so `deserialize` refuses a pipeline that has any.
    """
    described = _described(check_type("dataset", dataset, Dataset))
    if check_type("json_filepath", json_filepath, str, os.PathLike):
        text = json.dumps(described, indent=2)
        with open(json_filepath, "w", encoding="utf-8", opener=private) as file:
            file.write(text)
    return described


def deserialize(input_dict: dict[str, Any] | None = None, json_filepath: Location | None = None) -> Dataset:
    """Build the pipeline that `serialize` described, from its result or its file."""
    if (input_dict is None) == (json_filepath is None):
        raise bad_value("give either 'input_dict' or 'json_filepath'.")
    try:
        described = input_dict if json_filepath is None else json.loads(Path(json_filepath).read_bytes())
        return check_type("the pipeline", _decoded(described, []), Dataset)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise RuntimeError(f"Cannot build the pipeline in {json_filepath or 'input_dict'}: {error!r:.400}") from error


def show(dataset: Dataset, indentation: int = 2) -> None:
    """Log a pipeline's description, at the level INFO."""
    log.info("%s", json.dumps(serialize(dataset), indent=indentation))


def compare(pipeline1: Dataset, pipeline2: Dataset) -> bool:
    """Whether two pipelines have the same description."""
    return serialize(pipeline1) == serialize(pipeline2)
