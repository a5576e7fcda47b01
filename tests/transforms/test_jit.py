import dataclasses
import gc
import queue
import warnings
import weakref

import jax
import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from msjax.transforms import compiled
from tests.ops.opinfo import covers


class Counter(nn.Cell):
    def __init__(self):
        super().__init__()
        self.total = Parameter([0.0], "total")
        self.factor = 1

    def construct(self, x):
        self.total += x * self.factor
        return self.total * (2 if self.training else 1)


def test_a_write_lands_however_the_parameter_is_reached():
    cell, closed, passed = Counter(), Parameter([0.0]), Parameter([0.0])

    @ms.jit
    def step(parameter, x):
        ops.assign_add(closed, x)
        ops.assign_add(parameter, x)
        return cell(x) + closed

    assert [step(passed, Tensor([1.0])).item() for _ in range(3)] == [2, 4, 6]
    assert (cell.total.item(), closed.item(), passed.item()) == (3, 3, 3)
    assert step(closed, Tensor([1.0])).item() == 4 + 5  # one Parameter by two routes


def test_a_function_compiles_once_for_each_shape():
    double = ms.jit(lambda x: x * 2)
    assert [double(Tensor(np.full(n, 1.0))).sum().item() for n in (1, 1, 2, 1)] == [2, 2, 4, 2]
    assert double.programs.compilations == 2


def test_a_new_transform_of_one_function_reuses_its_program(graph_mode):
    def square(x):
        return x * x

    assert [ms.grad(square)(Tensor(float(n))).item() for n in range(3)] == [0, 2, 4]
    assert ms.grad(square).programs.compilations == 1


def test_changes_after_compiling_are_seen(graph_mode):
    cell, one = Counter(), Tensor([1.0])
    assert cell(one).item() == 1
    cell.total.set_data(Tensor([10.0]))
    assert cell(one).item() == 11
    assert cell.set_train()(one).item() == 24
    cell.factor = 8
    assert cell.set_train(False)(one).item() == 20
    cell.total.set_data(Tensor([0.0, 1.0]))
    assert cell(one).tolist() == [8, 9]


def test_a_closed_over_tensor_is_an_input():
    table, shape, scale = Tensor([1.0, 2.0]), Tensor([2, 1]), 1
    function = ms.jit(lambda: ops.reshape(table * scale, shape + 0))
    assert function().tolist() == [[1], [2]]
    table[0], shape[:], scale = 5, Tensor([1, 2]), 2
    assert function().tolist() == [[10, 4]]


def test_values_kept_from_before_an_update_survive_it(graph_mode):
    cell, kept = Counter(), []
    for _ in range(3):
        cell(Tensor([1.0]))
        kept += [cell.total.value(), cell.total.clone(), jax.numpy.asarray(cell.total)]
    assert [float(x[0]) for x in kept] == [1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_an_unshared_parameter_gives_its_memory_to_the_update(graph_mode):
    cell = Counter()
    cell(Tensor([1.0]))
    before = cell.total._value.unsafe_buffer_pointer()
    cell(Tensor([1.0]))
    assert cell.total._value.unsafe_buffer_pointer() == before


@pytest.mark.parametrize("how", ["while tracing", "at run time", "in the eager fallback"])
def test_an_exception_leaves_parameters_alone(how, fallback_allowed, recwarn):
    w = Parameter([1.0])

    @ms.jit
    def step(x):
        ops.assign_add(w, x)
        if {"while tracing": lambda: True, "at run time": lambda: x > 0, "in the eager fallback": x.asnumpy}[how]():
            raise KeyError("no")

    with pytest.raises(KeyError):
        step(Tensor([1.0]))
    assert (w + 0).tolist() == [1]


def test_containers_and_python_values_pass_both_ways():
    @dataclasses.dataclass
    class Result:
        value: Tensor
        label: str

    function = ms.jit(lambda items, *, table: {"z": Result(items[0] * table["k"], "a"), "a": [None, 1.5, items[1]]})
    found = function([Tensor(2), "text"], table={"k": Tensor(3)})
    assert list(found) == ["z", "a"]
    assert (found["z"].value.item(), found["z"].label, found["a"]) == (6, "a", [None, 1.5, "text"])


def test_a_mutable_number_compiles_once_and_promotes_as_a_number():
    scale = ms.jit(lambda x, k: x * k)
    results = [scale(Tensor([1], ms.float16), ms.mutable(k)) for k in (0.5, 2.0)]
    assert [(r.item(), r.dtype) for r in results] == [(0.5, ms.float16), (2, ms.float16)]
    assert scale.programs.compilations == 1


def test_recompiling_warns_once_and_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(compiled, "MOST_PROGRAMS", 4)
    function = ms.jit(lambda x, step: step)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        assert [function(Tensor(1), n) for n in range(15)] == list(range(15))
    assert ["the argument 'step' keeps changing" in str(warning.message) for warning in seen] == [True]
    assert len(function.programs._entries) == 4


def test_programs_go_with_their_cell(graph_mode):
    cell = Counter()
    cell(Tensor([1.0]))
    gone = weakref.ref(cell.total)
    del cell
    gc.collect()
    assert gone() is None


def test_a_tensor_that_escapes_a_trace_explains_itself():
    stash = queue.SimpleQueue()
    ms.jit(lambda x: stash.put(x * 2))(Tensor(1.0))
    escaped = stash.get()
    for use in (escaped.asnumpy, lambda: escaped + 1):
        with pytest.raises(RuntimeError, match="computed inside a compiled function"):
            use()


def test_methods_and_signatures():
    class Scaler(nn.Cell):
        factor = 2

        @ms.ms_function(input_signature=(Tensor(shape=[None], dtype=ms.float32),))
        def scaled(self, x):
            return x * self.factor

    first, second = Scaler(), Scaler()
    second.factor = 3
    assert (first.scaled(Tensor([1.0])).item(), second.scaled(Tensor([1.0, 2.0])).tolist()) == (2, [3, 6])
    with pytest.raises(TypeError, match="declared as Float32"):
        first.scaled(Tensor([1]))


def test_set_inputs_allows_any_size_on_a_dynamic_axis(graph_mode):
    cell = nn.Tanh()
    cell.set_inputs(Tensor(shape=[None, 2], dtype=ms.float32))
    assert [cell(ops.zeros((n, 2))).shape for n in (1, 3)] == [(1, 2), (3, 2)]
    with pytest.raises(ValueError, match=r"\(-1, 2\)"):
        cell(ops.zeros((1, 3)))


@covers(ops.constexpr)
def test_constexpr_runs_numpy_on_constants():
    @ops.constexpr
    def table(size, start):
        return Tensor(np.arange(size) + start.asnumpy())

    assert ms.jit(lambda x: x + table(len(x), Tensor(1) * 10))(Tensor([0, 0])).tolist() == [10, 11]


def test_a_global_named_like_an_attribute_is_no_reason_to_compile():
    space = {"mean": 0}
    function = ms.jit(eval("lambda x: x.mean()", space))
    for _ in range(3):
        space["mean"] = function(Tensor([1.0, 3.0]))
    assert (space["mean"].item(), function.programs.compilations) == (2, 1)


def test_results_are_freed_without_the_garbage_collector(mode):
    slope, x = ms.value_and_grad(lambda x: ops.tanh(x * x)), Tensor([1.0, 2.0])
    slope(x)
    gc.disable()
    try:
        references = [weakref.ref(tensor._value) for tensor in slope(x)]
    finally:
        gc.enable()
    assert [reference() for reference in references] == [None, None]
