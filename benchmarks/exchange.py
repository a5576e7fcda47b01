#!/usr/bin/env python3
"""Exported networks: how fast ResNet-50 runs from each file, and the memory that exporting and loading take.

    python exchange.py --torch PYTHON [--only speed|memory]

PyTorch's interpreter needs `onnx`. Both ONNX files run in this one's onnxruntime, in turns. Each row of memory is a
process of its own, and its peak is that of the whole process, less what it held before it had any weights.
Exit status 0 means that every figure meets its target.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

STAGES = ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2))  # width, blocks and stride
BATCHES = (1, 8)
ONNX_TARGET, MINDIR_TARGET, MEMORY_TARGET = 1.2, 1.1, 3.0
MEMORY_JOBS = ("export-ONNX", "export-MINDIR", "load-MINDIR", "export-STABLEHLO", "load-STABLEHLO")
WIDTH = 4096  # of each layer of the network whose memory is measured


def resnet50(chain, convolution, block, relu, pool, head):
    """Build the network from one framework's parts. `convolution` includes its batch norm."""
    layers, channels = [convolution(3, 64, 7, 2), relu(), pool], 64
    for width, count, stride in STAGES:
        for step in [stride] + [1] * (count - 1):
            body = chain(
                convolution(channels, width, 1, 1), relu(), convolution(width, width, 3, step), relu(),
                convolution(width, 4 * width, 1, 1),
            )  # fmt: skip
            layers += [block(body, chain() if channels == 4 * width else convolution(channels, 4 * width, 1, step))]
            channels = 4 * width
    return chain(*layers, *head)


def values(shapes):
    """The same weights for both frameworks: those of the convolutions and the last layer, in order."""
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5) for shape in shapes]


def our_network():
    import msjax as ms
    from msjax import nn, ops

    class Block(nn.Cell):
        def __init__(self, body, skip):
            super().__init__()
            self.body, self.skip = body, skip

        def construct(self, x):
            return ops.relu(self.body(x) + self.skip(x))

    def convolution(inputs, outputs, size, stride):
        layer = nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2, weight_init="zeros")
        return nn.SequentialCell(layer, nn.BatchNorm2d(outputs, beta_init=0.1))

    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(2048, 1000, bias_init="zeros")
    net = resnet50(nn.SequentialCell, convolution, Block, nn.ReLU, nn.MaxPool2d(3, 2, "pad", 1), head)
    weights = [x for x in net.get_parameters() if x.ndim > 1]
    for weight, value in zip(weights, values([x.shape for x in weights]), strict=True):
        weight.set_data(ms.Tensor(value))
    return net


def export_from_torch(folder):
    import torch
    from torch import nn

    class Block(nn.Module):
        def __init__(self, body, skip):
            super().__init__()
            self.body, self.skip = body, skip

        def forward(self, x):
            return torch.relu(self.body(x) + self.skip(x))

    def convolution(inputs, outputs, size, stride):
        norm = nn.BatchNorm2d(outputs)
        nn.init.constant_(norm.bias, 0.1)
        return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), norm)

    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 1000)
    nn.init.zeros_(head[-1].bias)
    net = resnet50(nn.Sequential, convolution, Block, nn.ReLU, nn.MaxPool2d(3, 2, 1), head).eval()
    weights = [x for x in net.parameters() if x.ndim > 1]
    for weight, value in zip(weights, values([x.shape for x in weights]), strict=True):
        weight.data = torch.from_numpy(value)
    example, axes = (torch.zeros(1, 3, 224, 224),), {"x": {0: "batch"}}
    torch.onnx.export(net, example, folder / "torch.onnx", input_names=["x"], dynamic_axes=axes, dynamo=False)


def report(label, figure, target, detail):
    print(f"{label:44} {figure:5.2f}  (target {target}{', MISSED' * (figure > target)})  {detail}", flush=True)
    return figure <= target


def compared(label, ours, theirs, target):
    from timing import best_of

    found, wanted = np.asarray(ours()), np.asarray(theirs())
    np.testing.assert_allclose(found, wanted, atol=1e-4 * abs(wanted).max())
    first, second = best_of(ours, theirs, rounds=6)
    return report(label, first / second, target, f"{first * 1e3:.1f} ms against {second * 1e3:.1f}")


def speed(torch, folder):
    import onnxruntime

    import msjax as ms

    subprocess.run([torch, "-W", "ignore", __file__, "--job", "torch", "--folder", folder], check=True)
    net, declared = our_network(), ms.Tensor(shape=[None, 3, 224, 224], dtype=ms.float32)
    ms.onnx.export(net, declared, file_name=folder / "ours", input_names=["x"])
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or one would slow the other's turn
    sessions = [onnxruntime.InferenceSession(folder / f"{name}.onnx", options) for name in ("ours", "torch")]
    for batch in BATCHES:
        x = np.random.default_rng(1).standard_normal((batch, 3, 224, 224), np.float32)
        runs = [lambda session=session, x=x: session.run(None, {"x": x})[0] for session in sessions]
        yield compared(f"ONNX over PyTorch's ONNX, batch {batch}", *runs, ONNX_TARGET)
    ms.set_context(mode=ms.GRAPH_MODE)
    images = ms.Tensor(x[:2])
    ms.export(net, images, file_name=folder / "ours", file_format="MINDIR")
    runs = [
        lambda cell=cell: cell(images).asnumpy() for cell in (ms.nn.GraphCell(ms.load(folder / "ours.mindir")), net)
    ]
    yield compared("MindIR over the compiled Cell, batch 2", *runs, MINDIR_TARGET)


def memory(job, folder, layers):
    import msjax as ms

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    def run(width, count, stem):
        if action == "load":
            return ms.nn.GraphCell(ms.load(f"{stem}.{file_format.lower()}"))
        net = ms.nn.SequentialCell([ms.nn.Dense(width, width, "zeros") for _ in range(count)])
        for layer in net:
            layer.weight.set_data(ms.Tensor(np.random.default_rng().random((width, width), np.float32)))
        return ms.export(net, ms.ops.ones((1, width)), file_name=stem, file_format=file_format)

    action, file_format = job.split("-")
    run(2, 1, folder / "small")  # imports the libraries and starts JAX
    before, start, size = peak(), time.perf_counter(), layers * WIDTH * WIDTH * 4
    run(WIDTH, layers, folder / "large")
    detail = f"{size / 1e6:.0f} MB in {time.perf_counter() - start:.1f} s"
    return report(f"peak over the weights, {action} {file_format}", (peak() - before) / size, MEMORY_TARGET, detail)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--torch", help="an interpreter with PyTorch and onnx")
    parser.add_argument("--only", choices=("speed", "memory"))
    parser.add_argument("--layers", default="6", help="of 67 MB each, in the rows of memory")
    parser.add_argument("--job", choices=("torch", *MEMORY_JOBS), help="run this one alone, in this process")
    parser.add_argument("--folder", type=Path)
    args = parser.parse_args()
    if args.job:
        return (
            export_from_torch(args.folder)
            if args.job == "torch"
            else int(not memory(args.job, args.folder, int(args.layers)))
        )
    if not args.torch and args.only != "memory":
        parser.error("give --torch, or --only memory")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, __file__, "--layers", args.layers, "--folder", folder, "--job"]
        # A child starts with its parent's peak, so these come before this process holds anything.
        met = [subprocess.run([*command, job]).returncode == 0 for job in MEMORY_JOBS if args.only != "speed"]
        met += speed(args.torch, Path(folder)) if args.only != "memory" else []
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
