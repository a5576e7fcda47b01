import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose

import msjax as ms
from msjax import Tensor
from msjax.compat import generated as g
from msjax.compat.compiler_options import compile_config
from msjax.runtime import context

X = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
ROWS = np.array([[1, 0], [2, 2]])


@pytest.mark.parametrize(
    ("operator", "args", "expected"),
    [
        (g.SumExt(), (X, 1, True, ms.float64), X.sum(1, keepdims=True, dtype=np.float64)),
        (g.mean_ext_op, (X, 0), X.mean(0)),
        (g.SubExt(), (X, X, 3), -2 * X),
        (g.Std(), (X, 1, 0, True), X.std(1, keepdims=True)),
        (g.DivMods(), (X, 0.5, "floor"), X // 0.5),
        (g.CumsumExt(), (X, 1), X.cumsum(1)),
        (g.Arange(), (1, 7, 2, ms.int32), np.array([1, 3, 5], np.int32)),
        (g.FillScalar(), ((2,), 3, ms.float16), np.full(2, 3, np.float16)),
        (g.Addmm(), (X[:, :4], X, X.T, 2, 3), 2 * X[:, :4] + 3 * X @ X.T),
        (g.embedding_op, (ROWS, X), X[ROWS]),
        (g.Swiglu(), (X, -1), X[:, :3] / (1 + np.exp(-X[:, :3])) * X[:, 3:]),
        (g.OneHotExt(), (ROWS, -1, np.array(1), np.array(0)), np.eye(3, dtype=np.int64)[ROWS]),
        (g.Scatter(), (0 * ROWS, 1, 0 * ROWS, ROWS, "add"), np.array([[1, 0], [4, 0]])),
        (g.slice_ext_view_op, (X, -1, 1, 6, 2), X[:, 1:6:2]),
        (g.SliceExt(), (X, 0, -3, 9, 1), X[-3:]),
        (g.index, (X, [Tensor(ROWS), Tensor(ROWS.T)]), X[ROWS, ROWS.T]),
        (g.add_ext, (X, X, 3), 4 * X),
        (g.ConstantPadND(), (X, (1, 0), 7.0), np.pad(X, ((0, 0), (1, 0)), constant_values=7)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_an_operator_takes_its_arguments_by_position(operator, args, expected):
    result = operator(*(Tensor(x) if isinstance(x, np.ndarray) else x for x in args)).asnumpy()
    assert_allclose(result, expected, atol=1e-5, strict=True)


def test_each_operator_has_the_name_that_it_is_found_by():
    operators = {
        name: kind for name, kind in vars(g).items() if inspect.isclass(kind) and kind.__module__ == g.__name__
    }
    assert len(operators) > 150 and all(kind().name == name for name, kind in operators.items())
    assert not hasattr(g, "no_such_op")
    with pytest.raises(TypeError, match="at most 2 inputs"):
        g.Outer()(1, 2, 3)


def test_each_group_of_rows_meets_its_own_matrix():
    weights, bias = np.stack([X.T, 2 * X.T, 3 * X.T]), np.float32([[1] * 4, [2] * 4, [3] * 4])
    (result,) = g.GroupedMatmul(3, 0)([Tensor(X)], [Tensor(weights)], [Tensor(bias)], group_list=Tensor([1, 1, 3]))
    assert_allclose(result.asnumpy(), np.float32([[1], [3], [3], [0]]) * (X @ X.T + 1), atol=1e-5)


@pytest.mark.parametrize("amsgrad", [False, True])
def test_adamw_takes_the_third_step(amsgrad):
    var, m, v, most = (ms.Parameter(Tensor([x])) for x in (1.0, 0.2, 0.3, 0.5))
    g.AdamW()(var, m, v, most, Tensor([2.0]), Tensor([2]), 0.1, 0.9, 0.99, 0.5, 1e-3, amsgrad)
    second = 0.5 if amsgrad else 0.99 * 0.3 + 0.01 * 4
    expected = 0.95 - 0.1 * 0.38 / (1 - 0.9**3) / (np.sqrt(second / (1 - 0.99**3)) + 1e-3)
    assert_allclose([float(var), float(m)], [expected, 0.38], rtol=1e-5)


def test_compile_config_switches_the_gradient_of_numbers(monkeypatch):
    monkeypatch.setitem(context.options, "grad_for_scalar", False)
    compile_config.GRAD_FOR_SCALAR = 1
    assert ms.grad(lambda x, k: x * k, 1)(Tensor(3.0), 2.0) == 3
    compile_config.GRAD_FOR_SCALAR = ""
    assert ms.grad(lambda x, k: x * k, 1)(Tensor(3.0), 2.0) == ()


@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit], ids=["eager", "compiled"])
def test_a_seed_and_an_offset_fix_a_draw(wrap):
    draw = wrap(lambda seed, offset: g.normal_float_float_op(3.0, 2.0, (4000,), seed, offset))
    generator = ms.Generator().manual_seed(1)
    first, second = generator._step(12), generator._step(12)
    values = draw(*first).asnumpy()
    assert_allclose([values.mean(), values.std()], [3, 2], atol=0.1)
    assert (draw(*first).asnumpy() == values).all()
    assert not (draw(*second).asnumpy() == values).all()
    assert sorted(g.randperm_ext_op(5, *first, ms.int32).tolist()) == [0, 1, 2, 3, 4]


def test_grouped_matmul_as_a_function():
    weight = np.stack([X.T, 2 * X.T])
    (found,) = g.grouped_matmul([Tensor(X)], [Tensor(weight)], group_list=Tensor([1, 4]), split_item=3, group_type=0)
    assert_allclose(found.asnumpy(), X @ X.T * [[1], [2], [2], [2]], rtol=1e-5)
