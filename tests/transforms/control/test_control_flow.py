import runpy
import warnings

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from tests.ops.opinfo import covers
from tests.transforms.control.programs import Generator


def f64(value):
    return Tensor(value, ms.float64)


def agree(function, *calls):
    """Check the compiled function against the eager one, which is plain Python."""
    compiled = ms.jit(function)
    for args in calls:
        tensors = [Tensor(arg) for arg in args]
        assert_allclose(np.array(compiled(*tensors), float), np.array(function(*tensors), float), 1e-5)
    assert compiled.programs.compilations == 1


@pytest.mark.parametrize("seed", range(14))
def test_generated_programs_compile_to_the_eager_values_and_gradients(seed, tmp_path):
    (tmp_path / "generated.py").write_text(source := Generator(seed).source())
    program, state = runpy.run_path(tmp_path / "generated.py")["program"], Parameter(f64(0))
    eager = ms.value_and_grad(lambda a, b: program(a, b, state), (0, 1), state)
    compiled = ms.jit(eager)
    for point in np.random.default_rng(seed).uniform(-1, 1, (6, 2)):
        results = []
        for function in (eager, compiled):
            state.set_data(f64(0.25))
            value, ((da, db), dstate) = function(*map(f64, point))
            results.append([x.item() for x in (value, da, db, dstate, state)])
        assert_allclose(*results, 1e-9, 1e-12, err_msg=source)


def power(x, n):
    y = x * 0 + 1
    while n > 0:
        y, n = y * x, n - 1
    return y


def test_one_compilation_differentiates_any_trip_count():
    slope = ms.jit(ms.grad(power))
    for n in (0, 1, 2, 31, 32, 33, 100, 1000, 5000):
        assert_allclose(slope(f64(1.001), Tensor(n)).item(), n * 1.001 ** (n - 1), 1e-10)
    assert slope.programs.compilations == 1


def _forward(function):
    return lambda x, n: ms.jvp(lambda x: function(x, n), x, x * 0 + 1)[1]


@pytest.mark.parametrize("outer", [ms.grad, _forward])
@pytest.mark.parametrize("inner", [ms.grad, _forward])
def test_second_derivatives_of_a_loop(outer, inner):
    assert_allclose(ms.jit(outer(inner(power)))(f64(1.01), Tensor(40)).item(), 40 * 39 * 1.01**38, 1e-10)


def test_a_loop_under_vmap_runs_each_example_its_own_number_of_times():
    x, n = f64([2, 3, 4]), Tensor([3, 0, 2])
    assert ms.vmap(ms.grad(power))(x, n).tolist() == ms.jit(ms.grad(ms.vmap(power)))(x, n).tolist() == [12, 0, 8]


def test_integer_gradients_pass_through_a_loop():
    assert ms.jit(ms.grad(power))(Tensor(3, ms.int32), Tensor(4)).item() == 108


def test_python_numbers_become_tensors_that_promote_as_numbers():
    def function(x):
        steps, total = 0, 0
        while x.sum() < 50:
            steps += 1
            x = x * 2 + steps
            total = total + x
        return x * steps + total

    agree(function, [np.float16([1, 2])], [np.float16([60, 1])])
    assert ms.jit(function)(Tensor([1, 2], ms.float16)).dtype is ms.float16


def test_long_loops_become_one_scan():
    def function(rows):
        total = rows[0] * 0
        for row in rows:
            if row > 90:
                break
            total = total + row
        for i in range(100):
            total = total + rows[i] * i
        return total

    agree(function, [np.arange(100.0)], [-np.arange(100.0)])
    with jax.enable_x64(True):
        text = str(jax.make_jaxpr(ms.jit(function))(Tensor(np.arange(100.0))))
    assert text.count("scan[") == 2


def test_a_long_loop_that_needs_python_values_is_unrolled():
    def function(x):
        parts = []
        for i in range(40):
            parts.append(x[i : i + 1].sum())
        return ops.stack(parts) if x[0] > 0 else -ops.stack(parts)

    agree(function, [np.arange(1.0, 41)])


def test_lists_and_tensors_changed_in_place_follow_the_branch():
    def function(x):
        items, table, y = [x, x], {"k": 1}, ops.stack([x, x])
        alias = items
        if x > 0:
            items[0], table["k"], y[1] = x * 2, 5, 9
        return alias[0] * table["k"] + y[1] + max(x, -x, x * 3) + any([x > 5, x < -5])

    agree(function, [1.0], [-1.0], [-7.0])


def test_methods_closures_and_private_names_are_rewritten(graph_mode):
    class Base(nn.Cell):
        def construct(self, x):
            return x if x > 0 else -x

    class Net(Base):
        __offset = 10

        def construct(self, x):
            def bump():
                nonlocal x
                x = x + self.__offset

            if x < 5:
                x = super().construct(x)
                bump()
            return x

    net = Net()
    assert [net(Tensor(x)).item() for x in (-2, 2, 7)] == [12, 12, 7]


def test_draws_inside_a_loop_follow_the_eager_order():
    def function(x):
        while x < 3:
            x = x + ops.rand(())
        return x + ops.rand(())

    results = []
    for form in (function, ms.jit(function)):
        ms.set_seed(4)
        results.append([form(Tensor(0.0)).item() for _ in range(2)])
    assert_allclose(*results, 1e-6)


def test_a_tensor_picks_a_cell(graph_mode):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.layers = nn.CellList([nn.ReLU(), nn.Identity(), nn.Tanh()])

        def construct(self, x, i):
            return self.layers[i](x) * (1, 2, 3)[i]

    net = Net()
    assert [net(Tensor(-1.0), Tensor(i)).item() for i in (0, 1, -2)] == [0, -2, -2]
    with pytest.raises(IndexError):
        net(Tensor(-1.0), Tensor(3))


def test_raise_and_assert_give_the_users_exception_with_real_values(capsys):
    @ms.jit
    def function(x):
        print("start")
        while x != 1:
            assert x < 100, "too large"
            if x < 0:
                raise ValueError(f"negative: {x}")
            x = x - 2
        return x

    assert function(Tensor(5)).item() == 1
    with pytest.raises(ValueError, match="negative: -2"):
        function(Tensor(4))
    with pytest.raises(AssertionError, match="too large"):
        function(Tensor(101))
    assert capsys.readouterr().out == "start\n" * 3


@covers(ops.Print, ops.print_)
def test_printing_happens_in_order_and_once_under_a_gradient(capsys):
    def function(x):
        while x < 5:
            x = x * 2
            print(f"x={x:.1f}", x)
        ops.Print()("end", x)
        return x

    slope = ms.jit(ms.grad(function))
    assert [slope(Tensor(2.0)).item() for _ in range(2)] == [4, 4]
    head = "Tensor(shape=[], dtype=Float32, value="
    assert capsys.readouterr().out == f"x=4.0\n{head}4)\nx=8.0\n{head}8)\nend\n{head}8)\n" * 2


@covers(ops.WhileLoop, ops.ForiLoop, ops.Scan, ops.switch, ops.Assert)
def test_control_flow_as_operators():
    def function(x, n):
        ops.Assert()(n >= 0, [n])
        x = ops.WhileLoop()(lambda v: v < 10, lambda v: v * 2, x)
        x = ops.ForiLoop()(0, n, lambda i, v: v + i, x)
        x, parts = ops.Scan()(lambda carry, k: (carry + k, carry), x, [1, 2])
        return ops.switch(n > 2, x, parts[0])

    for form in (function, ms.jit(function)):
        assert [form(Tensor(3), Tensor(n)).item() for n in (4, 2)] == [21, 13]
        with pytest.raises(RuntimeError, match=r"\[\[-1\]\]"):
            form(Tensor(3), Tensor(-1))


def shapes_differ(x, w):
    if x.sum() > 0:
        x = x[:1]
    return x


def uses_numpy(x, w):
    return Tensor(x.asnumpy()[:1])


def masks(x, w):
    return x[x < 2]


def recurses(x, w):
    return x[:1] if x[0] > 0 else recurses(x + 1, w)


def grows_a_list(x, w):
    parts = []
    while x[0] < 2:
        parts.append(x[:1])
        x = x + 1
    return parts[-1]


def writes_to_a_choice(x, w):
    ops.assign_add(w if x[0] > 0 else Parameter(0.0), 0)
    return x[:1]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (shapes_differ, r"'x' is Float32\[1\] or Float32\[2\]"),
        (uses_numpy, "asnumpy"),
        (masks, "mask"),
        (lambda x, w: ops.masked_select(x, x < 2), "'masked_select', for the shape"),
        (recurses, "calls itself"),
        (grows_a_list, "a list or dict"),
        (writes_to_a_choice, "a branch or loop picked"),
        (eval("lambda x, w: x[:1] if x[0] > 0 else x"), "a condition needs the value"),
    ],
)
def test_the_fallback_is_right_warns_once_and_repeats_no_effect(function, reason, monkeypatch):
    w = Parameter(0.0)

    @ms.jit
    def step(x):
        ops.assign_add(w, 1)
        return ops.rand(1), function(x, w)

    x = Tensor([1.0, 2.0])
    with pytest.raises(RuntimeError, match=reason):
        step(x)
    monkeypatch.delenv("MSJAX_STRICT_GRAPH")
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        draws, results = zip(*(step(x) for _ in range(2)), strict=True)
    (warning,) = seen
    assert warning.filename == function.__code__.co_filename
    assert 0 <= warning.lineno - function.__code__.co_firstlineno < 5
    assert ([result.tolist() for result in results], w.item(), step.programs.compilations) == ([[1], [1]], 2, 2)
    ms.set_seed(0)
    assert [draw.item() for draw in draws] == [ops.rand(1).item() for _ in range(2)]


def test_a_counter_still_acts_as_a_python_int():
    def function(x):
        table, total = ops.zeros((40, 2)), x if x > 0 else -x
        for i in range(40):
            table[i][0] = i / 2
            total = total + (i in {1, 2}) + (i not in [3])
        for i in range(40):
            total = total + {5: 100}.get(i, 0)
        return total + table.sum()

    agree(function, [1.0], [-2.0])


def test_a_counter_divides_as_a_python_int_in_v1(v1):
    def function(x):
        i = 0
        while x > i:
            i += 1
        return i / 2

    agree(function, [3])


def test_a_counter_out_of_range_raises():
    @ms.jit
    def function(x, n):
        total = x[0] * 0
        for i in range(n):
            total = total + x[i]
        return total

    assert function(Tensor([1, 2]), Tensor(2)).item() == 3
    with pytest.raises(IndexError, match=r"\[-2, 2\), but got 2"):
        function(Tensor([1, 2]), Tensor(3))


def test_a_bare_except_does_not_hide_a_condition():
    def function(x):
        try:
            return x * 2 if x > 0 else x
        except:  # noqa: E722
            return x * 0

    agree(function, [1.0], [-1.0])
