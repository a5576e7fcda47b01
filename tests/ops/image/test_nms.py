import numpy as np
import pytest

import msjax as ms
from msjax import Tensor, ops
from tests.ops.opinfo import covers

# The second box has IoU 0.5 with the first and 2/3 with the fifth.
# The third has its corners swapped. The fourth is empty.
BOXES = np.array([[0, 0, 1, 1], [0, 0, 1, 2], [1, 1, 0, 0], [7, 7, 7, 7], [0, 0, 1, 3]], np.float32)
SCORES = np.array([0.9, 0.8, 0.7, 0.9, 0.5], np.float32)


@covers(ops.NonMaxSuppressionV3)
@pytest.mark.parametrize(
    ("limit", "iou", "floor", "kept"),
    [
        (9, 0.5, 0.0, [0, 3, 1]),
        (9, 0.4, 0.0, [0, 3, 4]),
        (9, 0.4, 0.5, [0, 3]),
        (9, 1.0, 0.0, [0, 3, 1, 2, 4]),
        (1, 0.5, 0.0, [0]),
        (-1, 0.5, 0.0, []),
    ],
)
def test_only_kept_boxes_suppress_others(limit, iou, floor, kept):
    found = ops.NonMaxSuppressionV3()(Tensor(BOXES), Tensor(SCORES), Tensor(limit), iou, Tensor(floor))
    assert (found.tolist(), found.dtype) == (kept, ms.int32)


@covers(ops.NonMaxSuppressionWithOverlaps)
@pytest.mark.parametrize(
    ("overlaps", "scores", "floor", "kept"),
    [  # recorded from MindSpore 2.10
        ([[1, 0.5, 0], [0, 1, 0], [0.9, 0, 1]], [0.9, 0.8, 0.7], 0.1, [0, 1]),
        ([[1, 0.5], [0.5, 1]], [0.9, 0.8], 0.1, [0]),
        ([[1.0, 0], [0, 1]], [0.9, 0.5], 0.5, [0]),
    ],
)
def test_given_overlaps(overlaps, scores, floor, kept):
    assert ops.NonMaxSuppressionWithOverlaps()(Tensor(overlaps), Tensor(scores), 9, 0.5, floor).tolist() == kept


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"NonMaxSuppressionV3.*'boxes' must have shape \(2, 4\)"):
        ops.NonMaxSuppressionV3()(Tensor(BOXES), Tensor(SCORES[:2]), 9, 0.5, 0.0)
    with pytest.raises(ValueError, match="'iou_threshold'"):
        ops.NonMaxSuppressionV3()(Tensor(BOXES), Tensor(SCORES), 9, 1.5, 0.0)


@covers(ops.CombinedNonMaxSuppression)
def test_each_class_is_suppressed_alone_and_the_best_are_kept():
    inputs = Tensor(BOXES[None, :, None]), Tensor(np.stack([SCORES, np.float32([0, 0.85, 0, 0, 0.6])], 1)[None])
    boxes, scores, classes, count = ops.CombinedNonMaxSuppression(True, False)(*inputs, 2, 9, 0.5, 0.1)
    np.testing.assert_array_equal(boxes.asnumpy()[0], [*BOXES[[0, 3, 1]], [0] * 4])
    np.testing.assert_allclose(scores.asnumpy(), [[0.9, 0.9, 0.85, 0]])
    assert classes.tolist() == [[0, 0, 1, 0]] and count.tolist() == [3]
    assert ops.CombinedNonMaxSuppression()(*inputs, 2, 2, 0.5, 0.1)[0].tolist() == [[[0, 0, 1, 1], [1, 1, 1, 1]]]
