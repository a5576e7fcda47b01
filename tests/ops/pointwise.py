"""Short ways to write the records of elementwise operators."""

import numpy as np

from tests.ops.opinfo import FLOATS, SPECIAL, OpInfo, Sample, method, primitive, uniform

EMPTY = np.empty((0, 3))


def forms(*spellings):
    """A class is a Primitive without attributes, and a string the names of Tensor methods."""
    found = []
    for spelling in spellings:
        if isinstance(spelling, str):
            found += map(method, spelling.split())
        else:
            found.append(primitive(spelling) if isinstance(spelling, type) else spelling)
    return found


def _record(op, reference, samples, spellings, options):
    first, *others = forms(op, *spellings)
    return OpInfo(first, reference, samples, spellings=others, **options)


def unary(op, reference, *spellings, within=(-4, 4), edges=SPECIAL, more=(), **options):
    """Five ordinary values and five at the edges. They have one shape, and so share a compilation."""
    samples = [Sample(uniform(*within, 5)), Sample(np.array(edges, float)), *more]
    return _record(op, reference, samples, spellings, options)


def binary(op, reference, *spellings, first=(-9, 9), second=(1, 4), edges=SPECIAL, more=(), **options):
    """A column against a row: ordinary values, and then every pair of five at the edges."""
    samples = [Sample(uniform(*first, 5, 1), uniform(*second, 5, seed=1))]
    if edges is not None:
        samples.append(Sample(np.array(edges, float)[:, None], np.array(edges, float)))
    return _record(op, reference, [*samples, *more], spellings, options)


def gradient(cls, forward, *, within=(-0.9, 0.9), inverse=None):
    """A `*Grad` primitive, against a complex step of `forward`. With `inverse` it takes the output."""

    def reference(given, dy):
        return dy * forward((inverse(given) if inverse else given) + 1e-30j).imag * 1e30

    return OpInfo(primitive(cls), reference, [Sample(uniform(*within, 5), uniform(-2, 2, 5, seed=1))], FLOATS)
