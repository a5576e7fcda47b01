"""`interop.to_jax`'s `apply` under `jax.jit`, over the same network in plain JAX: forward, and with its gradient.

python benchmarks/interop.py
"""

import functools

import harness
import jax
import jax.numpy as jnp
import numpy as np
import twin_jax
import workloads
from timing import best_of

from msjax import interop

ROUNDS = {"mlp": 300, "lenet": 100}


def ratios(model):
    weights, twin = [], twin_jax.MODELS[model]
    x = jnp.asarray(harness.batch(np.random.default_rng(1), model, 1)[0])
    jax.eval_shape(functools.partial(twin, twin_jax.Weights(weights, np.random.default_rng(0))), x)
    net, rng = workloads.MODELS[model]().set_train(), np.random.default_rng(0)
    params, apply = interop.to_jax(net)
    for weight in net.trainable_params():
        constant = np.full(weight.shape, weight.name.endswith("gamma"), np.float32)
        params[weight.name] = jnp.asarray(harness.weight(rng, weight.shape) if weight.ndim > 1 else constant)
    sides = (apply, params), (lambda weights, x: twin(twin_jax.Weights(weights), x), list(map(jnp.asarray, weights)))
    np.testing.assert_allclose(*(jax.jit(run)(values, x) for run, values in sides), atol=1e-3)
    for transform in (lambda run: run, lambda run: jax.grad(lambda *inputs: jnp.square(run(*inputs)).sum())):
        calls = [functools.partial(jax.jit(transform(run)), values, x) for run, values in sides]
        ours, theirs = best_of(*calls, rounds=ROUNDS.get(model, 10))
        yield ours / theirs


if __name__ == "__main__":
    print(f"{'':12} {'forward':>8} {'gradient':>9}")
    for model in workloads.MODELS:
        print("{:12} {:8.2f} {:9.2f}".format(model, *ratios(model)), flush=True)
