"""A small Transformer with strategies, and its training. With one process and no strategy it is the reference."""

import numpy as np

import msjax as ms
from msjax import Parameter, Tensor, nn, ops
from msjax.core.initializer import Normal, initializer

WORDS, WIDTH, HEADS, LENGTH, BATCH = 48, 32, 4, 4, 8


class Linear(nn.Cell):
    def __init__(self, inputs, outputs, strategy):
        super().__init__()
        self.weight = Parameter(initializer(Normal(0.2), (outputs, inputs)))
        self.bias = Parameter(initializer(Normal(0.2), (outputs,)))
        self.matmul = ops.MatMul(transpose_b=True).shard(strategy)

    def construct(self, x):
        return self.matmul(x, ops.cast(self.weight, x.dtype)) + self.bias


class Block(nn.Cell):
    def __init__(self, dp, mp):
        super().__init__()
        columns, rows = ((dp, 1), (mp, 1)), ((dp, mp), (1, mp))
        self.query, self.key, self.value = (Linear(WIDTH, WIDTH, columns) for _ in range(3))
        self.key.bias.requires_grad = False  # its gradient is rounding error, which Adam would magnify
        self.out = Linear(WIDTH, WIDTH, rows)
        self.up, self.down = Linear(WIDTH, 2 * WIDTH, columns), Linear(2 * WIDTH, WIDTH, rows)
        self.norm, self.softmax = nn.LayerNorm((WIDTH,)), ops.Softmax().shard(((dp, mp, 1, 1),))

    def construct(self, x):
        q, k, v = (
            f(x).reshape(-1, LENGTH, HEADS, WIDTH // HEADS).swapaxes(1, 2) for f in (self.query, self.key, self.value)
        )
        mixed = self.softmax(q @ k.swapaxes(2, 3) / 3) @ v
        x = self.norm(x + self.out(mixed.swapaxes(1, 2).reshape(x.shape)))
        return x + self.down(ops.gelu(self.up(x)))


class Transformer(nn.Cell):
    def __init__(self, dp=1, mp=1):
        super().__init__()
        self.table = Parameter(initializer(Normal(0.5), (WORDS, WIDTH)))
        self.lookup = ops.Gather().shard(((mp, 1), (dp, 1)))
        self.block, self.dropout = Block(dp, mp), nn.Dropout(p=0.0)
        self.head = Linear(WIDTH, WORDS, ((dp, 1), (mp, 1)))

    def construct(self, words):
        return self.head(self.dropout(self.block(self.lookup(self.table, words, 0).reshape(-1, WIDTH))))


def loss_of(logits, labels):
    return ops.cross_entropy(logits, labels.reshape(-1))


def batch(step, part=0, parts=1):
    rows = np.random.default_rng(step).integers(0, WORDS, (2, BATCH, LENGTH), np.int32)
    return [Tensor(np.split(x, parts)[part]) for x in rows]


def build(dp=1, mp=1, wrap=lambda net: net, seed=1, step=nn.TrainOneStepCell):
    ms.set_seed(seed)
    net = Transformer(dp, mp)
    optimizer = nn.Adam(net.trainable_params(), 0.01, eps=1e-4)
    return net, step(wrap(nn.WithLossCell(net, loss_of)), optimizer).set_train()


def train(step, steps, *share):
    return [float(step(*batch(i, *share))) for i in steps]


def weights(net):
    return {weight.name: weight.asnumpy() for weight in net.get_parameters()}
