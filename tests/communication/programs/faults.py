"""Rank 1 fails in the way that the first argument names. Each rank first notes its own id and a child's."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from mindspore import Tensor, ops
from mindspore.communication import init

fault, rank = sys.argv[1], int(os.environ["RANK_ID"])
child = subprocess.Popen(["sleep", "600"])
Path(f"note{rank}").write_text(json.dumps({"pids": [os.getpid(), child.pid], "arguments": sys.argv[2:]}))
Path(f"note{rank}").rename(f"rank{rank}.json")
if fault == "none":
    print(f"hello from {rank}")
    sys.exit()
if fault == "idle":
    time.sleep(600)
if fault == "absent" and rank == 1:
    sys.exit()
init()
if fault == "stalls":
    os.environ["MSJAX_COLLECTIVE_TIMEOUT"] = "1"
elif rank == 1:
    if fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "exits":
        sys.exit(3)
    raise ValueError("no such sample")
if rank == 0 and fault in ("killed", "stalls"):
    ops.AllReduce()(Tensor(1.0))
time.sleep(600)
