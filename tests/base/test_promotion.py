import itertools

import numpy as np
import pytest

import msjax as ms
from msjax import Tensor
from msjax.base.promotion import promote_types

# Recorded from MindSpore 2.10: the dtype of a product, for the types in this order.
ORDER = "bool int8 int16 int32 int64 uint8 float16 float32 float64".split()  # noqa: SIM905
TABLE = """
bool    int8    int16   int32   int64   uint8   float16 float32 float64
int8    int8    int16   int32   int64   int16   float16 float32 float64
int16   int16   int16   int32   int64   int16   float16 float32 float64
int32   int32   int32   int32   int64   int32   float16 float32 float64
int64   int64   int64   int64   int64   int64   float16 float32 float64
uint8   int16   int16   int32   int64   uint8   float16 float32 float64
float16 float16 float16 float16 float16 float16 float16 float32 float64
float32 float32 float32 float32 float32 float32 float32 float32 float64
float64 float64 float64 float64 float64 float64 float64 float64 float64
""".split()  # noqa: SIM905
RESULTS = dict(zip(itertools.product(ORDER, ORDER), TABLE, strict=True))


def test_the_table():
    assert {pair: promote_types(*map(np.dtype, pair)).name for pair in RESULTS} == RESULTS


@pytest.mark.parametrize("seed", range(12))
def test_random_expressions_follow_the_table(seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(ORDER, 3)
    arrays = [rng.integers(0, 4, [(), (2,)][rng.integers(2)]).astype(name) for name in names]
    result = Tensor(arrays[0]) * Tensor(arrays[1]) * Tensor(arrays[2])
    assert result.asnumpy().dtype.name == RESULTS[RESULTS[names[0], names[1]], names[2]]
    np.testing.assert_array_equal(result.asnumpy(), arrays[0] * 1.0 * arrays[1] * arrays[2])


@pytest.mark.parametrize(
    ("dtype", "with_int", "with_float"),
    [
        (ms.bool_, ms.int64, ms.float32),
        (ms.uint8, ms.uint8, ms.float32),
        (ms.int64, ms.int64, ms.float32),
        (ms.float16, ms.float16, ms.float16),
        (ms.bfloat16, ms.bfloat16, ms.bfloat16),
        (ms.float64, ms.float64, ms.float64),
    ],
)
def test_a_number_widens_only_a_lower_kind(dtype, with_int, with_float):
    x = Tensor([1], dtype)
    assert ((x * True).dtype, (x * 2).dtype, (2.5 * x).dtype) == (dtype, with_int, with_float)


def test_half_precision_rounds_once():
    assert (Tensor([0.5], ms.float16) * 100_000.0).item() == np.float16(50_000)  # the number alone would overflow


def test_no_integer_holds_uint64_and_int64():
    with pytest.raises(TypeError, match="UInt64 and Int64"):
        Tensor([1], ms.uint64) + Tensor([1])


def test_integer_division_stays_integer_in_v1(v1):
    assert (Tensor([7], ms.int32) / Tensor([2], ms.int32)).dtype is ms.int32
