"""Seconds to the first training step of ResNet-18, with an empty cache of compiled programs and then a warm one.

Each is the median over several rounds, in new processes.

python benchmarks/first_step.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 3


def first_step(workload, home):
    command = [sys.executable, Path(__file__).with_name("workloads.py"), "--only", workload, "--seconds", "0"]
    environment = os.environ | {"XDG_CACHE_HOME": home, "MSJAX_CACHE_MB": "512"}
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)["first_s"]


def cold_and_warm(workload):
    with tempfile.TemporaryDirectory() as home:
        return first_step(workload, home), first_step(workload, home)


if __name__ == "__main__":
    for workload in ("resnet18_graph", "resnet18_eager"):
        rounds = [cold_and_warm(workload) for _ in range(ROUNDS)]
        cold, warm = map(statistics.median, zip(*rounds, strict=True))
        ratios = sorted(second / first for first, second in rounds)
        print(
            f"{workload}: cold {cold:.2f} s, warm {warm:.2f} s, ratio {warm / cold:.3f}; "
            f"single rounds {ratios[0]:.2f} to {ratios[-1]:.2f}"
        )
