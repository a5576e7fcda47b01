"""Python's own objects in compiled code: the result is Python's, whether the call compiles or falls back."""

import collections
import contextlib
import os
import runpy
import warnings

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, ops
from tests.transforms.control.python_programs import Generator

SEEDS = range(*map(int, os.environ.get("MSJAX_TEST_SEEDS", "0,24").split(",")))


def plain(value):
    if isinstance(value, (tuple, list)):
        return type(value)(map(plain, value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Tensor):
        return str(value.dtype), pytest.approx(value.asnumpy(), rel=1e-3, abs=1e-4)
    return (float, pytest.approx(value)) if isinstance(value, float) else (type(value), value)


def exact(value):
    if isinstance(value, (tuple, list)):
        return type(value)(map(exact, value))
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    return (str(value.dtype), value.asnumpy()) if isinstance(value, Tensor) else (type(value), value)


def outcome(module, function, a, b):
    a, b, given = Tensor(a), Tensor(b), {"n": 0}
    try:
        result = function(a, b, given)
    except ZeroDivisionError:
        return None
    return result, a, b, given, vars(module["box"]), module["outer"]


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_programs_give_pythons_results(seed, tmp_path, fallback_allowed):
    sources, modules = Generator(seed).sources(), []
    for name, source in zip(("graph", "eager"), sources, strict=True):
        (tmp_path / f"{name}.py").write_text(source)
        modules.append(runpy.run_path(tmp_path / f"{name}.py")["program"].__globals__)
    functions = ms.jit(modules[0]["program"]), modules[1]["program"]
    for call, inputs in enumerate(np.random.default_rng(seed).uniform(-1, 1, (4, 2, 2)).astype(np.float32)):
        for module in modules:
            module["change"](call)
        with warnings.catch_warnings(action="ignore"):
            found, wanted = (outcome(*pair, *inputs) for pair in zip(modules, functions, strict=True))
        assert exact(found) == plain(wanted), sources[0]
        if wanted is None:  # a graph undoes its writes, so the two now differ
            break


def agree(function, *inputs):
    compiled = ms.jit(function)
    for value in inputs:
        assert exact(compiled(Tensor(value))) == plain(function(Tensor(value)))
    return compiled.programs.compilations


def test_numbers_set_on_a_condition_compile_with_pythons_arithmetic():
    def function(x):
        k, hit = -7, False
        if x > 0:
            k, hit = 3, True
        tests = hit is True, type(k) is int, isinstance(hit, bool), hasattr(k, "shape"), k is None
        return k // 2, k % 3, k / 2, k**2, 2.0**k, -k, abs(k), ~k, k << 2, hit + hit, hit & True, divmod(k, 2), tests

    assert agree(function, 1.0, -1.0) == 1


@pytest.mark.parametrize(
    "expression",
    [lambda k: 2**k, lambda k: k**70, lambda k: k * 2**61, lambda k: (k / 2) ** 0.5, lambda k: 1 << abs(k) * 20],
    ids=["negative power", "large power", "product", "complex root", "shift"],
)
def test_what_64_bits_cannot_hold_is_pythons_too(expression):
    assert agree(lambda x: expression(1 if x > 0 else -7), 1.0, -1.0) == 1


@pytest.mark.parametrize(
    "use",
    [
        lambda k: {1: "a", 2: "b"}[k],
        lambda k: len({k, 1}),
        lambda k: {(1, 0): 5}.get((k, 0)),
        lambda k: f"{k!r} {k:02}",
        lambda k: [0] * k,
        lambda k: round(k / 3),
        lambda k: type(k if k == 1 else 0.5),
        lambda k: Tensor([3]) * (k if k == 1 else 0.5),
    ],
    ids=range(8),
)
def test_a_use_that_needs_the_number_falls_back(use, fallback_allowed):
    with pytest.warns(UserWarning, match="cannot be compiled"):
        agree(lambda x: use(1 if x > 0 else 2), 1.0, -1.0)


def test_a_long_loop_leaves_python_values_behind():
    def function(x):
        count, last = 0, None
        for i in range(40):
            count, x = count + 1, x * 0.9
            last = x if i % 2 else last
        for j in range(50):
            x = x + 2**-j
        return ops.zeros((count, j)) + x + last

    assert agree(function, 1.0) == 1


def test_a_long_loop_draws_from_numpy_at_each_step():
    def function(x):
        rng = np.random.default_rng(0)
        for _ in range(40):
            x = x + rng.random()
        return x

    assert agree(function, 1.0) == 1


def test_an_exception_on_one_path_is_caught_on_that_path_alone(fallback_allowed):
    def function(x):
        try:
            if x > 0:
                return {}["absent"]
        except KeyError:
            return x * 0
        return x

    with pytest.warns(UserWarning, match="KeyError"):
        agree(function, 1.0, -1.0)


def test_a_variable_that_a_loop_never_set_is_unset():
    @ms.jit
    def function(x):
        while x > 0:
            x = y = x - 1
        return y

    assert function(Tensor(2)).item() == 0
    with pytest.raises(NameError):
        function(Tensor(0))


def test_a_list_picked_by_a_condition_is_that_list(fallback_allowed):
    def function(x):
        first, second = [1], [2]
        chosen = first if x > 0 else second
        chosen.append(3)
        return first, second

    with pytest.warns(UserWarning, match="changes a list"):
        agree(function, 1.0, -1.0, 1.0)


def test_an_iterator_from_outside_advances_at_each_call(fallback_allowed):
    numbers = iter(range(5))
    function = ms.jit(lambda x: x + next(numbers))
    with pytest.warns(UserWarning, match="iterator"):
        assert [function(Tensor(0)).item() for _ in range(3)] == [0, 1, 2]


def test_a_flag_that_a_context_manager_sets_and_resets_compiles():
    state = {"on": False}

    @contextlib.contextmanager
    def switched_on():
        state["on"] = True
        yield
        state["on"] = False

    def function(x):
        with switched_on():
            return x * 2 if state["on"] and x > 0 else x

    assert (agree(function, 1.0, -1.0), state) == (1, {"on": False})


class Record(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


class Tagged(list):
    pass


def test_containers_keep_their_type_and_attributes():
    @ms.jit
    def function(x):
        tagged, counts = Tagged([x]), collections.defaultdict(int, a=x)
        tagged.note = x * 2
        return Record(a=x * 3), tagged, counts, tagged, {"k": x}.items()

    for _ in range(2):
        record, tagged, counts, again, pairs = function(Tensor(1))
        assert (record.a.item(), tagged.note.item(), counts["absent"], pairs[0][0]) == (3, 2, 0, "k")
        assert again is tagged


def test_a_compiled_function_fills_and_returns_the_callers_container():
    @ms.jit
    def function(x, cache, same):
        cache["items"].append(x * 2)
        return same

    for value in (1, 2):
        cache = {"items": []}
        assert function(Tensor(value), cache, cache) is cache
        assert cache["items"][0].item() == value * 2
    assert function.programs.compilations == 1


def test_to_float_gives_back_what_was_put_in_a_container():
    class Net(ms.nn.Cell):
        def construct(self, cache):
            cache["seen"] = cache["x"].dtype
            return cache["x"]

    cache = {"x": (x := Tensor([1.0]))}
    Net().to_float(ms.float16)(cache)
    assert cache["x"] is x
    assert cache["seen"] is ms.float16


def test_each_call_returns_objects_of_its_own():
    shared = {0}

    class Holder:
        def __init__(self):
            self.items, self.shared = [], shared

    function = ms.jit(lambda: ({1}, Holder(), shared))
    for _ in range(2):
        numbers, holder, same = function()
        assert (numbers, holder.items) == ({1}, [])
        assert same is shared is holder.shared
        numbers.add(2), holder.items.append(2)
