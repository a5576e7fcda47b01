"""What makes a program stale, and what a trace may change."""

import dataclasses
import heapq
import sys
import threading
import types

import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, interop, nn, ops

scale = 1.0


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 1.0


class Config:
    shared = 1.0

    def __init__(self):
        self.scale = 1.0

    @property
    def derived(self):
        return self.scale

    def __mul__(self, other):
        return other * self.scale


def helper():
    return scale


def generated():
    yield scale


unseen = eval("lambda net: net.config.scale")


class Net(nn.Cell):
    def __init__(self, read):
        super().__init__()
        self.read, self.config, self.slotted, self.w = read, Config(), Slotted(), Parameter([1.0])
        self.nested, self.array = {"a": [1.0]}, np.ones(1, np.float32)
        self.space, self.operator = types.SimpleNamespace(), ops.ReduceSum()

    def construct(self, x):
        return x * self.w * self.read(self)


def set_global(net, patch):
    patch.setattr(sys.modules[__name__], "scale", 2.0)


def set_config(net, patch):
    net.config.scale = 2.0


CASES = {
    "a helper's global": (lambda net: helper(), set_global),
    "a generator's global": (lambda net: sum(generated()), set_global),
    "a helper given to map": (lambda net: sum(map(unseen, [net])), set_config),
    "an attribute": (lambda net: net.config.scale, set_config),
    "a property": (lambda net: net.config.derived, set_config),
    "an operator method": (lambda net: net.config * 1.0, set_config),
    "vars": (lambda net: vars(net.config)["scale"], set_config),
    "a function without source": (unseen, set_config),
    "a class attribute": (lambda net: net.config.shared, lambda net, patch: patch.setattr(Config, "shared", 2.0)),
    "a slot": (lambda net: net.slotted.scale, lambda net, _: setattr(net.slotted, "scale", 2.0)),
    "an absent attribute": (lambda net: getattr(net.space, "k", 1.0), lambda net, _: setattr(net.space, "k", 2.0)),
    "a nested item": (lambda net: net.nested["a"][0], lambda net, _: net.nested["a"].insert(0, 2.0)),
    "a length": (lambda net: len(net.nested), lambda net, _: net.nested.update(b=0)),
    "an array": (lambda net: Tensor(net.array), lambda net, _: net.array.fill(2)),
    "the phase": (lambda net: 2.0 if net.phase == "predict" else 1.0, lambda net, _: net.set_train(False)),
    "a Primitive": (
        lambda net: net.operator(ops.ones(1), 0).ndim + 1,
        lambda net, _: net.operator.add_prim_attr("keep_dims", True),
    ),
}


@pytest.mark.parametrize(("read", "change"), CASES.values(), ids=CASES)
def test_a_change_compiles_again_and_nothing_else_does(read, change, monkeypatch):
    net, x = Net(read), Tensor([1.0])
    compiled, (params, apply) = ms.jit(net), interop.to_jax(net)
    assert [compiled(x).item(), compiled(x).item(), apply(params, x).item()] == [1, 1, 1]
    change(net, monkeypatch)
    assert [compiled(x).item(), compiled(x).item(), apply(params, x).item()] == [2, 2, 2]
    assert compiled.programs.compilations == 2


def test_going_back_to_a_setting_finds_its_program():
    net = Net(lambda net: net.config.scale)
    compiled = ms.jit(net)
    for value in (1, 2, 1, 2):
        net.config.scale = float(value)
        assert compiled(Tensor([1.0])).item() == value
    assert compiled.programs.compilations == 2


def test_a_cache_that_is_filled_once_compiles_from_the_second_call():
    cache = {}

    @ms.jit
    def function(x):
        if "table" not in cache:
            cache["table"] = ops.arange(3) * x
        return cache["table"] + x

    assert [function(Tensor(n)).tolist() for n in (1, 2, 3)] == [[1, 2, 3], [2, 3, 4], [3, 4, 5]]
    assert function.programs.compilations == 2


def test_a_side_effect_happens_once_at_each_call(fallback_allowed):
    seen, count = [], 0

    @ms.jit
    def function(x):
        nonlocal count
        count += 1
        seen.append(x * count)

    with pytest.warns(UserWarning, match="outside it") as warned:
        for _ in range(5):
            function(Tensor(1))
    assert ([x.item() for x in seen], len(warned), function.programs.compilations) == ([1, 2, 3, 4, 5], 1, 2)


def test_recompute_runs_python_at_each_call_and_repeats_its_draws():
    net = Net(lambda net: ops.dropout(ops.ones(50), 0.5) * net.config.scale)
    net.recompute()
    for value in (1.0, 3.0):
        net.config.scale = value
        output, gradient = ms.value_and_grad(net)(ops.ones(50))
        assert set(output.tolist()) == {0, 2 * value}
        assert gradient.tolist() == output.tolist()


@pytest.mark.parametrize("graph", [False, True])
def test_an_interrupt_at_any_call_leaves_no_setting_behind(graph):
    from msjax.base.jax_internals import UNSET_X64, get_x64
    from msjax.core.state import current

    step, x = ms.grad(nn.Dense(1, 1).to_float(ms.float16)), Tensor([[1.0]])
    step = ms.jit(step) if graph else step
    step(x), step(x)
    for moment in range(1, 400, 3):
        calls = iter(range(moment, -(10**6), -1))

        def interrupt(frame, event, arg, calls=calls):
            if event == "call" and not frame.f_code.co_flags & 0x20 and next(calls) == 0:
                raise KeyboardInterrupt

        try:
            sys.setprofile(interrupt)
            step(x)
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        assert (current.tape, current.precision, current.graph, get_x64()) == (None, None, None, UNSET_X64)


def test_a_failed_trace_leaves_another_threads_changes_alone(fallback_allowed, recwarn):
    history, net = [1], nn.Dense(1, 1)
    other = threading.Thread(target=lambda: (history.append(2), net.set_train()))

    @ms.jit
    def function(x):
        y = net(x) * len(history) * net.training
        if other.ident is None:
            other.start()
            other.join()
        return y.asnumpy()

    function(Tensor([[1.0]]))
    assert (history, net.training) == ([1, 2], True)


def test_what_a_library_function_changed_is_put_back(fallback_allowed, recwarn):
    heap, array, table = [], np.zeros(2), {"a": 1, "b": 2}

    @ms.jit
    def function(x):
        heapq.heappush(heap, 1)
        np.add(array[:1], 1, out=array[:1])
        del table[next(iter(table))]

    function(Tensor(1))
    assert (heap, array.tolist(), table) == ([1], [1, 0], {"b": 2})
