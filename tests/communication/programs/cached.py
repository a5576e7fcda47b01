"""Each rank has a cache of its own, as on hosts apart, and prints how many programs it had to compile."""

import os

import jax
import mindspore as ms
from mindspore.communication import get_rank, init

ms.set_context(compile_cache_path=f"cache{os.environ['RANK_ID']}")
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event.rpartition("/")[2]))
init()
assert ms.jit(lambda x: ms.ops.AllReduce()(x * 2))(ms.Tensor([1.0]) + get_rank()).tolist() == [6]
print("compiled", events.count("compile_requests_use_cache") - events.count("cache_hits"), "programs")
