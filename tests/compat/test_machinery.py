"""MindSpore's own machinery, as libraries use it."""

import copy
import time

import numpy as np
import pytest

import msjax
from msjax import Tensor, compat, nn, ops

compat.install()


def test_streams_keep_order_and_events_measure_time():
    from mindspore import hal, runtime

    side, start, end = runtime.Stream(), hal.Event(enable_timing=True), runtime.Event(True)
    began = time.perf_counter()
    start.record()
    with runtime.StreamCtx(side):
        assert runtime.current_stream() == side != runtime.default_stream()
        x = ops.ones(2) + 1
        time.sleep(0.01)
    assert runtime.current_stream() == runtime.default_stream()
    runtime.current_stream().wait_stream(side)
    side.record_event(end).synchronize()
    assert 10 <= start.elapsed_time(end) <= (time.perf_counter() - began) * 1000
    assert side.query() and end.query() and x.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="enable_timing"):
        start.elapsed_time(side.record_event())


def test_a_transform_that_parses_into_the_data_engine():
    import mindspore._c_dataengine as cde
    from mindspore.dataset import text
    from mindspore.dataset.core.datatypes import mstype_to_detype
    from mindspore.dataset.text.transforms import DE_C_INTER_NORMALIZE_FORM, TextTensorOperation

    class Split(TextTensorOperation):
        def parse(self):
            form = DE_C_INTER_NORMALIZE_FORM[text.NormalizeForm.NFD]
            return cde.BasicTokenizerOperation(True, False, form, False, False)

    class Find(TextTensorOperation):
        def parse(self):
            vocab = text.Vocab.from_list(["?", "big", "cat"]).c_vocab
            return cde.LookupOperation(vocab, "?", str(mstype_to_detype(msjax.int16)))

    rows = msjax.dataset.NumpySlicesDataset(["Cat, big"], ["text"]).map([Split(), Find()])
    [[ids]] = rows.create_tuple_iterator()
    assert ids.tolist() == [2, 0, 1] and ids.dtype is msjax.int16


def test_a_recomputation_of_a_librarys_own():
    from mindspore.common._register_for_recompute import recompute_registry
    from mindspore.common.recompute import _padding_input_grads, _RecomputeCell

    class Block(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight, self.calls = msjax.Parameter(3.0), 0

        def construct(self, power, x):
            self.calls += 1
            return self.weight * x**power

    class Own(_RecomputeCell):
        def construct(self, *args):
            self.args.append(args)
            return self.net(*args)

        def bprop(self, *args):
            inputs = self.args.pop()
            of_inputs, of_weights = self.grad(self.net, self.internal_params)(*inputs, sens=args[-1])
            _padding_input_grads(inputs, padded := list(of_inputs))
            return tuple(padded), dict(zip(self.internal_params, of_weights, strict=True))

    for wrap in (recompute_registry.get(), Own):
        block = Block()
        of_x, (of_weight,) = msjax.grad(wrap(block), 1, [block.weight])(2, Tensor(5.0))
        assert (float(of_x), float(of_weight), block.calls) == (30, 25, 2)


def test_a_symbol_leaves_a_size_open():
    from mindspore import Symbol

    net, size = nn.ReLU(), copy.deepcopy(Symbol(divisor=2, remainder=1))
    net.set_inputs(Tensor(shape=(2, size), dtype=msjax.float32))
    assert [net(ops.ones((2, n))).shape for n in (3, 5)] == [(2, 3), (2, 5)] and size.divisor == 2
    with pytest.raises(ValueError, match="declared"):
        net(ops.ones((1, 3)))
    with pytest.raises(ValueError, match="remainder"):
        Symbol(divisor=2, remainder=2)


def test_speed_adamw():
    from mindspore.experimental.optim.adamw import SpeedAdamW

    weight, wanted, m, v = msjax.Parameter(Tensor([1.0, -2.0]), "w"), np.array([1.0, -2.0]), 0, 0
    optimizer = SpeedAdamW([weight], 0.1, (0.8, 0.9), weight_decay=0.5)
    for step, grad in enumerate(np.array([[1.0, 2.0], [-3.0, 0.5]]), 1):
        optimizer((Tensor(grad, msjax.float32),))
        m, v = 0.8 * m + 0.2 * grad, 0.9 * v + 0.1 * grad**2
        wanted = wanted * 0.95 - 0.1 * m / (1 - 0.8**step) / np.sqrt(v / (1 - 0.9**step))
    np.testing.assert_allclose(weight.asnumpy(), wanted, rtol=1e-5)
    assert optimizer.state_step.tolist() == [2]


def test_the_names_of_parallel_programs():
    import mindspore
    from mindspore.ops.operations.comm_ops import _VirtualDataset

    x, y = ops.ones(1), ops.zeros(1)
    assert [item.tolist() for item in _VirtualDataset()(x, y)] == [[1], [0]]
    assert mindspore.ops.all_reduce is mindspore.mint.distributed.all_reduce
    assert mindspore.ops.gather is ops.gather is not mindspore.ops.communication.gather
