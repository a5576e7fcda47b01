import itertools

import numpy as np

import msjax as ms
from msjax import ops
from tests.ops.opinfo import Sample, Spelling, primitive, randn
from tests.ops.records.array.shapes import X, moved

IMAGES = randn(2, 8, 2, 4)


def to_space(x, r, channel):
    c = x.shape[1] // r**2
    out = np.empty((len(x), c, x.shape[2] * r, x.shape[3] * r))
    for k, i, j in np.ndindex(c, r, r):
        out[:, k, i::r, j::r] = x[:, channel(k, i * r + j, c)]
    return out


def to_depth(x, r, channel):
    out = np.empty((len(x), x.shape[1] * r * r, x.shape[2] // r, x.shape[3] // r))
    for k, i, j in np.ndindex(x.shape[1], r, r):
        out[:, channel(k, i * r + j, x.shape[1])] = x[:, k, i::r, j::r]
    return out


def phases(block):
    return [(..., *map(slice, start, itertools.repeat(None), block)) for start in np.ndindex(*block)]


def space_to_batch(x, block, paddings):
    padded = np.pad(x, [(0, 0)] * (x.ndim - len(block)) + paddings)
    return np.concatenate([padded[phase] for phase in phases(block)])


def batch_to_space(x, block, crops):
    parts = np.split(x, np.prod(block))
    out = np.empty(parts[0].shape * np.array([1] * (x.ndim - len(block)) + block))
    for phase, part in zip(phases(block), parts, strict=True):
        out[phase] = part
    return out[(..., *(slice(a, -b or None) for a, b in crops))]


def square(x, block, margins):
    return block == [2, 2]


RECORDS = [
    moved(ops.pixel_shuffle, lambda x, r: to_space(x, r, lambda k, place, c: k * 4 + place), [Sample(IMAGES, 2)]),
    moved(ops.pixel_unshuffle, lambda x, r: to_depth(x, r, lambda k, place, c: k * 4 + place), [Sample(IMAGES, 2)]),
    moved(
        primitive(ops.DepthToSpace, "block_size"),
        lambda x, block_size: to_space(x, 2, lambda k, place, c: place * c + k),
        [Sample(IMAGES, block_size=2)],
    ),
    moved(
        primitive(ops.SpaceToDepth, "block_size"),
        lambda x, block_size: to_depth(x, 2, lambda k, place, c: place * c + k),
        [Sample(IMAGES, block_size=2)],
    ),
    moved(
        ops.channel_shuffle,
        lambda x, groups: x[:, [0, 4, 1, 5, 2, 6, 3, 7]],
        [Sample(IMAGES, 2)],
        Spelling(ops.ChannelShuffle, lambda x, n: ops.ChannelShuffle(n)(x)),
    ),
    moved(
        ops.space_to_batch_nd,
        space_to_batch,
        [Sample(randn(2, 2, 3, 4), [2, 2], [[1, 0], [0, 2]]), Sample(X, [3], [[1, 1]])],
        Spelling(ops.SpaceToBatchND, lambda x, *rest: ops.SpaceToBatchND(*rest)(x)),
        Spelling(ops.SpaceToBatch, lambda x, block, pads: ops.SpaceToBatch(2, pads)(x), square),
    ),
    moved(
        ops.batch_to_space_nd,
        batch_to_space,
        [Sample(randn(8, 2, 2, 3), [2, 2], [[1, 0], [0, 2]]), Sample(randn(6, 2, 2), [3], [[1, 1]])],
        primitive(ops.BatchToSpaceNDV2),
        Spelling(ops.BatchToSpaceND, lambda x, *rest: ops.BatchToSpaceND(*rest)(x)),
        Spelling(ops.BatchToSpace, lambda x, block, crops: ops.BatchToSpace(2, crops)(x), square),
    ),
    moved(
        primitive(ops.DataFormatDimMap),
        lambda x: np.array([0, 3, 1, 2])[x],
        [Sample(np.array([0, 1, 2, 3, -1]))],
        dtypes=(ms.int64,),
    ),
    moved(primitive(ops.DataFormatVecPermute), lambda x: x[[0, 3, 1, 2]], [Sample(randn(4, 2))]),
]
