"""A notebook in a real Jupyter kernel, where a cell's source is in no file and definitions replace each other."""

import os
import re
import sys
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

NET = """
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(2, 1, weight_init="ones", has_bias=False)

    def construct(self, x):
        if x.sum() > 0:
            x = x * {factor}
        return self.dense(x)

@ms.jit
def size(x):
    if x > 0:
        return x * {factor}
    return -x

x = ops.ones((1, 2))
%time net = Net()
[size(ms.Tensor(3)).item(), size(ms.Tensor(-3)).item(), net(x).item(), net(-x).item()]
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a cell, and return its result or its traceback as the notebook shows them."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):  # so no kernel or profile of the user's
        monkeypatch.setenv(name, str(tmp_path))
    manager, client = start_new_kernel(kernel_name="python3", cwd=tmp_path, startup_timeout=120)

    def run(source):
        messages = []
        client.execute_interactive(source, output_hook=lambda x: messages.append(x["content"]), timeout=120)
        shown = [line for x in messages for line in x.get("traceback") or x.get("data", {}).values()]
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(shown))

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_defining_redefining_training_and_failing(run):
    assert run("import sys\nsys.prefix") == repr(sys.prefix)
    assert not run("import mindspore as ms\nfrom mindspore import nn, ops\nms.set_context(mode=ms.GRAPH_MODE)")
    # Under MSJAX_STRICT_GRAPH, which the kernel inherits, a branch that could not be compiled would raise.
    assert run(NET.format(factor=2)) == "[6, 3, 4.0, -2.0]"
    assert run(NET.format(factor=5)) == "[15, 3, 10.0, -2.0]"
    step = "nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params(), 0.25))"
    assert run(f"{step}(-x, ops.zeros((1, 1))).item(), net.dense.weight.tolist()") == "(4.0, [[0.0, 0.0]])"
    error = run("net(ops.ones((1, 3)))")
    assert "ValueError" in error and "return self.dense(x)" in error
    assert "site-packages/jax" not in error
    assert run("net(x).item()") == "0.0"
