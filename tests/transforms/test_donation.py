"""Compiled programs reuse their Parameters' memory, and nothing else may be able to tell."""

import contextlib
import copy
import gc
import pickle
import random
import signal
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import msjax as ms
from msjax import Parameter, Tensor, ops
from msjax.runtime.launcher import Launcher


def adder(weights):
    return ms.jit(lambda x: [ops.assign_add(weight, x) for weight in weights])


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_programs_reads_and_writes(seed):
    rng, weights, truth, held = random.Random(seed), [Parameter([0.0]) for _ in range(4)], np.zeros(4), []
    groups = [[0, 1, 2, 3], [0, 1], [1, 2]]
    adders = [adder([weights[i] for i in group]) for group in groups]
    total = ms.jit(lambda: sum(weights))
    transfer = ms.jit(lambda: ops.assign(weights[3], weights[0] + 1))
    keepers = [Tensor.value, copy.deepcopy, jax.numpy.asarray, lambda w: pickle.loads(pickle.dumps(w))]
    for _ in range(300):
        i, action = rng.randrange(4), rng.randrange(8)
        if action < 3:
            adders[action](Tensor([1.0]))
            truth[groups[action]] += 1
        elif action == 3:
            assert total().item() == truth.sum()
        elif action == 4:
            transfer()
            truth[3] = truth[0] + 1
        elif action == 5:
            truth[i] = rng.randrange(9)
            weights[i].set_data(truth[i].item())
        elif action == 6:
            held.append((rng.choice(keepers)(weights[i]), truth[i]))
        else:
            assert ms.grad(lambda w=weights[i]: w * w, None, weights[i])().item() == 2 * truth[i]
    assert [weight.item() for weight in weights] == truth.tolist()
    assert [float(kept[0]) for kept, _ in held] == [value for _, value in held]


@pytest.mark.parametrize("writes", [False, True])
def test_a_program_does_not_keep_an_array_that_was_replaced(writes):
    weight = Parameter([1.0])
    program = adder([weight]) if writes else ms.jit(lambda x: [weight + x])
    program(Tensor([0.0])), program(Tensor([0.0]))
    old = weakref.ref(weight._value)
    weight.set_data(5)
    assert old() is None
    assert program(Tensor([1.0]))[0].item() == 6


def test_one_parameter_does_not_keep_the_others_of_a_program_that_is_gone():
    weights = [Parameter(np.zeros((3, 71, n), np.float32)) for n in (1, 2)]
    step = adder(weights[:])
    step(Tensor(0.0)), step(Tensor(1.0))
    del step, weights[1]
    gc.collect()
    assert [x.shape for x in jax.live_arrays() if x.shape[:2] == (3, 71)] == [(3, 71, 1)]
    assert weights[0].sum().item() == 213


def test_other_threads_read_evaluate_and_draw_while_steps_run():
    weights, one = [Parameter(np.zeros(64, np.float32)) for _ in range(4)], Tensor(1.0)
    step = ms.jit(lambda x: ([ops.assign_add(weight, x) for weight in weights], ops.randn(2))[1])
    spread = ms.jit(lambda: (weights[0] - weights[3]).sum())

    def look():
        for _ in range(200):
            assert spread().item() == 0
            assert len(set(weights[1].tolist())) == len(set((weights[2] * 2).tolist())) == 1
            drawn.append(tuple(ops.randn(2).tolist()))

    drawn, steps = [], 0
    with ThreadPoolExecutor(2) as pool:
        looks = [pool.submit(look) for _ in range(2)]
        while not all(future.done() for future in looks):
            drawn.append(tuple(step(one).tolist()))
            steps += 1
    assert [future.result() for future in looks] == [None, None]
    assert weights[0][0].item() == steps
    assert len(set(drawn)) == len(drawn)


def test_a_first_call_that_is_cut_short_leaves_the_parameters_as_they_were(monkeypatch):
    weight = Parameter([1.0])
    adder([weight])(Tensor([1.0]))

    def program(arrays, *_):
        arrays[0].delete()
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Launcher, "chosen", lambda self: program)
        adder([weight])(Tensor([1.0]))
    assert weight.item() == 2


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_at_any_moment_leaves_a_whole_step():
    rng, weights, one = random.Random(0), [Parameter([0.0]) for _ in range(20)], Tensor([1.0])
    step = adder(weights)
    step(one), step(one)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(100):
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 5e-4))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    step(one)
                time.sleep(0.1)  # for a signal that is still on its way
            assert len({weight.item() for weight in weights}) == 1
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("transform", [jax.jit, jax.vmap])
def test_a_write_inside_one_of_jaxs_transforms_loses_no_parameter(transform):
    count, total = Parameter([0.0]), Parameter([0.0])
    step = ms.jit(lambda x: (ops.assign(count, count * 1), ops.assign_add(total, x))[1])
    step(Tensor(1.0))
    with pytest.raises(RuntimeError, match="JAX's own transforms"):
        transform(lambda x: step(Tensor(x.sum())).__jax_array__())(np.ones(2, np.float32))
    assert (count.item(), total.item()) == (0, 1)


def test_a_write_that_has_no_derivative_lands_inside_jaxs_gradient():
    total = Parameter([0.0])
    step = ms.jit(lambda x: (ops.assign_add(total, 1), x * total)[1])
    assert [jax.grad(lambda x: step(Tensor(x)).__jax_array__()[0])(np.float32(1)) for _ in range(2)] == [1, 2]
    assert total.item() == 2
