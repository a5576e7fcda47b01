"""A linear regression, and the same one trained in NumPy."""

import numpy as np

import msjax as ms
from msjax import dataset, nn

X = np.sin(np.arange(12, dtype=np.float32)).reshape(6, 2)
Y = np.cos(np.arange(6, dtype=np.float32)).reshape(6, 1)
START = np.array([[0.5, -0.25]], np.float32)


def batches():
    return dataset.NumpySlicesDataset((X, Y), shuffle=False).batch(2)


def line():
    return nn.Dense(2, 1, ms.Tensor(START), has_bias=False)


def model_of(net, rate=0.1, **options):
    return ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), rate), **options)


def descent(rates, scales=None):
    """Return the weight after a step at each rate, and each step's loss. `scales` multiply the predictions."""
    weight, losses = START.astype(np.float64), []
    for step, rate in enumerate(rates):
        rows = slice(2 * (step % 3), 2 * (step % 3) + 2)
        x = X[rows] * (1 if scales is None else scales[step])
        error = x @ weight.T - Y[rows]
        losses.append((error**2).mean())
        weight = weight - rate * error.T @ x
    return weight, losses
