"""An operator whose attribute is changed acts as one that was built with the new value."""

import numpy as np
import pytest

from msjax import Tensor, ops
from msjax.ops.array import buffers
from msjax.ops.image import grid_sampling, region_pooling, resizing
from msjax.ops.nn import adaptive_pooling, patches, pooling, quantization
from tests.ops.opinfo import uniform


def data(*shape):
    return Tensor(uniform(-1, 1, *shape).astype(np.float32))


IMAGE, VOLUME, FILTERS, ONES = data(1, 2, 4, 4), data(1, 1, 4, 4, 4), data(2, 2, 2, 2), Tensor([1.0, 1.0])
ROI, STATE, LOW, HIGH = Tensor([[0.0, 0, 0, 3, 2]]), data(1, 1, 1), Tensor([-1.0]), Tensor([1.0])
CONVOLUTION, STORE = {"out_channel": 2, "kernel_size": 2}, ([data(9, 1)], Tensor(9), Tensor(0))
LSTM = {"input_size": 1, "hidden_size": 1, "num_layers": 1, "has_bias": True, "bidirectional": False, "dropout": 0.0}
BUFFER = {"capacity": 9, "batch_size": 4, "buffer_shape": [(1,)], "buffer_dtype": [LOW.dtype], "seed": 1}

# The class, its first attributes, the change, and the inputs.
CHANGES = [
    (ops.ReduceSum, {}, {"keep_dims": True}, (IMAGE, 1)),
    (ops.Conv2D, CONVOLUTION, {"stride": (1, 1, 2, 2)}, (IMAGE, FILTERS)),
    (ops.Conv2D, CONVOLUTION, {"pad_mode": "pad", "pad": 1}, (IMAGE, FILTERS)),
    (ops.Conv2D, CONVOLUTION | {"kernel_size": 1}, {"kernel_size": 2}, (IMAGE, FILTERS)),
    (ops.Conv2DTranspose, CONVOLUTION | {"stride": 2}, {"stride": 1}, (data(1, 2, 3, 3), FILTERS, IMAGE.shape)),
    (ops.Conv3DTranspose, CONVOLUTION | {"in_channel": 1}, {"stride": 2}, (VOLUME, data(1, 2, 2, 2, 2))),
    (ops.MaxPool, {}, {"kernel_size": (1, 1, 2, 2)}, (IMAGE,)),
    (ops.AvgPool, {"kernel_size": 3}, {"pad_mode": "SAME"}, (IMAGE,)),
    (ops.MaxPool3D, {}, {"strides": 2}, (VOLUME,)),
    (ops.AvgPool3D, {}, {"kernel_size": 2}, (VOLUME,)),
    (pooling.MaxPoolWithArgmaxV2, {"kernel_size": 3}, {"ceil_mode": True}, (IMAGE,)),
    (adaptive_pooling.MaxUnpool2D, {"ksize": 2}, {"ksize": 3}, (data(1, 1, 1, 1), Tensor([[[[1]]]]))),
    (adaptive_pooling.FractionalMaxPool, {"pooling_ratio": [1, 1, 1, 1], "deterministic": True},
        {"pooling_ratio": [1, 1, 1.3, 1]}, (IMAGE,)),
    (patches.Im2Col, {"ksizes": 2}, {"strides": 2}, (IMAGE,)),
    (ops.BatchNorm, {}, {"data_format": "NHWC"}, (FILTERS, Tensor([1.0, 2.0]), ONES, ONES, ONES)),
    (ops.LSTM, LSTM, {"has_bias": False}, (STATE, STATE, STATE, data(8))),
    (quantization.FakeQuantPerLayer, {}, {"num_bits": 2}, (IMAGE, LOW, HIGH)),
    (quantization.FakeQuantPerLayer, {}, {"quant_delay": 5}, (IMAGE, LOW, HIGH)),
    (resizing.ResizeBilinearV2, {}, {"align_corners": True}, (IMAGE, (3, 3))),
    (resizing.ResizeNearestNeighbor, {"size": (3, 3)}, {"half_pixel_centers": True}, (IMAGE,)),
    (resizing.UpsampleTrilinear3D, {}, {"align_corners": True}, (VOLUME, (3, 3, 3))),
    (grid_sampling.GridSampler2D, {}, {"interpolation_mode": "nearest"}, (IMAGE, data(1, 2, 2, 2))),
    (region_pooling.ROIAlign, {"pooled_height": 1, "pooled_width": 1, "spatial_scale": 1.0}, {"pooled_width": 2},
        (IMAGE, ROI)),
    (ops.SpaceToBatch, {"block_size": 2, "paddings": [[0, 0], [0, 0]]}, {"block_size": 4}, (IMAGE,)),
    (ops.Roll, {"shift": 1, "axis": 2}, {"shift": 2}, (IMAGE,)),
    (ops.StandardNormal, {"seed": 1}, {"seed": 2}, ((4,),)),
    (ops.Dropout, {"Seed0": 1}, {"Seed1": 2}, (IMAGE,)),
    (buffers.BufferSample, BUFFER, {"seed": 2}, STORE),
]  # fmt: skip


def outcome(operator, inputs):
    try:
        result = operator(*inputs)
    except ValueError:
        return None
    return [x.tolist() for x in (result if isinstance(result, tuple) else [result])]


@pytest.mark.parametrize(("cls", "first", "change", "inputs"), CHANGES, ids=[row[0].__name__ for row in CHANGES])
def test_a_changed_attribute_counts(cls, first, change, inputs):
    wanted = outcome(cls(**first | change), inputs)
    assert wanted is not None
    for assign in (setattr, cls.add_prim_attr):
        operator = cls(**first)
        assert outcome(operator, inputs) != wanted
        for name, value in change.items():
            assign(operator, name, value)
        assert outcome(operator, inputs) == wanted


def test_a_seeded_stream_goes_on_while_its_seed_stays():
    draw = ops.StandardNormal(seed=1)
    first = draw((4,)).tolist()
    draw.seed = 1
    assert draw((4,)).tolist() != first
