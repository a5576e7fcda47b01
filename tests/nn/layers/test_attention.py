import numpy as np
import pytest
from scipy.special import softmax

import msjax as ms
from msjax import nn


def filled(cell, rng):
    for parameter in cell.get_parameters():
        parameter.set_data(ms.Tensor(rng.normal(size=parameter.shape) / 2))
    return {name: p.asnumpy().astype(float) for name, p in cell.parameters_and_names()}


def attend(w, prefix, q, k, v, bias=0):
    """Two heads on one sequence. `bias` covers the appended keys too."""
    w = {name.removeprefix(prefix): value for name, value in w.items() if name.startswith(prefix)}
    matrices = np.split(w["in_proj_weight"], 3) if "in_proj_weight" in w else [w[f"{c}_proj_weight"] for c in "qkv"]
    q, k, v = (x @ m.T + b for x, m, b in zip((q, k, v), matrices, np.split(w["in_proj_bias"], 3), strict=True))
    if "bias_k" in w:
        k, v = np.vstack([k, w["bias_k"][0], np.zeros(4)]), np.vstack([v, w["bias_v"][0], np.zeros(4)])
    heads = (slice(0, 2), slice(2, 4))
    weights = softmax(np.stack([q[:, h] @ k[:, h].T for h in heads]) / np.sqrt(2) + bias, -1)
    mixed = np.hstack([a @ v[:, h] for a, h in zip(weights, heads, strict=True)])
    return mixed @ w["out_proj.weight"].T + w["out_proj.bias"], weights


def tensors(*arrays):
    return [ms.Tensor(x, ms.bool_ if x.dtype == bool else ms.float32) for x in arrays]


def close(found, expected):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found.asnumpy(), expected, rtol=1e-4, atol=1e-5)


def test_every_option_with_a_float_mask_and_a_bool_one(rng):
    layer = nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=5, batch_first=True)
    w = filled(layer, rng)
    q, k, v, mask = (rng.normal(size=shape) for shape in ((2, 3, 4), (2, 6, 3), (2, 6, 5), (4, 3, 6)))
    padding = np.arange(6) >= np.array([[6], [2]])
    *inputs, attn_mask = tensors(q, k, v, padding, mask)
    output, weights = layer(*inputs, attn_mask=attn_mask, average_attn_weights=False)
    for i in range(2):
        bias = np.pad(np.where(padding[i], -np.inf, mask[2 * i : 2 * i + 2]), ((0, 0), (0, 0), (0, 2)))
        expected = attend(w, "", q[i], k[i], v[i], bias)
        close(output[i], expected[0])
        close(weights[i], expected[1])


def test_no_batch_dropout_and_half_precision(rng):
    layer, x = nn.MultiheadAttention(4, 2, dropout=1.0), rng.normal(size=(3, 4))
    w, inputs = filled(layer, rng), tensors(x) * 3
    close(layer(*inputs)[1], attend(w, "", x, x, x)[1].mean(0))
    close(layer.set_train()(*inputs, need_weights=False)[0], np.tile(w["out_proj.bias"], (3, 1)))
    assert layer.set_train(False).to_float(ms.float16)(*inputs)[0].dtype == ms.float16


@pytest.mark.parametrize("norm_first", [False, True])
def test_a_transformer(rng, norm_first, graph_mode):
    net = nn.Transformer(4, 2, 1, 1, 6, norm_first=norm_first)
    w, src, tgt = filled(net, rng), rng.normal(size=(5, 4)), rng.normal(size=(3, 4))
    causal = np.triu(np.ones((3, 3), bool), 1)

    def norm(name, x):
        standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return standard * w[f"{name}.gamma"] + w[f"{name}.beta"]

    def stack(name, x, *attentions):
        at = f"{name}.layers.0."

        def feed(x):
            hidden = np.maximum(x @ w[at + "dense1.weight"].T + w[at + "dense1.bias"], 0)
            return hidden @ w[at + "dense2.weight"].T + w[at + "dense2.bias"]

        for i, block in enumerate((*attentions, feed), 1):
            x = x + block(norm(f"{at}norm{i}", x)) if norm_first else norm(f"{at}norm{i}", x + block(x))
        return norm(f"{name}.norm", x)

    memory = stack("encoder", src, lambda x: attend(w, "encoder.layers.0.self_attn.", x, x, x)[0])
    expected = stack(
        "decoder",
        tgt,
        lambda x: attend(w, "decoder.layers.0.self_attn.", x, x, x, np.where(causal, -np.inf, 0))[0],
        lambda x: attend(w, "decoder.layers.0.multihead_attn.", x, memory, memory)[0],
    )
    close(net(*tensors(src[:, None], tgt[:, None]), tgt_mask=ms.Tensor(causal)), expected[:, None])


def test_a_stack_copies_its_layer():
    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6), 2).layers
    assert [p.name for p in layers[1].get_parameters()][:2] == [
        "layers.1.self_attn.in_proj_weight",
        "layers.1.self_attn.in_proj_bias",
    ]
    assert len(layers.trainable_params()) == 24


def test_bad_arguments():
    layer, x = nn.MultiheadAttention(4, 2), ms.Tensor(np.zeros((3, 2, 4), np.float32))
    with pytest.raises(ValueError, match="does not split"):
        nn.MultiheadAttention(4, 3)
    with pytest.raises(ValueError, match=r"'key' must have shape \(3, 2, 4\)"):
        layer(x, x[:, :1], x)
    with pytest.raises(ValueError, match=r"'key_padding_mask' must have shape \(2, 3\)"):
        layer(x, x, x, ms.Tensor(np.zeros((3, 2), bool)))
    with pytest.raises(ValueError, match="bool or floating point"):
        layer(x, x, x, attn_mask=ms.Tensor(np.zeros((3, 3), int)))
