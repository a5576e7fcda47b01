import numpy as np
from scipy.special import softmax

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, randn
from tests.ops.records.nn.recurrent import WIDE


def attend(q, k, v, hidden, scale):
    return softmax(np.where(hidden, -np.inf, scale * q @ k.mT), -1) @ v


def flash(q, k, v, head_num, attn_mask=False, scalar_value=1.0, input_layout="BSH", sparse_mode=0):
    if input_layout == "BNSD":
        return attend(q, k, v, ~np.tri(3, 4, 1, bool) if sparse_mode == 3 else attn_mask, scalar_value)
    heads = zip(*(np.split(x, head_num, 2) for x in (q, k, v)), strict=True)
    return np.concatenate([attend(*head, attn_mask, scalar_value) for head in heads], 2)


MASK = np.eye(3, 4, 1, bool)
GROUPED = randn(2, 2, 3, 2), randn(2, 1, 4, 2), randn(2, 1, 4, 2, seed=1)


RECORDS = [
    OpInfo(
        ops.flash_attention_score,
        flash,
        [
            Sample(randn(2, 3, 4), randn(2, 4, 4), randn(2, 4, 4, seed=1), 2, attn_mask=MASK, scalar_value=0.5),
            Sample(*GROUPED, 2, input_layout="BNSD", sparse_mode=3),
        ],
    ),
    OpInfo(
        ops.prompt_flash_attention,
        lambda q, k, v, mask, **_: attend(q, k, v, False if mask is None else mask | ~np.tri(3, 4, 0, bool), 1),
        [
            Sample(*GROUPED, mask, num_heads=2, num_key_value_heads=1, input_layout="BNSD")
            for mask in (np.eye(3, 4, -1, bool), None)
        ],
        WIDE,
    ),
    OpInfo(
        ops.scaled_dot_product_attention,
        lambda q, k, v, mask=True, **_: attend(q, k, v, ~np.asarray(mask), 2**-0.5),
        [Sample(*GROUPED, ~MASK), Sample(*GROUPED, enable_gqa=True)],
        WIDE,
    ),
    OpInfo(
        ops.incre_flash_attention,
        lambda q, k, v, mask, **_: attend(q, k, v, mask[:, None, None], 1),
        [Sample(GROUPED[0][:, :, :1], *GROUPED[1:], MASK[:2], num_heads=2, num_key_value_heads=1, input_layout="BNSD")],
        WIDE,
    ),
]
