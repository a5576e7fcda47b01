"""Microseconds that a compiled call takes beyond `jax.jit` with the same arrays, for a network of 200 Parameters.

python benchmarks/call_overhead.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from timing import best_of

import msjax as ms
from msjax import Tensor, nn, ops

CALLS = 200


class Total(nn.Cell):
    """So little arithmetic that the time is the call's."""

    def __init__(self, writes):
        super().__init__()
        self.writes = writes
        self.weights = ms.ParameterTuple(ms.Parameter(Tensor([0.0]), f"w{i}") for i in range(200))

    def construct(self, x):
        for weight in self.weights if self.writes else ():
            ops.assign_add(weight, x)
        return sum(self.weights, x)


def repeated(call):
    return lambda: [call() for _ in range(CALLS)][-1]


def overhead(writes):
    net, x = Total(writes), jnp.asarray(np.float32([1]))
    tensor, arrays = Tensor(x), [weight.__jax_array__() for weight in net.weights]
    net(tensor)  # if it writes, it now works on copies, and JAX's side may give these arrays away
    read = jax.jit(lambda arrays, x: sum(arrays, x))
    update = jax.jit(lambda arrays, x: (new := [array + x for array in arrays], sum(new, x)), donate_argnums=0)

    def step():
        nonlocal arrays
        arrays, total = update(arrays, x)
        return total

    plain = step if writes else lambda: read(arrays, x)
    return [1e6 * seconds / CALLS for seconds in best_of(repeated(lambda: net(tensor)), repeated(plain), rounds=40)]


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE)
    for label, writes in (("reads all", False), ("writes all", True)):
        ours, theirs = overhead(writes)
        print(f"{label:11} msjax {ours:6.1f}  jax.jit {theirs:6.1f}  overhead {ours - theirs:5.1f}")
