import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import REALS, SPECIAL, OpInfo, Sample, method, primitive, randn
from tests.ops.pointwise import binary, unary

RECORDS = [
    unary(ops.floor, np.floor, ops.Floor, "floor", dtypes=REALS),
    unary(ops.ceil, np.ceil, ops.Ceil, "ceil"),
    unary(ops.trunc, np.trunc, ops.Trunc, "trunc"),
    unary(ops.frac, lambda x: np.fmod(x, 1), "frac"),
    unary(
        ops.round,
        np.round,
        ops.Round,
        "round",
        edges=[0.5, 1.5, -2.5, np.nan, np.inf],
        dtypes=REALS,
        more=[
            Sample(randn(5), decimals=2, dtypes=[ms.float32]),
            Sample(np.array([15.0, 25, -15, -26, 4]), decimals=-1, dtypes=[ms.int32]),
        ],
    ),
    binary(ops.nextafter, np.nextafter, ops.NextAfter, "nextafter", edges=None),
    OpInfo(
        ops.nan_to_num,
        lambda x, **given: np.nan_to_num(x.astype(np.float32) if not given else x, **given),
        [Sample(np.append(SPECIAL, -2), nan=1.0, posinf=2.0, neginf=-3.0), Sample(SPECIAL, dtypes=[ms.float32])],
        spellings=[primitive(ops.NanToNum, "nan", "posinf", "neginf"), method("nan_to_num")],
    ),
]
