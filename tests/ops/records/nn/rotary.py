import numpy as np

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, randn

ANGLES = randn(1, 1, 3, 4)


def rotated(x, cos, sin, mode=0):
    quarter_turn, eye = np.array([[0, 1], [-1, 0]]), np.eye(x.shape[-1] // 2)
    return x * cos + x @ (np.kron(eye, quarter_turn) if mode else np.kron(quarter_turn, eye)) * sin


RECORDS = [
    OpInfo(
        ops.rotary_position_embedding,
        rotated,
        [Sample(randn(2, 2, 3, 4), np.cos(ANGLES), np.sin(ANGLES), mode=mode) for mode in (0, 1)],
    ),
]
