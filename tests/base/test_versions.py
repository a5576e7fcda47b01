import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import msjax as ms
from msjax import Tensor, compat, mint, nn, ops
from msjax.base import versions
from msjax.dataset import vision

ROOT = Path(__file__).parents[2]


def grid():
    return Tensor([[1.0, 5.0], [4.0, 2.0]])


def test_the_source_asks_for_each_difference_and_for_no_other():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "msjax").rglob("*.py"))
    asked = {
        name for call in re.findall(r"versions\.before\(([^,)]*)", source) for name in re.findall(r'"(\w+)"', call)
    }
    assert set(versions.DIFFERENCES) ^ asked == {
        "index_dtype",
        "argmax_dtype",
        "numpy_aliases",
        "numpy_1",
    }  # by variable


def test_the_docs_have_the_table():
    script = runpy.run_path(str(ROOT / "conformance/releases.py"))
    page = script["PAGE"].read_text("utf-8")
    assert "| `x.item()` | 2.3 |" in page
    assert script["with_table"](page) == page, "run python conformance/releases.py"


# What MindSpore 2.0.0, 2.7.0 and 2.8.0 themselves give.
@pytest.mark.parametrize(
    ("call", "results"),
    [
        (lambda: (Tensor([7]) / Tensor([2])).tolist(), ([3], [3.5], [3.5])),
        (lambda: ops.Reciprocal()(Tensor([2])).tolist(), ([0], [0.5], [0.5])),
        (lambda: grid().argmax().dtype, (ms.int64, ms.int64, ms.int64)),
        (lambda: ops.ArgMaxWithValue()(grid())[0].dtype, (ms.int32, ms.int64, ms.int64)),
        (lambda: Tensor([1], ms.int32).sum().dtype, (ms.int32, ms.int64, ms.int64)),
        (lambda: type(grid().max(1)), (Tensor, tuple, tuple)),
        (lambda: grid().transpose(0, 1)[0].tolist(), ([1, 5], [1, 4], [1, 4])),
        (lambda: type(ms.Parameter(grid()).data) is ms.Parameter, (True, True, False)),
    ],
)
def test_releases_between_the_ends(call, results, monkeypatch):
    for release, result in zip(("2.0", "2.7", "2.8"), results, strict=True):
        monkeypatch.setattr(versions, "version", release)
        assert call() == result, release


def test_a_meaning_that_came_and_went(monkeypatch):
    for release, sides in (("1.1", (1, 2, 1, 2)), ("1.2", (1, 1, 2, 2)), ("1.10", (1, 1, 2, 2)), ("2.0", (1, 2, 1, 2))):
        monkeypatch.setattr(versions, "version", release)
        assert vision.Pad((1, 2)).padding == sides


def test_the_version_and_the_metadata_follow_the_setting():
    code = (
        "import importlib.metadata as m, msjax.compat as c; c.install(); from mindspore import *;"
        "import mindspore as ms; from mindspore import ms_function;"
        "print(ms.__version__, m.version('MindSpore'), m.packages_distributions()['mindspore'],"
        "list(m.distributions(name='mindspore', path=['.'])), ops.max(Tensor([1, 5]))[0])"
    )
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | {"MSJAX_API": "2.2.14"}, capture_output=True)
    assert done.stdout.split() == [b"2.2.14", b"2.2.14", b"['mindspore']", b"[]", b"5"], done.stderr


@pytest.mark.parametrize("setting", ["2", "2.11", "0.7", "v2.2", "2.2.", "2.02"])
def test_other_settings_are_refused(setting):
    with pytest.raises(ValueError, match=r"from 1\.0 to 2\.10"):
        versions._chosen(setting)


def run(source):
    compat.install()
    exec(source, {"__name__": "program"})


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ("from mindspore import ms_function", True),
        ("from mindspore.common.api import ms_function", True),
        ("import mindspore.nn as nn; nn.ResizeBilinear", True),
        ("import mindspore.dataset.vision.c_transforms as C; C.Decode", True),
        ("from mindspore.dataset.transforms.py_transforms import Compose", True),
        ("from mindspore import *; from mindspore.ops import *; from mindspore.dataset.vision import *", False),
        ("import mindspore as ms; hasattr(ms, 'ms_function'); [getattr(ms.ops, x) for x in dir(ms.ops)]", False),
        ("from mindspore import jit, nn; nn.Dense", False),
    ],
)
def test_what_counts_as_importing_a_dropped_name(source, counts):
    for _ in range(2):  # the second time, the modules are loaded
        versions.dropped.clear()
        run(source)
        assert bool(versions.dropped) == counts


def scheduled():
    return nn.SGD([ms.Parameter(grid(), "w")], [0.1, 0.2])


@pytest.mark.parametrize(
    ("ambiguous", "settled"),
    [
        (lambda: ops.max(grid()), lambda: (ops.max(grid(), keep_dims=False), mint.max(grid(), 1))),
        (lambda: ops.min(grid(), 1, True), lambda: ops.min(grid(), 1, keepdims=True)),
        (lambda: ops.std(grid()), lambda: (ops.std(grid(), ddof=1), grid().std(), ops.std(grid(), unbiased=True))),
        (lambda: ops.argmin(grid()), lambda: (ops.argmin(grid()[0]), ops.argmin(grid(), 0), grid().argmin())),
        (lambda: ops.split(grid(), 1, 1), lambda: (ops.split(grid(), 1, axis=1), ops.split(grid(), 0, 2))),
        (lambda: grid().norm(1), lambda: (grid().norm(), ops.norm(grid(), ord=1), ops.norm(grid(), "fro"))),
        (lambda: ms.vjp(lambda *a: a[0], grid(), grid()), lambda: ms.vjp(ops.sin, grid(), grid())),
        (lambda: ops.dropout2d(grid()[None, None]), lambda: ops.dropout2d(grid()[None, None], training=True)),
        (lambda: vision.Pad((1, 2)), lambda: (vision.Pad((1, 1)), vision.Pad((1, 2, 3, 4)))),
        (lambda: Tensor([7]) / 2, lambda: (Tensor([7]) / 2.0, grid() / 2, ms.numpy.true_divide(Tensor([7]), 2))),
        (lambda: scheduled().get_lr(), lambda: scheduled()((grid(),))),
        (lambda: grid().max(1), lambda: (grid().max(), grid().max(axis=1), grid().max(dim=1))),
        (lambda: grid().transpose(0, 1), lambda: (grid().transpose(1, 0), grid()[None].transpose(0, 1))),
        (lambda: grid()[0].repeat(2), lambda: (grid().repeat(2, axis=0), grid()[None].repeat(2, 0))),
        (lambda: grid().repeat(2, 1), lambda: (grid().repeat(2, 3), grid().repeat(1, 1, 1))),
        (lambda: (grid() / 9).bernoulli(), lambda: grid().bernoulli(0.5)),
        (lambda: nn.ReLU().register_backward_hook(print), lambda: (nn.Dense(1, 1), nn.BCELoss(), grid().sum().item())),
        (lambda: ms.jit(lambda x: ops.max(x))(grid()), lambda: ms.jit(lambda x: ops.max(x, keepdims=False))(grid())),
    ],
)
def test_after_a_dropped_name_a_call_with_two_meanings_is_refused(ambiguous, settled):
    run("from mindspore import ms_function")
    with pytest.raises(RuntimeError, match=r"two meanings.*mindspore\.ms_function.*MSJAX_API"):
        ambiguous()
    settled()


def test_a_name_from_after_the_change_leaves_no_doubt():
    run("from mindspore import check_checkpoint")  # 2.3 to 2.7
    assert ops.max(grid())[0].item() == 5
    with pytest.raises(RuntimeError, match="two meanings"):
        grid().max(1)
