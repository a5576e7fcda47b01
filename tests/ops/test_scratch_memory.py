"""At a real model's sizes, a kernel's gradient needs a few copies of its inputs and outputs."""

import jax
import numpy as np
import pytest

from msjax import Tensor, grad, ops

CASES = {
    "roi_align": (ops.ROIAlign(14, 14, 0.125, 2), (2, 256, 96, 160), (512, 5)),
    "grid_sample": (lambda x, grid: ops.grid_sample(x, grid, "bicubic"), (4, 64, 200, 200), (4, 200, 200, 2)),
    "interpolate": (lambda x: ops.interpolate(x, (400, 400), mode="bilinear"), (8, 19, 100, 100)),
    "cdist": (ops.cdist, (2000, 512), (1500, 512)),
    "pdist": (ops.pdist, (1500, 512)),
    "iou": (ops.iou, (200_000, 4), (100, 4)),
    "dilation": (ops.Dilation2D(1, 1), (8, 16, 128, 128), (16, 7, 7)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_gradient_needs_little_scratch_memory(name):
    function, *shapes = CASES[name]
    inputs = [jax.ShapeDtypeStruct(shape, "float32") for shape in shapes]

    def forward(*arrays):
        return function(*map(Tensor, arrays)).__jax_array__()

    def backward(seed, *arrays):
        return jax.vjp(forward, *arrays)[1](seed)

    memory = jax.jit(backward, keep_unused=True).lower(jax.eval_shape(forward, *inputs), *inputs).compile()
    memory = memory.memory_analysis()
    assert memory.temp_size_in_bytes < 4 * memory.argument_size_in_bytes


def test_iou_in_blocks_agrees_with_its_halves():
    corners = np.random.default_rng(0).uniform(0, 50, (2200, 2))
    boxes = Tensor(np.hstack([corners, corners * 1.1 + 9]))
    anchors, truths = boxes[:1300], boxes[1300:]

    def halves(anchors, truths):
        return ops.concat([ops.iou(anchors, truths[:450]), ops.iou(anchors, truths[450:])])

    found, wanted = ([f(anchors, truths), *grad(f, (0, 1))(anchors, truths)] for f in (ops.iou, halves))
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a.asnumpy(), b.asnumpy(), atol=1e-9)
