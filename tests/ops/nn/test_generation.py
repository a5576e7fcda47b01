"""The kernels that generate text: the paged cache, attention over it, and rotary embedding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import msjax as ms
from msjax import Parameter, Tensor, ops
from tests.ops.opinfo import covers, randn

TABLES, LENGTHS = np.array([[3, 0, 2], [1, -1, -1]]), np.array([5, 2])
KEYS, VALUES = randn(2, 6, 2, 3).astype("f"), randn(2, 6, 2, 3, seed=1).astype("f")


def filled(wrap=lambda f: f):
    """Caches that are NaN wherever nothing was stored."""
    caches = [Parameter(Tensor(np.full((4, 2, 2, 3), np.nan, "f"))) for _ in range(2)]
    slots = Tensor([6, 7, 0, 1, 4, -1, 2, 3, -1, -1, -1, -1])
    wrap(lambda k, v: ops.ReshapeAndCache()(k, v, *caches, slots))(Tensor(KEYS.reshape(2, 6, 6)), Tensor(VALUES))
    return caches


def attended(query, sequence, length, bias=0):
    keys, values = (x[sequence, :length].repeat(2, 1) for x in (KEYS, VALUES))
    return np.einsum("nl,lnd->nd", softmax(0.5 * np.einsum("nd,lnd->nl", query, keys) + bias, -1), values)


@covers(ops.PagedAttention, ops.ReshapeAndCache)
@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit], ids=["eager", "compiled"])
def test_attention_over_blocks_is_attention_over_the_sequences(wrap):
    caches, query = filled(wrap), randn(2, 4, 3).astype("f")
    attend = wrap(lambda *inputs: ops.PagedAttention(4, 0.5, 2)(*inputs))
    result = attend(Tensor(query.reshape(2, 1, 12)), *caches, Tensor(TABLES), Tensor(LENGTHS))
    assert_allclose(result.asnumpy(), [attended(query[i], i, LENGTHS[i]).reshape(1, 12) for i in (0, 1)], atol=1e-5)
    assert np.isnan(caches[0].asnumpy()[2, 1]).all()


def test_several_new_tokens_see_only_what_is_before_them():
    query, inputs = randn(3, 4, 3).astype("f"), (*filled(), Tensor(TABLES), Tensor(LENGTHS))
    expected = [attended(query[0], 0, 4), attended(query[1], 0, 5), attended(query[2], 1, 2)]
    for mode, mask in [("TRAPEZOIDAL", None), ("MASK_DEFAULT", Tensor(-1e4 * np.eye(3, 5, 4, "f")))]:
        attend = ops.PagedAttention(4, 0.5, 2, mask_mode=mode)
        result = attend(Tensor(query), *inputs, attn_mask=mask, q_seq_lens=Tensor([2, 1]))
        assert_allclose(result.asnumpy(), expected, atol=1e-5)


@covers(ops.PagedAttentionMask)
def test_a_bias_is_added_to_the_scores():
    query, bias = randn(2, 4, 3).astype("f"), randn(2, 4, 1, 5).astype("f")
    inputs = Tensor(query), *filled(), Tensor(TABLES), Tensor(LENGTHS), None, None, Tensor(bias)
    expected = [attended(query[i], i, n, bias[i, :, 0, :n]) for i, n in enumerate(LENGTHS)]
    assert_allclose(ops.PagedAttentionMask(4, 0.5, 2)(*inputs).asnumpy(), expected, atol=1e-5)


def test_places_outside_the_cache_are_refused():
    caches, token = filled(), ops.ones((1, 6))
    with pytest.raises(IndexError, match="slot_mapping"):
        ops.ReshapeAndCache()(token, token, *caches, Tensor([8]))
    with pytest.raises(ValueError, match="context_lens"):
        ops.PagedAttention(2, 1.0, 2)(token, *caches, Tensor([[0]]), Tensor([3]))


@covers(ops.ApplyRotaryPosEmb)
@pytest.mark.parametrize("cos_format", range(4))
@pytest.mark.parametrize(("length", "positions"), [(3, [0, 1, 2]), (1, [4, 2])])
def test_rotary_embedding_multiplies_pairs_as_complex_numbers(cos_format, length, positions):
    first, second = ([0, 2], [1, 3]) if cos_format % 2 else ([0, 1], [2, 3])
    angles, x = np.zeros((5, 4), "f"), randn(2, length, 3, 4).astype("f")
    angles[:, first] = angles[:, second] = randn(5, 2)
    chosen = np.resize(angles[positions], (2, length, 1, 4))
    tables = angles if cos_format < 2 else chosen.reshape(-1, 4)
    inputs = x.reshape(2, length, 12), x[:, :, 0], np.cos(tables), np.sin(tables), np.array(positions)
    query, key = (
        y.asnumpy().reshape(2, length, -1, 4) for y in ops.ApplyRotaryPosEmb(cos_format)(*map(Tensor, inputs))
    )
    expected = (x[..., first] + 1j * x[..., second]) * np.exp(1j * chosen[..., first])
    assert_allclose(query[..., first] + 1j * query[..., second], expected, atol=1e-5)
    assert_allclose(key, query[:, :, :1], atol=1e-6)


@covers(ops.FlashAttentionScore, ops.PromptFlashAttention)
def test_the_fused_operators_give_the_result_and_the_softmaxs_statistics():
    q, k, v, shift = (randn(1, 2, 3, 3, seed=seed).astype("f") for seed in range(4))
    hidden, inputs = ~np.tri(3, dtype=bool), [*map(Tensor, (q, k, v))]
    scores = np.where(hidden, -np.inf, 0.5 * (q @ k.mT + shift))
    attend = ops.FlashAttentionScore(2, scale_value=0.5, input_layout="BNSD")
    largest, total, _, result = (x.asnumpy() for x in attend(*inputs, Tensor(shift), None, None, Tensor(hidden)))
    assert_allclose(result, softmax(scores, -1) @ v, atol=1e-5)
    assert_allclose(np.exp(largest) * total, np.exp(scores).sum(-1, keepdims=True).repeat(8, -1), rtol=1e-5)
    prompt = ops.PromptFlashAttention(2, 0.5, input_layout="BNSD")(*inputs)
    assert_allclose(prompt.asnumpy(), softmax(0.5 * q @ k.mT, -1) @ v, atol=1e-5)


def test_a_mask_may_have_room_for_more_keys():
    x = Tensor(np.eye(2, dtype="f")[None])
    assert ops.flash_attention_score(x, x, x, 1, attn_mask=Tensor([[0, 1, 0], [1, 0, 0]]).bool()).tolist() == x.tolist()


def test_under_infer_boost_the_band_needs_no_mask():
    x, attend = Tensor(np.eye(2, dtype="f")[None]), ops.FlashAttentionScore(1, next_tokens=0)
    assert attend(x, x, x)[3][0, 0, 1] > 0
    ms.set_context(jit_config={"infer_boost": "on"})
    assert attend(x, x, x)[3][0, 0].tolist() == [1, 0]
