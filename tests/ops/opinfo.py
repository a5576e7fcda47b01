"""Operator records. `test_records.py` derives the value, dtype, gradient, jit and vmap checks from each."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import msjax as ms

FLOATS = (ms.float32, ms.float16, ms.float64, ms.bfloat16)
INTEGERS = (ms.int32, ms.int64, ms.int8, ms.int16, ms.uint8)
COMPLEX = (ms.complex64, ms.complex128)
REALS = FLOATS + INTEGERS
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, 1.5])

# One tolerance for each dtype of a result, relative to its largest finite magnitude. No record has its own.
TOLERANCE = {
    "Float16": 2e-3,
    "BFloat16": 1.6e-2,
    "Float32": 2e-5,
    "Complex64": 2e-5,
    "Float64": 1e-9,
    "Complex128": 1e-9,
}
GRADIENT_TOLERANCE = 1e-5  # in float64, against central differences

COVERED = set()  # operators that have a test of their own rather than a record


def covers(*operators):
    """Mark a test as the record of operators that no reference describes, such as random ones."""
    COVERED.update(operators)
    return lambda test: test


def randn(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def uniform(low, high, *shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape)


@dataclass
class State:
    """An argument that is a Parameter. Its value after the call follows the outputs, in the reference too."""

    array: np.ndarray


class Sample:
    """One call. Arrays become Tensors, in lists too: float64 and complex128 ones in the dtype under test.

    `grad` states the gradient of the summed output for the first input, where differences cannot, as at a kink.
    `dtypes` limits the sample to some of the record's.
    """

    def __init__(self, *args, grad=None, dtypes=None, **kwargs):
        self.args, self.kwargs, self.grad, self.dtypes = args, kwargs, grad, dtypes


@dataclass
class Spelling:
    """Another way to the same result: `call` takes a sample's arguments. `when` picks the samples that it can take."""

    operator: Any
    call: Callable
    when: Callable | None = None


def primitive(cls, *attributes, when=None):
    """The Primitive `cls`, built from the keyword arguments named in `attributes` and called with the rest."""

    def call(*args, **kwargs):
        built = cls(**{name: kwargs.pop(name) for name in attributes if name in kwargs})
        return built(*args, *kwargs.values())

    return Spelling(cls, call, when)


def method(name, when=None):
    return Spelling(getattr(ms.Tensor, name), getattr(ms.Tensor, name), when)


@dataclass
class OpInfo:
    """An operator, and the truth about it.

    op: a function, or a Spelling.
    reference: takes a sample's arguments as NumPy arrays, floats in float64, and returns the outputs.
    samples: the first is an ordinary one, which the gradient, jit and vmap checks use.
    spellings: functions with the same signature, or Spellings.
    result: the dtype of the outputs, or one for each, or a function of the dtype under test. None is that dtype.
    differentiable: False, or the positions among the Tensors of those to differentiate; by default the floats.
    static: positions among the Tensors of those that set the output's shape; jit and vmap take them as constants.
    compiles: False where the output's shape depends on the data.
    gaps: from the name of a check to the reason that it is known to fail.
    """

    op: Any
    reference: Callable
    samples: list[Sample]
    dtypes: tuple = FLOATS
    spellings: list = field(default_factory=list)
    result: Any = None
    differentiable: bool | tuple[int, ...] = True
    static: tuple[int, ...] = ()
    compiles: bool = True
    gaps: dict[str, str] = field(default_factory=dict)

    def __post_init__(self):
        self.forms = [s if isinstance(s, Spelling) else Spelling(s, s) for s in (self.op, *self.spellings)]
        self.name = self.forms[0].operator.__name__


def all_records():
    families = [f"{p.parent.name}.{p.stem}" for p in sorted(Path(__file__).with_name("records").glob("*/*.py"))]
    return [(name, info) for name in families for info in importlib.import_module(f"tests.ops.records.{name}").RECORDS]
