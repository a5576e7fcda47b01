"""Training as it is done on a GPU: full-size networks in mixed precision. One source builds them on both APIs.

    python large.py mindspore|torch NAME graph|eager [--tiny]

Prints one JSON line, as harness.py describes, with the device's peak memory. PyTorch gets its usual tuning: autocast,
channels last, cuDNN's search, fused optimizers and attention, and for `graph`, torch.compile. --tiny fits a CPU.
"""

import argparse
import json
from types import SimpleNamespace

import harness
import numpy as np


def mindspore_api():
    import jax
    import mindspore as ms
    from mindspore import nn, ops

    def attend(q, k, v):
        mask = ops.ones((2048, 2048), ms.uint8).triu(1)
        return ops.flash_attention_score(
            q, k, v, q.shape[2], attn_mask=mask, scalar_value=0.125, input_layout="BSND", sparse_mode=2
        )

    def training(net, values, x, y, half, compiled):
        for weight in net.trainable_params():
            if weight.ndim > 1:
                weight.set_data(ms.Tensor(values(weight.shape)))
        optimizer = nn.Adam(net.trainable_params(), 1e-4)
        net = ms.amp.auto_mixed_precision(net, "O2", getattr(ms, half)).set_train()
        grad = ms.value_and_grad(lambda x, y: ops.cross_entropy(net(x).float(), y), None, optimizer.parameters)

        def update(x, y):
            loss, grads = grad(x, y)
            optimizer(grads)
            return loss

        run, x, y = ms.jit(update) if compiled else update, ms.Tensor(x), ms.Tensor(y)
        return lambda: (float(run(x, y).asnumpy()), optimizer.parameters[-1][:1].asnumpy())[0]

    return SimpleNamespace(
        Module=nn.Cell, chain=lambda *cells: nn.SequentialCell(list(cells)), relu=ops.relu, ReLU=nn.ReLU, GELU=nn.GELU,
        conv=lambda a, b, size, stride: nn.Conv2d(a, b, size, stride, "pad", size // 2), BatchNorm=nn.BatchNorm2d,
        pool=lambda: nn.MaxPool2d(3, 2, "pad", 1), dense=lambda a, b: nn.Dense(a, b, has_bias=False), attend=attend,
        LayerNorm=lambda width: nn.LayerNorm((width,), epsilon=1e-5), Embedding=nn.Embedding, training=training,
        peak=lambda: (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0),
    )  # fmt: skip


def torch_api():
    import torch
    from torch import nn
    from torch.nn import functional

    device, torch.backends.cudnn.benchmark = "cuda" if torch.cuda.is_available() else "cpu", True

    class Module(nn.Module):
        def forward(self, x):
            return self.construct(x)

    def attend(*qkv):
        return functional.scaled_dot_product_attention(*(x.transpose(1, 2) for x in qkv), is_causal=True).transpose(
            1, 2
        )

    def training(net, values, x, y, half, compiled):
        for weight in net.parameters():
            if weight.ndim > 1:
                weight.data = torch.from_numpy(values(tuple(weight.shape)))
        net.to(device, memory_format=torch.channels_last)
        optimizer = torch.optim.Adam(net.parameters(), 1e-4, fused=True)
        x, y = torch.from_numpy(x).to(device), torch.from_numpy(y).to(device).long()
        x = x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x

        def forward(x, y):
            with torch.autocast(device, getattr(torch, half)):
                return functional.cross_entropy(net(x), y)

        run = torch.compile(forward) if compiled else forward

        def step():
            optimizer.zero_grad()
            loss = run(x, y)
            loss.backward()
            optimizer.step()
            return loss.item()

        return step

    return SimpleNamespace(
        Module=Module, chain=nn.Sequential, relu=torch.relu, ReLU=nn.ReLU, GELU=lambda: nn.GELU("tanh"), attend=attend,
        conv=lambda a, b, size, stride: nn.Conv2d(a, b, size, stride, size // 2, bias=False), BatchNorm=nn.BatchNorm2d,
        pool=lambda: nn.MaxPool2d(3, 2, 1), dense=lambda a, b: nn.Linear(a, b, bias=False), LayerNorm=nn.LayerNorm,
        Embedding=nn.Embedding, training=training,
        peak=lambda: torch.cuda.max_memory_allocated() if device == "cuda" else 0,
    )  # fmt: skip


def resnet50(api, rng, tiny):
    """128 images of 224 pixels, in float16."""

    def unit(width_in, width, size, stride):
        return api.conv(width_in, width, size, stride), api.BatchNorm(width)

    class Bottleneck(api.Module):
        def __init__(self, width_in, width, stride):
            super().__init__()
            narrow = (*unit(width_in, width, 1, 1), api.ReLU(), *unit(width, width, 3, stride), api.ReLU())
            self.body = api.chain(*narrow, *unit(width, 4 * width, 1, 1))
            self.project = api.chain(*unit(width_in, 4 * width, 1, stride)) if width_in != 4 * width else None

        def construct(self, x):
            return api.relu(self.body(x) + (x if self.project is None else self.project(x)))

    class Mean(api.Module):
        def construct(self, x):
            return x.mean((2, 3))

    layers, width_in = [*unit(3, 64, 7, 2), api.ReLU(), api.pool()], 64
    for width, count in ((64, 1),) if tiny else ((64, 3), (128, 4), (256, 6), (512, 3)):
        for i in range(count):
            layers.append(Bottleneck(width_in, width, 2 if i == 0 and width > 64 else 1))
            width_in = 4 * width
    x = rng.standard_normal((2, 3, 32, 32) if tiny else (128, 3, 224, 224), np.float32)
    return api.chain(*layers, Mean(), api.dense(width_in, 1000)), x, rng.integers(0, 1000, len(x), np.int32), "float16"


def decoder(api, rng, tiny, shape):
    width, words, depth, shape = (128, 512, 1, (2, 16)) if tiny else (768, 50304, 12, shape)

    class Layer(api.Module):
        def __init__(self):
            super().__init__()
            self.qkv, self.out = api.chain(api.LayerNorm(width), api.dense(width, 3 * width)), api.dense(width, width)
            self.mlp = api.chain(
                api.LayerNorm(width), api.dense(width, 4 * width), api.GELU(), api.dense(4 * width, width)
            )

        def construct(self, x):
            qkv = self.qkv(x).reshape(*shape, 3, -1, 64)
            x = x + self.out(api.attend(qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2]).reshape(x.shape))
            return x + self.mlp(x)

    class Rows(api.Module):
        def construct(self, x):
            return x.reshape(-1, width)

    layers = [api.Embedding(words, width), *(Layer() for _ in range(depth)), api.LayerNorm(width)]
    x, y = rng.integers(0, words, (2, *shape), np.int32)
    return api.chain(*layers, Rows(), api.dense(width, words)), x, y.reshape(-1), "bfloat16"


def gpt2(api, rng, tiny):
    """GPT-2's smallest size on 8 sequences of 1,024 tokens, in bfloat16."""
    return decoder(api, rng, tiny, (8, 1024))


def gpt2_long(api, rng, tiny):
    """The same on one sequence of 8,192, where attention must not hold its scores."""
    return decoder(api, rng, tiny, (1, 8192))


MODELS = {model.__name__: model for model in (resnet50, gpt2, gpt2_long)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("api", choices=["mindspore", "torch"])
    parser.add_argument("name", choices=MODELS)
    parser.add_argument("mode", choices=["graph", "eager"])
    parser.add_argument("--tiny", action="store_true")
    args = parser.parse_args()
    api, rng = mindspore_api() if args.api == "mindspore" else torch_api(), np.random.default_rng(0)
    net, x, y, half = MODELS[args.name](api, rng, args.tiny)
    step = api.training(net, lambda shape: harness.weight(rng, shape), x, y, half, args.mode == "graph")
    result = harness.measure(step, 2)
    print(json.dumps({"name": f"{args.name}_{args.mode}", **result, "device_mb": api.peak() >> 20}))
