"""Train a small Transformer to predict the next character of a text, and then let it write."""

import argparse
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

HEADS = 4


class Block(nn.Cell):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm((width,)), nn.LayerNorm((width,))
        self.attention = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.mlp = nn.SequentialCell(nn.Dense(width, 4 * width), nn.GELU(), nn.Dense(4 * width, width))

    def construct(self, x: Tensor, hidden: Tensor) -> Tensor:
        normal = self.norm1(x)
        x = x + self.attention(normal, normal, normal, attn_mask=hidden, need_weights=False)[0]
        return x + self.mlp(self.norm2(x))


class LanguageModel(nn.Cell):
    """Takes (batch, context) characters, and scores every character as the successor of each."""

    def __init__(self, alphabet: int, context: int, width: int, layers: int) -> None:
        super().__init__()
        self.characters, self.positions = nn.Embedding(alphabet, width), nn.Embedding(context, width)
        self.blocks = nn.CellList([Block(width) for _ in range(layers)])
        self.norm, self.head = nn.LayerNorm((width,)), nn.Dense(width, alphabet)
        self.future = Tensor(np.triu(np.ones((context, context), bool), 1))

    def construct(self, characters: Tensor) -> Tensor:
        x = self.characters(characters) + self.positions.embedding_table
        for block in self.blocks:
            x = block(x, self.future)
        return self.head(self.norm(x))


def train(network: nn.Cell, text: np.ndarray, args: argparse.Namespace, rng: np.random.Generator) -> None:
    optimizer = nn.AdamWeightDecay(network.trainable_params(), args.learning_rate, weight_decay=0.01)

    def loss_of(windows: Tensor) -> Tensor:
        scores = network(windows[:, :-1])
        return ops.cross_entropy(scores.reshape(-1, scores.shape[-1]), windows[:, 1:].reshape(-1))

    loss_and_gradients = ms.value_and_grad(loss_of, None, optimizer.parameters)

    @ms.jit
    def step(windows: Tensor) -> Tensor:
        loss, gradients = loss_and_gradients(windows)
        optimizer(ops.clip_by_global_norm(gradients))
        return loss

    network.set_train()
    for number in range(1, args.steps + 1):
        starts = rng.integers(len(text) - args.context, size=(args.batch_size, 1))
        loss = step(Tensor(text[starts + np.arange(args.context + 1)]))
        if number % 100 == 0 or number == args.steps:
            print(f"step {number}: loss {float(loss):.3f}", flush=True)


def sample(network: nn.Cell, prompt: list[int], args: argparse.Namespace, rng: np.random.Generator) -> list[int]:
    network.set_train(False)
    written = list(prompt)
    for _ in range(args.length):
        recent = written[-args.context :]
        # Padding at the end is never attended to, and keeps to the one shape that is compiled.
        window = Tensor([recent + [0] * (args.context - len(recent))], ms.int32)
        scores = network(window).asnumpy()[0, len(recent) - 1]
        written.append(int(np.argmax(scores + args.temperature * rng.gumbel(size=len(scores)))))
    return written


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a text file in UTF-8")
    parser.add_argument("--steps", type=positive, default=1000)
    parser.add_argument("--batch-size", type=positive, default=32)
    parser.add_argument("--context", type=positive, default=64, help="how many characters the model sees")
    parser.add_argument("--width", type=positive, default=96, help=f"a multiple of {HEADS}")
    parser.add_argument("--layers", type=positive, default=2)
    parser.add_argument("--learning-rate", type=float, default=3e-3)
    parser.add_argument("--prompt", help="how the sample begins; by default, as the text does")
    parser.add_argument("--length", type=positive, default=400, help="how many characters to write")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 always takes the likeliest character")
    args = parser.parse_args()
    try:
        text = args.text.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        parser.error(f"{args.text} cannot be read as UTF-8 text: {error}")
    if len(text) <= args.context:
        parser.error(f"{args.text} has {len(text)} characters. Give a longer text, or a --context below that.")
    alphabet, prompt = sorted(set(text)), args.prompt or text[0]
    if unknown := set(prompt) - set(alphabet):
        parser.error(f"--prompt has {sorted(unknown)}, which the text lacks. Use only the text's characters.")

    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(0)
    rng, codes = np.random.default_rng(0), {character: code for code, character in enumerate(alphabet)}
    network = LanguageModel(len(alphabet), args.context, args.width, args.layers)
    train(network, np.array([codes[character] for character in text], np.int32), args, rng)
    print("".join(alphabet[code] for code in sample(network, [codes[character] for character in prompt], args, rng)))


if __name__ == "__main__":
    main()
