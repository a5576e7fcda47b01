"""Seconds to the first training step of ResNet-18, with an empty cache of compiled programs and then a warm one.

python benchmarks/first_step.py
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def first_step(workload, home):
    command = [sys.executable, Path(__file__).with_name("workloads.py"), "--only", workload, "--seconds", "0"]
    environment = os.environ | {"XDG_CACHE_HOME": home, "MSJAX_CACHE_MB": "512"}
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)["first_s"]


if __name__ == "__main__":
    for workload in ("resnet18_graph", "resnet18_eager"):
        with tempfile.TemporaryDirectory() as home:
            cold, warm = first_step(workload, home), first_step(workload, home)
        print(f"{workload}: cold {cold:.1f} s, warm {warm:.1f} s, ratio {warm / cold:.2f}")
