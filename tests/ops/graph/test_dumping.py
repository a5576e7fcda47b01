import jax
import numpy as np

import msjax as ms
from msjax import Tensor, ops
from tests.ops.opinfo import covers


@covers(ops.tensordump, ops.TensorDump)
def test_each_call_writes_a_file(tmp_path):
    @ms.jit
    def double(x):
        ops.TensorDump()(str(tmp_path / "new" / "twice.npy"), 2 * x)
        return x

    for value in (1.0, 2.0):
        double(Tensor([value]))
    jax.effects_barrier()
    assert sorted(np.load(path).item() for path in tmp_path.glob("new/twice_float32_*.npy")) == [2, 4]
    ops.tensordump(str(tmp_path / "half"), Tensor([1.5], ms.bfloat16), "in")
    assert [np.load(path).tolist() for path in tmp_path.glob("half_in_bfloat16_*.npy")] == [[1.5]]
