#!/usr/bin/env python3
"""Time causal attention, forward and backward, beside PyTorch, and see how its memory grows with the length.

    python attention.py --torch PYTHON [--length 4096]

One sequence has 8 heads of 64 features in float32. Memory is the growth of the process's peak during the call.
"""

import argparse
import json
import resource
import subprocess
import sys
import time

import harness
import numpy as np


def measure(side, length):
    arrays = np.random.default_rng(0).standard_normal((3, 1, 8, length, 64), np.float32)
    if side == "torch":
        import torch

        def step():
            inputs = [torch.from_numpy(x).requires_grad_() for x in arrays]
            result = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
            return torch.autograd.grad((result * result).sum(), inputs)[1].numpy()
    else:
        import mindspore as ms

        def loss(*inputs):
            result = ms.ops.flash_attention_score(*inputs, 8, scalar_value=0.125, input_layout="BNSD", sparse_mode=2)
            return (result * result).sum()

        gradient, tensors = ms.value_and_grad(loss, (0, 1, 2)), [ms.Tensor(x) for x in arrays]
        gradient = ms.jit(gradient) if side == "compiled" else gradient

        def step():
            return gradient(*tensors)[1][1].asnumpy()

    before, times = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, []
    for _ in range(3):
        start, answer = time.perf_counter(), float(np.abs(step()).sum())
        times.append(time.perf_counter() - start)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(json.dumps({"seconds": min(times), "mb": grown // 1024, "answer": answer}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--torch", help="an interpreter with PyTorch")
    parser.add_argument("--length", type=int, default=4096)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        return measure(args.side, args.length)

    def run(python, side, length):
        found = json.loads(subprocess.check_output([python, __file__, "--side", side, "--length", str(length)]))
        print(f"{side:9} {length:6} tokens: {found['seconds']:.3g} s, {found['mb']} MB", flush=True)
        return found

    theirs = run(args.torch, "torch", args.length)
    ours = [run(sys.executable, side, args.length) for side in ("compiled", "eager")]
    longer = run(sys.executable, "eager", 4 * args.length)
    summary = harness.judged("time/torch", [x["seconds"] / theirs["seconds"] for x in ours], most=1.5)
    summary += harness.judged("memory at four times the length", [longer["mb"] / ours[1]["mb"]], most=5)
    return harness.conclude(summary, any(abs(x["answer"] / theirs["answer"] - 1) > 1e-3 for x in ours))


if __name__ == "__main__":
    sys.exit(main())
