"""workloads.py in plain JAX, each training step under one jax.jit, with the same settings of `malloc` as msjax.

As in MindSpore and PyTorch, matrix products are true float32 and convolutions may use TF32.
"""

import functools
import runpy
from pathlib import Path

import harness
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# The file is run by its path, since importing msjax would add to the memory that is measured.
_memory = runpy.run_path(str(Path(__file__).resolve().parents[1] / "msjax" / "runtime" / "memory.py"))
_memory["run_on_calling_thread"]()
_memory["keep_freed_memory"]()

matmul = functools.partial(jnp.matmul, precision="highest")


class Weights:
    """Draws each weight on the first pass through a model and replays them in order on later passes."""

    def __init__(self, values, rng=None):
        self.values, self.rng, self.used = values, rng, 0

    def __call__(self, *shape, fill=0.0):
        if self.rng:
            self.values.append(harness.weight(self.rng, shape) if shape[1:] else np.full(shape, fill, np.float32))
        self.used += 1
        return self.values[self.used - 1]


def dense(w, x, width):
    return matmul(x, w(width, x.shape[-1]).T) + w(width)


def conv(w, x, width, size, stride=1, pad=0):
    return lax.conv_general_dilated(x, w(width, x.shape[1], size, size), (stride, stride), [(pad, pad)] * 2)


def conv_norm(w, x, width, size, stride=1):
    x = jax.nn.standardize(conv(w, x, width, size, stride, size // 2), (0, 2, 3), epsilon=1e-5)
    return x * w(width, fill=1.0)[:, None, None] + w(width)[:, None, None]


def layer_norm(w, x):
    return jax.nn.standardize(x, -1, epsilon=1e-7) * w(x.shape[-1], fill=1.0) + w(x.shape[-1])


def mlp(w, x):
    return dense(w, jax.nn.relu(dense(w, jax.nn.relu(dense(w, x, 512)), 512)), 10)


def lenet(w, x):
    for width in (6, 16):
        x = lax.reduce_window(jax.nn.relu(conv(w, x, width, 5)), -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return dense(w, jax.nn.relu(dense(w, jax.nn.relu(dense(w, x.reshape(len(x), -1), 120)), 84)), 10)


def resnet18(w, x):
    x = jax.nn.relu(conv_norm(w, x, 64, 3))
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // x.shape[1]
        body = conv_norm(w, jax.nn.relu(conv_norm(w, x, width, 3, stride)), width, 3)
        x = jax.nn.relu(body + (x if stride == 1 else conv_norm(w, x, width, 1, stride)))
    return dense(w, x.mean((2, 3)), 10)


def transformer(w, x):
    for _ in range(4):
        q, k, v = dense(w, layer_norm(w, x), 768).reshape(*x.shape[:2], 3, 4, -1).transpose(2, 0, 3, 1, 4)
        x = x + dense(w, matmul(jax.nn.softmax(matmul(q, k.mT) / 8), v).swapaxes(1, 2).reshape(x.shape), 256)
        x = x + dense(w, jax.nn.gelu(dense(w, layer_norm(w, x), 1024)), 256)
    return dense(w, x.mean(1), 10)


def lstm(w, x):
    inputs = dense(w, x.swapaxes(0, 1), 1024)
    recurrent, bias = w(1024, 256), w(1024)

    def cell(state, gates):
        i, f, g, o = jnp.split(gates + matmul(state[0], recurrent.T) + bias, 4, -1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

    (h, _), _ = lax.scan(cell, (jnp.zeros((len(x), 256)),) * 2, inputs)
    return dense(w, h, 10)


MODELS = {model.__name__: model for model in (mlp, lenet, resnet18, transformer, lstm)}


def training_step(model, compiled, scale):
    rng, net, values = np.random.default_rng(0), MODELS[model], []
    jax.eval_shape(functools.partial(net, Weights(values, rng)), jnp.zeros(harness.INPUTS[model]))
    x, y = map(jnp.asarray, harness.batch(rng, model, scale))

    def forward(values, x, y):
        return -jnp.take_along_axis(jax.nn.log_softmax(net(Weights(values), x)), y[:, None], 1).mean()

    @functools.partial(jax.jit, donate_argnums=0)
    def update(state, x, y):
        values, means, squares, count = state
        loss, grads = jax.value_and_grad(forward)(values, x, y)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, grads, strict=True)]
        squares = [0.999 * s + 0.001 * g * g for s, g in zip(squares, grads, strict=True)]
        rate = 1e-4 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        values = [v - rate * m / (jnp.sqrt(s) + 1e-8) for v, m, s in zip(values, means, squares, strict=True)]
        return (values, means, squares, count + 1), loss

    state = (*([jnp.array(v * factor) for v in values] for factor in (1, 0, 0)), jnp.float32(1))

    def step():
        nonlocal state
        state, loss = update(state, x, y)
        np.asarray(state[0][-1])
        return float(loss)

    return step


def fused_ops(scale):
    args = [jnp.asarray(values) for values in harness.fused_inputs(scale)]

    def forward(x, slope, row):
        hidden = jax.nn.gelu(x + jnp.outer(row, slope))
        return jax.nn.log_softmax(jnp.tanh(jnp.where(hidden > 0, hidden, slope * hidden)), 1).mean()

    run = jax.jit(jax.value_and_grad(forward, (0, 1, 2)))
    return lambda: float(jax.block_until_ready(run(*args))[0])


def small_ops():
    x = jnp.full((8, 8), 0.5, jnp.float32)

    def step():
        y = x
        for _ in range(100):
            y = jnp.tanh(y * x + x)
        return float(y.sum())

    return step


if __name__ == "__main__":
    harness.main(training_step, fused_ops, small_ops)
