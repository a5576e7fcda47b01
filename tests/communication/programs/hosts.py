"""Trains and saves for ever, checking each step against NumPy. A job of two resumes from the last checkpoint."""

import itertools
import os

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn
from mindspore.communication import get_group_size, get_local_rank_size, get_rank, init

ms.set_context(mode=ms.GRAPH_MODE)
init()
assert get_local_rank_size() == 1
config = {"parallel_optimizer_threshold": 0}
ms.set_auto_parallel_context(
    parallel_mode="semi_auto_parallel", enable_parallel_optimizer=True, parallel_optimizer_config=config
)
x, wanted = np.random.default_rng(0).standard_normal((2, 6, 6)).astype(np.float32)
net = nn.Dense(6, 6, weight_init=Tensor(wanted), has_bias=False)
step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Momentum(net.trainable_params(), 0.01, 0.9))
if get_group_size() == 2:
    ms.load_distributed_checkpoint(step, "saved")
done, velocity, rows = int(step.optimizer.global_step), 0, Tensor(np.split(x, get_group_size())[get_rank()])
print("resumed after", done)
os.makedirs(folder := f"saved/rank_{get_rank()}", exist_ok=True)
for count in itertools.count(1):
    velocity = 0.9 * velocity + 2 * (x @ wanted.T - x).T @ x / 36
    wanted = wanted - 0.01 * velocity
    if count > done:
        step(rows, rows)
        np.testing.assert_allclose(net.weight.asnumpy(), wanted, rtol=0, atol=1e-4)
        ms.save_checkpoint(step, f"{folder}/net.ckpt", integrated_save=False)
        print("saved step", count)
