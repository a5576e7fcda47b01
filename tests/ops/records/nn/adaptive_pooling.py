import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import OpInfo, Sample, Spelling, method, primitive, randn, uniform
from tests.ops.records.nn.pooling import IMAGE, VOLUME, max_pool, numbered
from tests.ops.windowed import each


def unpool_grad(x, dy, places, ksize, data_format="NCHW"):
    if data_format.endswith("C"):
        return np.moveaxis(unpool_grad(x, np.moveaxis(dy, -1, 1), np.moveaxis(places, -1, 1), ksize), 1, -1)
    flat = dy.reshape(*dy.shape[:2], -1), places.reshape(*dy.shape[:2], -1)
    return np.take_along_axis(*flat, 2).reshape(places.shape)


def unpool_sample(shape, larger, **attributes):
    return Sample(randn(*shape), randn(*larger), np.array([1, 6, 5, 2]).reshape(shape), ksize=2, **attributes)


def adaptive(x, size, reduce):
    rank = x.ndim - 2
    sizes = [
        n if m is None else m
        for n, m in zip(x.shape[2:], size if isinstance(size, tuple) else each(size, rank), strict=True)
    ]
    cells = []
    for place in np.ndindex(*sizes):
        box = [
            slice(i * n // m, int(np.ceil((i + 1) * n / m))) for i, n, m in zip(place, x.shape[2:], sizes, strict=True)
        ]
        cells.append(reduce(*(a[..., *box].reshape(*x.shape[:2], -1) for a in (x, numbered(x)))))
    return np.stack(cells, -1).reshape(*x.shape[:2], *sizes)


def adaptive_avg(x, output_size):
    return adaptive(x, output_size, lambda values, _: values.mean(-1))


def adaptive_max(x, size, return_indices=False):
    values = adaptive(x, size, lambda values, _: values.max(-1))
    places = adaptive(x, size, lambda values, at: np.take_along_axis(at, values.argmax(-1, keepdims=True), -1)[..., 0])
    return (values, places) if return_indices else values


def fractional_max(x, size, output_size, return_indices, _random_samples):
    values, places = max_pool(x, size, 1, return_indices=True)
    found = np.zeros((2, *x.shape[:2], *output_size))
    for n, c in np.ndindex(x.shape[:2]):
        starts = []
        samples = _random_samples[n, c].tolist()[:: -1 if x.ndim == 4 else 1]  # an image's width comes first
        for u, room, count in zip(samples, values.shape[2:], output_size, strict=True):
            step = (room - 1) / (count - 1)
            starts.append([int((i + u) * step) - int(u * step) for i in range(count - 1)] + [room - 1])
        found[:, n, c] = values[n, c][np.ix_(*starts)], places[n, c][np.ix_(*starts)]
    return tuple(found)


def unpool(x, indices, kernel_size):
    result = np.zeros((*x.shape[:2], x[0, 0].size * kernel_size ** (x.ndim - 2)))
    np.put_along_axis(result, indices.reshape(*x.shape[:2], -1), x.reshape(*x.shape[:2], -1), -1)
    return result.reshape(*x.shape[:2], *(n * kernel_size for n in x.shape[2:]))


def unpool_record(function, x, *classes):
    spellings = [Spelling(cls, lambda x, at, size, cls=cls: cls(size)(x, at)) for cls in classes]
    return OpInfo(function, unpool, [Sample(*max_pool(x, 2, return_indices=True), 2)], spellings=spellings)


RECORDS = [
    OpInfo(
        primitive(ops.MaxUnpool2DGrad, "ksize", "data_format"),
        unpool_grad,
        [unpool_sample((1, 2, 1, 2), (1, 2, 2, 4)), unpool_sample((1, 1, 2, 2), (1, 2, 4, 2), data_format="NHWC")],
    ),
    OpInfo(primitive(ops.MaxUnpool3DGrad, "ksize"), unpool_grad, [unpool_sample((1, 2, 1, 1, 2), (1, 2, 2, 2, 4))]),
    OpInfo(
        ops.adaptive_avg_pool1d,
        adaptive_avg,
        [Sample(randn(2, 2, 7), 3), Sample(np.array([[[1, 2, np.inf, 3, 4.0]]]), 4)],
    ),
    OpInfo(
        ops.adaptive_avg_pool2d,
        adaptive_avg,
        [Sample(IMAGE, output_size=(3, 6)), Sample(IMAGE, output_size=(None, 2))],
        spellings=[primitive(ops.AdaptiveAvgPool2D, "output_size")],
    ),
    OpInfo(
        ops.adaptive_avg_pool3d,
        adaptive_avg,
        [Sample(VOLUME, output_size=2)],
        spellings=[primitive(ops.AdaptiveAvgPool3D, "output_size")],
    ),
    OpInfo(
        ops.adaptive_max_pool1d, adaptive_max, [Sample(randn(2, 2, 7), 3), Sample(np.array([[[1, np.nan, 3, 4.0]]]), 2)]
    ),
    OpInfo(
        ops.adaptive_max_pool2d,
        adaptive_max,
        [Sample(IMAGE, (3, None), True), Sample(np.round(IMAGE), 2, True)],
        result=(None, ms.int64),
        spellings=[
            method("adaptive_max_pool2d"),
            Spelling(ops.AdaptiveMaxPool2D, lambda x, size, _: ops.AdaptiveMaxPool2D(size)(x)),
        ],
    ),
    OpInfo(
        ops.adaptive_max_pool3d,
        adaptive_max,
        [Sample(VOLUME, 2, True)],
        result=(None, ms.int32),
        spellings=[Spelling(ops.AdaptiveMaxPool3D, lambda x, size, _: ops.AdaptiveMaxPool3D()(x, size))],
    ),
    *(
        OpInfo(
            function,
            fractional_max,
            [
                Sample(
                    randn(1, 2, *[7] * rank),
                    2,
                    (3,) * rank,
                    return_indices=True,
                    _random_samples=uniform(0, 1, 1, 2, rank).astype(np.float32),
                )
            ],
            result=(None, ms.int64),
            spellings=[
                Spelling(
                    cls, lambda x, k, size, return_indices, _random_samples, cls=cls: cls(k, size)(x, _random_samples)
                )
            ],
        )
        for rank, function, cls in [
            (2, ops.fractional_max_pool2d, ops.FractionalMaxPoolWithFixedKsize),
            (3, ops.fractional_max_pool3d, ops.FractionalMaxPool3DWithFixedKsize),
        ]
    ),
    unpool_record(ops.max_unpool1d, randn(2, 2, 6)),
    unpool_record(ops.max_unpool2d, randn(2, 2, 4, 4), ops.MaxUnpool2D),
    unpool_record(ops.max_unpool3d, randn(1, 2, 2, 4, 2), ops.MaxUnpool3D),
]
