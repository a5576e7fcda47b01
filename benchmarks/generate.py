#!/usr/bin/env python3
"""Time greedy generation by a pretrained language model: mindone on msjax beside transformers on PyTorch.

    python generate.py --torch PYTHON [--msjax PYTHON] [--model NAME_OR_FOLDER]

Both interpreters need transformers, and msjax's needs mindone 0.5.0. Each side loads the model in float32 with its
library's default attention, generates once, and then again `--repeats` times. Ratios are msjax's over PyTorch's. Exit
status 0 means that the sides gave the same tokens, and that msjax's best run took at most three times PyTorch's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

PROMPT = "Here is a short history of the city of Paris."
MOST = 3.0
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def load(side: str, name: str, tokens: int) -> Callable[[], list[int]]:
    """Return a function that generates exactly so many tokens."""
    if side == "torch":
        import torch
        from transformers import AutoModelForCausalLM

        model, tensor = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), torch.tensor
    else:
        import mindspore
        from mindone.transformers import AutoModelForCausalLM

        model, tensor = AutoModelForCausalLM.from_pretrained(name, mindspore_dtype=mindspore.float32), mindspore.tensor
    from transformers import AutoTokenizer

    words = AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="np")
    options = {"max_new_tokens": tokens, "eos_token_id": None, "pad_token_id": 0, "do_sample": False}

    def generate() -> list[int]:
        inputs = {key: tensor(words[key]) for key in ("input_ids", "attention_mask")}
        return model.generate(**inputs, **options)[0].tolist()[words["input_ids"].shape[1] :]

    return generate


def measure(args: argparse.Namespace) -> dict:
    generate, clock = load(args.side, args.model, args.tokens), CLOCKS[args.clock]
    times, answers = [], []
    for _ in range(1 + args.repeats):
        start = clock()
        answers.append(generate())
        times.append(clock() - start)
    return {"answers": answers, "first": times[0], "best": min(times)}


def run(python: str, side: str) -> dict:
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"MSJAX_API": "2.7", "MS_COMPILER_CACHE_PATH": cache}
        command = [python, __file__, *sys.argv[1:], f"--side={side}"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{side} failed under {python}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--torch", required=True, help="an interpreter with PyTorch and transformers")
    parser.add_argument("--msjax", default=sys.executable, help="an interpreter with msjax and mindone")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a model's name or folder")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu suits a busy machine")
    parser.add_argument("--side", choices=("torch", "msjax"), help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        print(json.dumps(measure(args)))
        return 0
    theirs, ours = run(args.torch, "torch"), run(args.msjax, "msjax")
    if ours["answers"] != theirs["answers"] or len(ours["answers"][0]) != args.tokens:
        sys.exit(f"The sides did not give the same {args.tokens} tokens:\n{theirs['answers']}\n{ours['answers']}")
    for run_name in ("first", "best"):
        a, b = ours[run_name], theirs[run_name]
        print(f"{run_name:5} run: msjax {a:.2f} s, torch {b:.2f} s, ratio {a / b:.2f}")
    return 0 if ours["best"] <= MOST * theirs["best"] else 1


if __name__ == "__main__":
    sys.exit(main())
