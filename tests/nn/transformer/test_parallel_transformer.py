import copy
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import msjax as ms
from msjax import Tensor, compat, ops
from msjax.nn import transformer as T
from msjax.nn.layers.flash_attention import FlashAttention
from msjax.runtime import parallel_context

HALF = {"rtol": 0.02, "atol": 0.02}  # the layers multiply in float16


@pytest.fixture(autouse=True)
def _own_options():
    with parallel_context.overriding({}):
        yield


def randomized(net, rng):
    """Give the weights random values, and return those by name."""
    weights = {}
    for name, p in net.parameters_and_names():
        if "past" not in name:
            weights[name] = rng.normal(size=p.shape) * 0.3 + ("gamma" in name)
            p.set_data(Tensor(weights[name], ms.float32))
    return weights


def floats(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def causal(batch, length):
    return np.tril(np.ones((batch, length, length), np.float32))


def norm(w, at, x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * w[f"{at}.gamma"] + w[
        f"{at}.beta"
    ]


def gelu(x):
    return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def attention(w, at, x, memory, mask):
    q, k, v = (
        (y @ w[f"{at}.dense{i}.weight"].T + w[f"{at}.dense{i}.bias"]).reshape(*y.shape[:2], 2, -1)
        for i, y in ((1, x), (2, memory), (3, memory))
    )
    scores = np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(q.shape[-1]) - 10000 * (1 - mask[:, None])
    mixed = np.einsum("bhqk,bkhd->bqhd", special.softmax(scores, -1), v).reshape(x.shape)
    return mixed @ w[f"{at}.projection.weight"] + w[f"{at}.projection.bias"]


def layer(w, at, x, mask, memory=None, memory_mask=None, post=False):
    y = norm(w, f"{at}.layernorm1", x)
    x = (y if post else x) + attention(w, f"{at}.attention", y, y, mask)
    if memory is not None:
        y = norm(w, f"{at}.cross_attention_layernorm", x)
        x = (y if post else x) + attention(w, f"{at}.cross_attention", y, memory, memory_mask)
    y = norm(w, f"{at}.layernorm2", x)
    hidden = gelu(y @ w[f"{at}.output.mapping.weight"] + w[f"{at}.output.mapping.bias"])
    return (y if post else x) + hidden @ w[f"{at}.output.projection.weight"] + w[f"{at}.output.projection.bias"]


@pytest.mark.parametrize("post", [False, True])
def test_a_whole_transformer_with_padding(rng, mode, post):
    net = T.Transformer(8, 2, 16, 6, 4, encoder_layers=1, decoder_layers=1, post_layernorm_residual=post)
    w, x, y = randomized(net, rng), floats(rng, 2, 6, 8), floats(rng, 2, 4, 8)
    real = np.float32([[1] * 6, [1, 1, 1, 1, 0, 0]])
    mask, memory_mask = T.AttentionMask(6)(Tensor(real)), np.repeat(real[:, None], 4, 1)
    assert_allclose(mask, causal(2, 6) * real[:, None] * real[:, :, None])
    output, encoded, decoded = net(Tensor(x), mask, Tensor(y), Tensor(causal(2, 4)), Tensor(memory_mask))
    memory = layer(w, "encoder.blocks.0", x, mask.asnumpy(), post=post)
    assert_allclose(output, layer(w, "decoder.blocks.0", y, causal(2, 4), memory, memory_mask, post), **HALF)
    assert [x.shape for x in encoded[0] + decoded[0][2:]] == [(2, 2, 4, 6), (2, 2, 6, 4)] * 2


def test_rows_give_the_result_and_gradient_of_sequences(rng):
    net = T.TransformerEncoder(2, 1, 8, 16, 3, 2, parallel_config=T.TransformerOpParallelConfig(recompute=True))
    w, x, direction = randomized(net, rng), floats(rng, 2, 3, 8), floats(rng, 2, 3, 8)
    gradient = ms.grad(lambda x: net(x, Tensor(causal(2, 3)))[0])(Tensor(x.reshape(6, 8)))
    above, below = (layer(w, "blocks.0", x + step * direction.astype(float), causal(2, 3)) for step in (1e-4, -1e-4))
    assert_allclose((gradient.asnumpy() * direction.reshape(6, 8)).sum(), (above - below).sum() / 2e-4, **HALF)


def test_the_cache_continues_each_sequence_at_its_own_length(rng, mode):
    net = T.TransformerEncoder(2, 1, 8, 16, 5, 2, use_past=True)
    w, x, lengths = randomized(net, rng), floats(rng, 2, 5, 8), np.int32([3, 1])
    whole = layer(w, "blocks.0", x, causal(2, 5))
    for _ in range(2):  # the second prompt must find an empty cache
        net.add_flags_recursive(is_first_iteration=True)
        assert_allclose(net(Tensor(x), Tensor(causal(2, 5)), Tensor([False]), Tensor(lengths))[0], whole, **HALF)
        net.add_flags_recursive(is_first_iteration=False)
        for at in (lengths, lengths + 1):
            step = net(Tensor(x[[0, 1], at][:, None]), ops.ones((2, 1, 5)), Tensor([True]), Tensor(at))[0]
            assert_allclose(step[:, 0], whole[[0, 1], at], **HALF)


def test_attention_drops_weights_only_in_training(rng):
    net = T.MultiHeadAttention(1, 6, 6, 8, 2, hidden_dropout_rate=0.0, attention_dropout_rate=0.5)
    randomized(net, rng)
    inputs = [Tensor(floats(rng, 1, 6, 8))] * 3 + [None]
    assert ops.equal(net(*inputs)[0], net(*inputs)[0]).all()
    assert not ops.equal(net.set_train()(*inputs)[0], net(*inputs)[0]).all()


@pytest.mark.filterwarnings("ignore:A strategy asks")
@pytest.mark.parametrize(("chosen", "groups", "sharing"), [(1, 1, 1), (2, 1, 1), (2, 4, 2)])
def test_experts_take_tokens_in_order_until_they_are_full(rng, chosen, groups, sharing):
    config = T.MoEParallelConfig(data_parallel=groups, expert_parallel=sharing)
    net = T.MoE(8, 16, 0.0, moe_config=T.MoEConfig(4, 1.0, 0.5, chosen), parallel_config=config)
    w, x = randomized(net, rng), floats(rng, groups, 24 // groups, 8)
    odds = special.softmax(x @ w["router.dense.weight"].T, -1)
    gates, loss = np.zeros_like(odds), 0
    for _ in range(chosen):
        left = odds * (gates == 0)
        choices = left.argmax(-1)
        loss += 16 * (np.eye(4)[choices].mean(1) * (left / left.sum(-1, keepdims=True)).mean(1)).mean()
        for (group, token), expert in np.ndenumerate(choices):
            if np.count_nonzero(gates[group, :, expert]) < math.ceil(chosen * x.shape[1] / 4):
                gates[group, token, expert] = odds[group, token, expert]
    assert np.count_nonzero(gates) < 24 * chosen
    hidden = gelu(np.einsum("gth,ehf->gtef", x, w["ffn.mapping.weight"]) + w["ffn.mapping.bias"][0, :, 0])
    each = np.einsum("gtef,efh->gteh", hidden, w["ffn.projection.weight"]) + w["ffn.projection.bias"][0, :, 0]
    found = net(Tensor(x))
    assert_allclose(found[0], np.einsum("gte,gteh->gth", gates / (gates.sum(-1, keepdims=True) + 1e-9), each), **HALF)
    assert_allclose(found[1], loss / 2, rtol=1e-5)


def test_the_loss_ignores_masked_labels(rng):
    logits, weights = floats(rng, 4, 5), np.float32([1, 0.5, 0, 1])
    loss, gradient = ms.value_and_grad(T.CrossEntropyLoss())(Tensor(logits), Tensor([1, 4, 99, 0]), Tensor(weights))
    hot = np.eye(5)[[1, 4, 0, 0]]
    assert_allclose(loss, [-(special.log_softmax(logits, 1) * hot).sum(1) @ weights / 2.5], rtol=1e-4)
    assert_allclose(gradient, (special.softmax(logits, 1) - hot) * weights[:, None] / 2.5, rtol=1e-4)


def test_a_config_shares_its_settings_with_its_parts_but_not_its_copies():
    config = T.TransformerOpParallelConfig(data_parallel=2, pipeline_stage=2)
    part, other = config.embedding_dp_mp_config, copy.deepcopy(config)
    config.dp_mp_config.model_parallel = 4
    assert (part.model_parallel, config.moe_parallel_config.dpmp.model_parallel, other.model_parallel) == (4, 4, 1)
    assert ms.get_auto_parallel_context("pipeline_stages") == 2
    net = T.Transformer(8, 2, 16, 3, 3, encoder_layers=3, decoder_layers=1, parallel_config=other)
    assert [block.pipeline_stage for block in [*net.encoder.blocks, *net.decoder.blocks]] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (ValueError, "data_parallel", lambda: T.OpParallelConfig(0)),
        (TypeError, "recompute", lambda: T.TransformerOpParallelConfig(recompute=1)),
        (ValueError, "num_experts_chosen", lambda: T.MoEConfig(2, num_experts_chosen=3)),
        (ValueError, "multiple of num_heads", lambda: T.MultiHeadAttention(1, 2, 2, 9, 2)),
        (ValueError, "use_past", lambda: T.Transformer(8, 2, 16, 3, 3, use_past=True)),
        (TypeError, "init_reset", lambda: T.TransformerEncoderLayer(1, 8, 8, 2, 3, use_past=True)(ops.ones((3, 8)))),
        (ValueError, "last axis", lambda: T.FeedForward(4, 8, 0.0)(ops.ones((2, 8)))),
        (
            ValueError,
            "mask",
            lambda: T.TransformerEncoderLayer(1, 8, 8, 2, 3)(ops.ones((1, 3, 8)), ops.ones((1, 3, 2))),
        ),
    ],
)
def test_bad_input_is_named(error, match, call):
    with pytest.raises(error, match=match):
        call()


def test_the_three_paths_lead_to_one_library():
    compat.install()
    from mindspore.nn.transformer.layers import _check_shape_equal, _LayerNorm
    from mindspore.parallel._transformer.moe import MoE
    from mindspore.parallel.nn import VocabEmbedding

    assert (MoE, VocabEmbedding) == (T.MoE, T.VocabEmbedding)
    half = ops.ones((2, 4), ms.float16)
    assert (_LayerNorm((4,))(half).dtype, _LayerNorm((4,)).to_float(ms.float16)(half).dtype) == (ms.float32, ms.float16)
    with pytest.raises(ValueError, match="For 'Mine', 'x'"):
        _check_shape_equal((2, 3), "x", "Mine", [[2, 4], [8]])


SHARDED = """
import numpy as np, mindspore as ms
from mindspore.nn import transformer as T

def run(**parts):
    ms.set_seed(0)
    config = T.TransformerOpParallelConfig(vocab_emb_dp=False, **parts)
    embed = T.VocabEmbedding(10, 8, config.embedding_dp_mp_config, "xavier_uniform")
    net = T.TransformerEncoder(2, 1, 8, 16, 3, 2, parallel_config=config, moe_config=T.MoEConfig(2, 2.0))
    ids = ms.Tensor([[1, 2, 3], [9, 5, 6]])
    return ms.jit(lambda: net(embed(ids)[0], None)[0])()

cut = run(data_parallel=2, model_parallel=2, expert_parallel=2)
np.testing.assert_allclose(cut.asnumpy(), run().asnumpy(), atol=1e-4)
assert cut._value.sharding.num_devices == 4
"""


@pytest.mark.cpu_only
def test_cutting_over_four_devices_keeps_the_result():
    command = [sys.executable, "-W", "error", "-c", f"import msjax.compat; msjax.compat.install()\n{SHARDED}"]
    done = subprocess.run(command, env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_flash_attention_hides_masked_keys_and_adds_the_bias_unscaled(rng):
    (q, k, v), bias, hidden = floats(rng, 3, 2, 2, 5, 4), floats(rng, 2, 2, 1, 5), 1 - causal(2, 5)
    found = FlashAttention(4, 2, dropout_rate=0.5, alibi=True)(*map(Tensor, (q, k, v, hidden, bias)))
    scores = np.where(hidden[:, None], -np.inf, q @ k.swapaxes(2, 3) / 2 + bias)
    assert_allclose(found, special.softmax(scores, -1) @ v, atol=1e-5)
