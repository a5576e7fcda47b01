import numpy as np
from scipy import ndimage

from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, randn, uniform


def sampled(value, shape, offset, locations, weight):
    total = np.zeros((*weight.shape[:3], value.shape[3]))
    for index in np.ndindex(weight.shape):
        sample, _, head, level, _ = index
        image = value[sample, offset[level] :, head][: shape[level].prod()].reshape(*shape[level], -1)
        place = (locations[index][::-1] * shape[level] - 0.5)[:, None]
        found = [ndimage.map_coordinates(one, place, order=1, mode="grid-constant") for one in image.transpose(2, 0, 1)]
        total[index[:3]] += weight[index] * np.ravel(found)
    return total.reshape(*weight.shape[:2], -1)


MAPS = np.array([[2, 3], [2, 1]]), np.array([0, 6])

RECORDS = [
    OpInfo(
        ops.multi_scale_deformable_attn_function,
        sampled,
        [Sample(randn(2, 8, 2, 2), *MAPS, uniform(-0.3, 1.3, 2, 2, 2, 2, 2, 2), randn(2, 2, 2, 2, 2))],
    )
]
