"""Programs that a new process finds from their jaxpr."""

import ast
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive

from msjax.core.fingerprint import fingerprint

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the folder on Linux alone")

PROGRAM = """
import contextlib, random, signal, sys, time
import jax, msjax as ms
from msjax.core.cpu import stored

ms.set_context(device_target="CPU")
random.seed(0)
stored.FEWEST_EQUATIONS, lowered = 1, []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, _, **about: lowered.append("mlir" in event and about["fun_name"] == "jit(step)")
)
weights, factor = [ms.Parameter([1.0]) for _ in range(20)], float(sys.argv[1])

@ms.jit
def step(x):
    for weight in weights if sys.argv[2] != "reads" else ():
        ms.ops.assign_add(weight, x * factor)
    return weights[0] + x

one = ms.Tensor([1.0])
results = [step(one).item() for _ in range(3)]
if sys.argv[2] == "moves":
    results += [step(ms.Tensor(jax.device_put(one.asnumpy(), jax.devices("cpu")[1]))).item() for _ in range(2)]
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(100 if sys.argv[2] == "interrupts" else 0):
    with contextlib.suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 5e-4))
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            step(one)
        time.sleep(0.1)
    assert len({weight.item() for weight in weights}) == 1
print((results, sum(lowered)))
"""


def run(home, factor=1, action="writes"):
    """Return the results of the steps, and how often the step was lowered."""
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name or name.startswith("PYTHON")}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, str(factor), action],
        env=kept | {"XDG_CACHE_HOME": str(home), "JAX_NUM_CPU_DEVICES": "2"}, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return ast.literal_eval(done.stdout)


def test_a_new_process_lowers_only_a_program_that_differs(tmp_path):
    assert run(tmp_path) == ([3, 4, 5], 1)
    assert run(tmp_path, action="interrupts") == ([3, 4, 5], 0)
    assert run(tmp_path, action="moves") == ([3, 4, 5, 6, 7], 2)
    assert run(tmp_path, factor=2) == ([4, 6, 8], 1)


def test_a_damaged_entry_costs_only_time_and_is_not_replaced_by_one_without_kernels(tmp_path):
    assert [run(tmp_path, action="reads") for _ in range(2)] == [([2, 2, 2], 1), ([2, 2, 2], 0)]
    (entry,) = tmp_path.rglob("jaxpr-*")
    entry.write_bytes(entry.read_bytes()[:-10])
    assert [run(tmp_path, action="reads") for _ in range(2)] == [([2, 2, 2], 1)] * 2


def of(function, *shape, dtype=np.float32):
    return fingerprint(jax.make_jaxpr(function)(np.zeros(shape or (2, 2), dtype)))


def test_every_difference_changes_the_fingerprint():
    def functions():
        table = np.zeros((5000, 1, 1), np.float32)
        other = table.copy()
        other[2500] = 1
        return [
            *(lambda x, c=c: x + c for c in (0.0, -0.0, 1.0, 1 + 2e-7, table, other)),
            *(lambda x, axis=axis: x.sum(axis) for axis in (0, 1)),
            *(lambda x, p=p: jnp.matmul(x, x, precision=p) for p in ("default", "highest")),
            *(lambda x, n=n: lax.fori_loop(0, n, lambda _, y: y * x, x) for n in (2, 3)),
            *(lambda x, f=f: jax.jit(lambda y: f(y))(x) for f in (jnp.sin, jnp.cos, jax.nn.relu)),
            *(lambda x, i=i: jax.random.normal(jax.random.key(0, impl=i)) for i in ("threefry2x32", "rbg")),
            lambda x: x - x.T,
            lambda x: x.T - x,
            lambda x: (x, -x),
            lambda x: (-x, x),
        ]

    found = [of(function).digest for function in functions()]
    assert found == [of(function).digest for function in functions()]
    found += [of(jnp.negative, *shape, dtype=dtype).digest for shape in ((2, 2), (4,)) for dtype in ("f4", "f2")]
    assert len(set(found)) == len(found)


def test_what_python_decides_has_no_fingerprint():
    own = Primitive("own")
    own.def_abstract_eval(lambda x: x)
    assert of(own.bind) is None
    assert of(lambda x: jax.pure_callback(np.sin, x, x)) is None
    assert of(lambda x: jax.debug.print("{}", x)) is None
