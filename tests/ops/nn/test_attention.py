"""Every spelling of attention against the formula in float64, with all scores at once and in blocks."""

import jax
import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, nn, ops
from msjax.ops.nn import dot_product_attention
from tests.ops.opinfo import covers


def formula(q, k, v, sees=True, bias=0, scale=1.0, kept=1.0, xp=np):
    """On (batch, head, position, depth)."""
    k, v = (xp.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    powers = xp.where(sees, xp.exp(scale * q @ k.mT + bias), 0)
    return (powers * kept) @ v / xp.maximum(powers.sum(-1, keepdims=True), 1e-30)


@pytest.fixture(params=["whole", "blocks"])
def way(request, monkeypatch):
    if request.param == "blocks":
        monkeypatch.setattr(dot_product_attention, "_MOST_SCORES", 0)
        monkeypatch.setattr(dot_product_attention, "_FEWEST_ROWS", 4)
        monkeypatch.setattr(dot_product_attention, "_MOST_STRETCHES", 2)
    return 19 if request.param == "blocks" else 18  # queries: another number, so that no trace serves both


def made(rng, queries, keys=24):
    return rng.standard_normal((2, 4, queries, 8)), *rng.standard_normal((2, 2, 2, keys, 8))


def cases(rng, n):
    ahead, mask = np.arange(24) - np.arange(n)[:, None], rng.random((2, 1, n, 24)) < 0.3
    mask[0, 0, 5] = True
    bias, kept, late = rng.standard_normal((1, 4, n, 24)), rng.random((2, 4, n, 24)) < 0.7, ahead - (24 - n)
    packed = Tensor(np.packbits(kept, -1, "little"))
    return {
        "plain": ({}, {}),
        "band": (
            {"attn_mask": Tensor(mask), "pre_tokens": 3, "next_tokens": 2},
            {"sees": ~mask & (abs(ahead + 0.5) < 3)},
        ),
        "mask": ({"attn_mask": Tensor(mask), "sparse_mode": 1, "pre_tokens": 0}, {"sees": ~mask}),
        "causal": ({"sparse_mode": 2, "real_shift": Tensor(bias)}, {"sees": ahead <= 0, "bias": bias / 4}),
        "from the end": ({"sparse_mode": 3}, {"sees": late <= 0}),
        "window": ({"sparse_mode": 4, "pre_tokens": 2, "next_tokens": 0}, {"sees": abs(late + 1) <= 1}),
        "prefix": (
            {"sparse_mode": 5, "prefix": [9, 20]},
            {"sees": (late <= 0) | (np.arange(24) < np.reshape([9, 20], (2, 1, 1, 1)))},
        ),
        "dropout": (
            {"sparse_mode": 4, "pre_tokens": 5, "next_tokens": 1, "drop_mask": packed, "keep_prob": 0.7},
            {"sees": abs(late + 2) <= 3, "kept": kept / 0.7},
        ),
    }


@pytest.mark.parametrize("name", cases(np.random.default_rng(), 9))
def test_flash_attention_and_its_gradient(rng, way, name):
    arrays, (options, meaning) = made(rng, way), cases(rng, way)[name]
    weights = rng.standard_normal(arrays[0].shape)

    def run(*tensors):
        return ops.flash_attention_score(*tensors, 4, scalar_value=0.25, input_layout="BNSD", **options)

    np.testing.assert_allclose(run(*map(Tensor, arrays)).asnumpy(), formula(*arrays, scale=0.25, **meaning), atol=1e-6)
    found = ms.grad(lambda *x: run(*x) * Tensor(weights), (0, 1, 2))(*map(Tensor, arrays))
    with jax.enable_x64():
        loss = jax.jit(jax.grad(lambda x: (formula(*x, scale=0.25, xp=jax.numpy, **meaning) * weights).sum()))
        for ours, theirs in zip(found, loss(arrays), strict=True):
            np.testing.assert_allclose(ours.asnumpy(), theirs, atol=1e-6)


@pytest.mark.parametrize("mode", [0, 2, 3])
def test_packed_sequences(rng, way, mode):
    q, k, v = (x[0] for x in made(rng, way))
    query_ends, key_ends = [4, 4, 11, way], [7, 9, 12, 24]
    found = ops.flash_attention_score(
        *(Tensor(x.swapaxes(0, 1)) for x in (q, k, v)), 4, actual_seq_qlen=query_ends, actual_seq_kvlen=key_ends,
        input_layout="TND", sparse_mode=mode,
    )  # fmt: skip
    parts = []
    for one in zip(np.split(q, query_ends[:-1], 1), *(np.split(x, key_ends[:-1], 1) for x in (k, v)), strict=True):
        n, m = one[0].shape[1], one[1].shape[1]
        parts.append(formula(*(x[None] for x in one), np.tri(n, m, {0: m, 2: 0, 3: m - n}[mode], bool))[0])
    np.testing.assert_allclose(found.asnumpy(), np.concatenate(parts, 1).swapaxes(0, 1), atol=1e-9)


def test_a_prompt_with_lengths(rng, way):
    arrays, bias = made(rng, way), rng.standard_normal((2, 4, 30, 30))
    found = ops.prompt_flash_attention(
        *map(Tensor, arrays), None, [5, way], [8, 20], Tensor(bias), num_heads=4, num_key_value_heads=2,
        scale_value=0.5, input_layout="BNSD", sparse_mode=3,
    )  # fmt: skip
    sees = np.zeros((2, 1, way, 24), bool)
    sees[0, 0, :5, :8], sees[1, 0, :, :20] = np.tri(5, 8, 3), np.tri(way, 20, 20 - way)
    np.testing.assert_allclose(found.asnumpy(), formula(*arrays, sees, bias[..., :way, :24], 0.5), atol=1e-9)


@covers(ops.IncreFlashAttention)
def test_one_new_token_over_a_cache_and_over_blocks(rng):
    q, k, v = made(rng, 1)
    lengths, options = np.array([5, 17]), {"num_heads": 4, "num_key_value_heads": 2, "input_layout": "BNSD"}
    sees = np.arange(24) < lengths.reshape(2, 1, 1, 1)
    wanted, k = formula(q, k, v, sees), np.where(sees.mT, k, np.nan)
    found = ops.IncreFlashAttention(**options)(Tensor(q), [Tensor(k)], [Tensor(v)], None, lengths.tolist())
    np.testing.assert_allclose(found.asnumpy(), wanted, atol=1e-9)
    table = np.array([[4, 0, 2], [5, 1, 3]])
    blocks = [[Tensor(x.swapaxes(1, 2).reshape(6, 8, 16)[np.argsort(table.ravel())])] for x in (k, v)]
    found = ops.incre_flash_attention(Tensor(q), *blocks, None, Tensor(lengths), block_table=Tensor(table), **options)
    np.testing.assert_allclose(found.asnumpy(), wanted, atol=1e-9)


def test_pytorchs_spelling(rng, way):
    (q, k, v), mask = made(rng, way), rng.random((way, 24)) < 0.7
    attention, scale = ms.mint.nn.functional.scaled_dot_product_attention, 8**-0.5
    found = attention(Tensor(q), Tensor(k), Tensor(v), Tensor(mask), enable_gqa=True)
    np.testing.assert_allclose(found.asnumpy(), formula(q, k, v, mask, scale=scale), atol=1e-9)
    found = attention(Tensor(q[0]), Tensor(k[0, 0]), Tensor(v[0, 0]), is_causal=True)
    wanted = formula(q[:1], k[:1, :1], v[:1, :1], np.tri(way, 24, dtype=bool), scale=scale)[0]
    np.testing.assert_allclose(found.asnumpy(), wanted, atol=1e-9)


def test_drawn_dropout_is_the_same_backward(rng, way):
    q, k, _ = map(Tensor, made(rng, way))
    picks = Tensor(np.tile(np.eye(24), (2, 2, 1, 1)))  # as values, these show the weights

    def weights(v):
        return ops.scaled_dot_product_attention(q, k, v, dropout_p=0.25, enable_gqa=True)

    found, gradient = (x.asnumpy() for x in ms.value_and_grad(weights)(picks))
    assert abs((found == 0).mean() - 0.25) < 0.04
    assert (found[:, :, :4] == 0).tolist() != (found[:, :, 4:8] == 0).tolist()
    np.testing.assert_allclose(gradient[..., 0], found.reshape(2, 2, -1, 24).sum(2), atol=1e-9)


def test_the_layer_gives_the_same_without_its_weights(rng, way):
    layer, x = nn.MultiheadAttention(8, 2, add_bias_kv=True), Tensor(rng.standard_normal((way, 3, 8), np.float32))
    masks = {"key_padding_mask": Tensor(rng.random((3, way)) < 0.3), "attn_mask": Tensor(~np.tri(way, dtype=bool))}
    found = layer(x, x, x, need_weights=False, **masks)[0]
    np.testing.assert_allclose(found.asnumpy(), layer(x, x, x, **masks)[0].asnumpy(), atol=1e-6)


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
@pytest.mark.parametrize("name", ["plain", "causal", "window", "mask", "band"])
def test_half_precision(rng, dtype, name):
    """On a GPU, these are the calls that cuDNN takes."""
    q, k, v = (Tensor(x).astype(dtype) for x in made(rng, 24))
    options, meaning = cases(rng, 24)[name]
    options.pop("real_shift", None)

    def run(*tensors):
        return ops.flash_attention_score(*tensors, 4, scalar_value=0.25, input_layout="BNSD", **options)

    exact = [x.double() for x in (q, k, v)]
    found = run(q, k, v), *ms.grad(run, (0, 1, 2))(q, k, v)
    wanted = formula(*(x.asnumpy() for x in exact), meaning.get("sees", True), scale=0.25)
    for ours, theirs in zip(found, [Tensor(wanted), *ms.grad(run, (0, 1, 2))(*exact)], strict=True):
        assert ours.dtype is dtype
        room = 0.1 if dtype is ms.bfloat16 else 0.01
        np.testing.assert_allclose(ours.double().asnumpy(), theirs.asnumpy(), atol=room, rtol=room / 4)


def test_memory_grows_with_the_length_backward_too():
    def scratch(length):
        gradient = ms.grad(lambda x: ops.flash_attention_score(x, x, x, 4, sparse_mode=1))
        like = jax.ShapeDtypeStruct((1, length, 64), np.float32)
        return jax.jit(lambda x: gradient(Tensor(x))).lower(like).compile().memory_analysis().temp_size_in_bytes

    assert scratch(32768) < 5 * scratch(8192) < 8192**2 * 4 * 4 * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_layout": "TND"}, "needs 'actual_seq_qlen'"),
        ({"input_layout": "TND", "actual_seq_qlen": [3, 9], "actual_seq_kvlen": [2, 4]}, r"in \[0, 4\], but holds 9"),
        ({"input_layout": "TND", "actual_seq_qlen": [3, 2], "actual_seq_kvlen": [2, 4]}, "must not fall"),
        ({"attn_mask": np.zeros((3, 2), bool)}, "does not fit scores"),
        ({"sparse_mode": 5}, "needs 'prefix'"),
    ],
)
def test_bad_input(options, message):
    x = ops.ones((4, 2, 8))
    with pytest.raises(ValueError, match=message):
        ops.flash_attention_score(x, x, x, 2, **options)
