import numpy as np
from scipy.special import expit

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, primitive, randn

WIDE = (ms.float32, ms.float64)
X, H, C = randn(3, 2, 4), randn(1, 2, 2), randn(1, 2, 2, seed=1)


def dynamic_rnn(xs, w, b, lengths, h, c, forget_bias=0.0):
    steps, h, c = [], h[0], c[0]
    for x in xs:
        i, j, f, o = np.split(np.hstack([x, h]) @ w + b, 4, 1)
        i, j, f, o = expit(i), np.tanh(j), expit(f + forget_bias), expit(o)
        c = f * c + i * j
        h = o * np.tanh(c)
        steps.append([h, h, c, i, j, f, o, np.tanh(c)])
    return list(np.swapaxes(steps, 0, 1))


def lstm(x, h, c, w):
    w_ih, w_hh, b_ih, b_hh = np.split(w.ravel(), [32, 48, 56])
    order = [0, 1, 4, 5, 2, 3, 6, 7]
    w = np.hstack([w_ih.reshape(8, 4), w_hh.reshape(8, 2)])[order].T
    y, _, cs, *_ = dynamic_rnn(x, w, (b_ih + b_hh)[order], None, h, c)
    return y, y[-1:], cs[-1:]


def dynamic_gru(xs, w_x, w_h, b_x, b_h, lengths, h, gate_order):
    steps = []
    for x in xs:
        a, b = (dict(zip(gate_order, np.split(y, 3, 1), strict=True)) for y in (x @ w_x + b_x, h @ w_h + b_h))
        r, z = expit(a["r"] + b["r"]), expit(a["z"] + b["z"])
        n = np.tanh(a["h"] + r * b["h"])
        h = (1 - z) * n + z * h
        steps.append([h, h, z, r, n, b["h"]])
    return list(np.swapaxes(steps, 0, 1))


RECORDS = [
    OpInfo(
        Spelling(ops.LSTM, lambda *inputs: ops.LSTM(4, 2, 1, True, False, 0.0)(*inputs)[:3]),
        lstm,
        [Sample(X, H, C, randn(64, 1, 1))],
        WIDE,
    ),
    OpInfo(
        primitive(ops.DynamicRNN, "forget_bias"),
        dynamic_rnn,
        [Sample(X, randn(6, 8), randn(8), None, H, C, forget_bias=0.5)],
    ),
    OpInfo(
        primitive(ops.DynamicGRUV2, "gate_order"),
        dynamic_gru,
        [
            Sample(X, randn(4, 6), randn(2, 6), randn(6), randn(6, seed=1), None, H[0], gate_order=order)
            for order in ("rzh", "zrh")
        ],
    ),
]
