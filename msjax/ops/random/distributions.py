"""Random numbers from the standard distributions.

A `seed` of None draws from the global stream. Any other picks a stream of its own, which advances from call to call.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes, versions
from msjax.base.checks import check_int, check_ints, check_number, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import FLOAT, result_dtype, widened
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.casting import detach
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import Generator, default_generator, key_of, next_key
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.seeds import Drawing
from msjax.ops.value_checks import check_interval, check_values

__all__ = [
    "rand", "rand_like", "uniform", "uniform_", "UniformReal", "Uniform",
    "randint", "randint_like", "random_", "UniformInt", "NonDeterministicInts",
    "randn", "randn_like", "standard_normal", "normal", "normal_", "StandardNormal", "LogNormalReverse",
    "TruncatedNormal", "ParameterizedTruncatedNormal",
    "standard_laplace", "laplace", "StandardLaplace", "Cauchy", "exponential_",
    "gamma", "random_gamma", "Gamma", "RandomGamma", "RandomGammaGrad",
    "poisson", "random_poisson", "Poisson", "RandomPoisson",
    "bernoulli", "bernoulli_", "bernoulli_ext", "Bernoulli",
]  # fmt: skip

Shape = tuple[int, ...]


def key_from(generator: Generator | None) -> Tensor:
    return check_type("generator", generator or default_generator, Generator).next_key()


def _shape(shape: Any) -> Shape:
    return check_size(check_ints("shape", shape, low=0))


def _size(size: tuple[Any, ...]) -> Shape:
    """Take sizes given one by one, or as one sequence."""
    return _shape(size[0] if len(size) == 1 else size)


def _float_dtype(dtype: Any) -> Any:
    if not dtypes.is_float(dtypes.to_numpy(dtype)):
        raise bad_value(f"'dtype' must be floating point, but got {dtype}.")
    return dtype


def _filled(tensor: Tensor, values: Tensor) -> Tensor:
    write(tensor, detach(values))
    return tensor


class Seeded(Drawing):
    """The base of the operators with two seeds. If both are 0, they draw from the global stream.

    Before 2.2 `seed2`, if set, is the only one that counts.
    """

    @prim_attr_register
    def __init__(self, seed: int = 0, seed2: int = 0) -> None:
        self.seed, self.seed2 = seed, seed2
        self._stream()

    def _seeds(self) -> tuple[int, int]:
        return check_int("seed", self.seed, 0), check_int("seed2", self.seed2, 0)


@kernel(raw=("key", "location", "scale"))
def _located(key: Array, location: Array, scale: Array, *, family: Any, shape: Shape, dtype: Any = None) -> Array:
    """Draw from a function of `jax.random`, then scale and shift. Without `dtype` it is float32, or wider."""
    dtype = result_dtype(jnp.zeros((), jnp.float32), location, scale) if dtype is None else dtype
    location, scale = (jnp.asarray(x, widened(dtype)) for x in (location, scale))
    noise = family(key_of(key), jnp.broadcast_shapes(shape, location.shape, scale.shape), widened(dtype))
    return (location + scale * noise).astype(dtype)


@kernel(raw=("key", "low", "high"))
def _uniform(key: Array, low: Array, high: Array, *, shape: Shape, dtype: Any) -> Array:
    values = _located.function(key, low, high - low, family=jax.random.uniform, shape=shape, dtype=dtype)
    low, high = jnp.asarray(low, dtype), jnp.asarray(high, dtype)
    return jnp.where((values >= high) & (low < high), low, values)  # rounding can reach the open end


def rand(*size: Any, dtype: Any = None, seed: int | None = None) -> Tensor:
    """Draw uniformly from `[0, 1)`."""
    return _uniform(
        next_key(seed, stream="rand"), 0.0, 1.0, shape=_size(size), dtype=_float_dtype(dtype or dtypes.float32)
    )


def rand_like(input: Tensor, seed: int | None = None, *, dtype: Any = None) -> Tensor:
    """`rand` in the shape, and by default the dtype, of `input`."""
    return rand(check_type("input", input, Tensor).shape, dtype=dtype or input.dtype, seed=seed)


def uniform(shape: Any, minval: Any, maxval: Any, seed: int | None = None, dtype: Any = dtypes.float32) -> Tensor:
    """Draw floats or integers uniformly from `[minval, maxval)`. The bounds broadcast with `shape`."""
    key = next_key(seed, stream="uniform")
    if dtypes.is_integer(dtypes.to_numpy(dtype)):
        return _checked_integers(key, minval, maxval, _shape(shape), dtype)
    return _uniform(key, minval, maxval, shape=_shape(shape), dtype=_float_dtype(dtype))


def uniform_(input: Tensor, from_: Any = 0, to: Any = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill `input` uniformly from `[from_, to)`."""
    if not isinstance(from_, Tensor) and not isinstance(to, Tensor):
        check_number("to", to, check_number("from_", from_))
    return _filled(input, _uniform(key_from(generator), from_, to, shape=input.shape, dtype=input.dtype))


class UniformReal(Seeded):
    """Operator form of `rand`."""

    def __call__(self, shape: Any) -> Tensor:
        return _uniform(self._next_key(), 0.0, 1.0, shape=_shape(shape), dtype=dtypes.float32)


class Uniform(Drawing):
    """Draw from `[minval, maxval)` in the shape and dtype of the input."""

    @prim_attr_register
    def __init__(self, minval: float = 0.0, maxval: float = 1.0, seed: int = 0, offset: int = 0) -> None:
        self.minval, self.maxval = check_number("minval", minval), check_number("maxval", maxval, minval)
        self.seed, self.offset = seed, offset
        self._stream()

    def _seeds(self) -> tuple[int, int]:
        return check_int("seed", self.seed), check_int("offset", self.offset)

    def __call__(self, x: Tensor) -> Tensor:
        return _uniform(self._next_key(), self.minval, self.maxval, shape=x.shape, dtype=_float_dtype(x.dtype))


@kernel(raw=("key", "low", "high"))
def _integers(key: Array, low: Array, high: Array, *, shape: Shape, dtype: Any) -> Array:
    low, high = (x.reshape(()) if x.size == 1 else x for x in (jnp.asarray(low), jnp.asarray(high)))
    if not (dtypes.is_integer(low.dtype) and dtypes.is_integer(high.dtype)):
        raise bad_type("the bounds of random integers must be integers.")
    shape = jnp.broadcast_shapes(shape, low.shape, high.shape)
    return jax.random.randint(key_of(key), shape, low, high, widest_int()).astype(dtype)


def _checked_integers(key: Tensor, low: Any, high: Any, shape: Shape, dtype: Any) -> Tensor:
    check_values("high - low", high - low, lambda span: span > 0, "positive")
    if dtypes.is_integer(kind := dtypes.to_numpy(dtype)):
        limits = np.iinfo(kind)
        check_values("low", low, lambda x: x >= limits.min, f"within the range of {dtype}")
        check_values("high", high, lambda x: x <= limits.max + 1, f"within the range of {dtype}")
    return _integers(key, low, high, shape=shape, dtype=dtype)


def randint(low: int, high: int, size: Any, seed: int | None = None, *, dtype: Any = None) -> Tensor:
    """Draw integers uniformly from `[low, high)`, by default as int64."""
    low, high = check_int("low", low), check_int("high", high)
    return _checked_integers(next_key(seed, stream="randint"), low, high, _shape(size), dtype or dtypes.int64)


def randint_like(input: Tensor, low: int, high: int, seed: int | None = None, *, dtype: Any = None) -> Tensor:
    """`randint` in the shape, and by default the dtype, of `input`."""
    return randint(low, high, check_type("input", input, Tensor).shape, seed, dtype=dtype or input.dtype)


def _exact_integers(dtype: np.dtype) -> int:
    """Return the end of the range from 0 whose integers `dtype` holds exactly."""
    if dtypes.is_inexact(dtype):
        return 2 ** (jnp.finfo(dtype).nmant + 1) + 1
    return 2 if dtype == np.bool_ else min(int(np.iinfo(dtype).max) + 1, 2**63 - 1)


def random_(input: Tensor, from_: Any = 0, to: Any = None, *, generator: Generator | None = None) -> Tensor:
    """Fill `input` with integers from `[from_, to)`. The default end is the largest that its dtype holds exactly."""
    high = _exact_integers(dtypes.to_numpy(input.dtype)) if to is None else int(to)
    return _filled(input, _checked_integers(key_from(generator), int(from_), high, input.shape, input.dtype))


class UniformInt(Seeded):
    """Operator form of `randint`, with int32 results."""

    def __call__(self, shape: Any, minval: Any, maxval: Any) -> Tensor:
        return _checked_integers(self._next_key(), minval, maxval, _shape(shape), dtypes.int32)


@kernel()
def _bits(key: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    return lax.bitcast_convert_type(jax.random.bits(key_of(key), shape, np.dtype(f"u{dtype.itemsize}")), dtype)


class NonDeterministicInts(Primitive):
    """Draw integers from the whole range of `dtype`, on a stream that `set_seed` does not touch."""

    @prim_attr_register
    def __init__(self, dtype: Any = dtypes.int64) -> None:
        self.dtype = check_type("dtype", dtype, dtypes.Int, dtypes.UInt)
        self._generator = Generator()
        self._generator.seed()

    def __call__(self, shape: Any) -> Tensor:
        return _bits(self._generator.next_key(), shape=_shape(shape), dtype=self.dtype)


def _normal(key: Tensor, shape: Any, mean: Any = 0.0, std: Any = 1.0, dtype: Any = None) -> Tensor:
    return _located(key, mean, std, family=jax.random.normal, shape=_shape(shape), dtype=dtype)


def randn(*size: Any, dtype: Any = None, seed: int | None = None) -> Tensor:
    """Draw from the standard normal distribution."""
    return _normal(next_key(seed, stream="randn"), _size(size), dtype=_float_dtype(dtype or dtypes.float32))


def randn_like(input: Tensor, seed: int | None = None, *, dtype: Any = None) -> Tensor:
    """`randn` in the shape of `input`. As in MindSpore, the default dtype is float32 whatever the input's."""
    return randn(check_type("input", input, Tensor).shape, dtype=dtype, seed=seed)


def standard_normal(shape: Any, seed: int | None = None, seed2: int = 0) -> Tensor:
    """Draw float32 from the standard normal distribution. In 1.x each seeded call starts afresh."""
    if versions.before("seeded_functions"):
        return StandardNormal(seed or 0, seed2)(shape)
    return _normal(next_key(seed, seed2, "standard_normal"), shape)


def normal(shape: Any, mean: Any, stddev: Any, seed: int | None = None) -> Tensor:
    """Draw from a normal distribution. `mean` and `stddev` broadcast with `shape`, and have gradients."""
    return _normal(next_key(seed, stream="normal"), shape, mean, stddev)


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill `input` from a normal distribution."""
    check_values("std", std, lambda x: x >= 0, "at least 0")
    return _filled(input, _normal(key_from(generator), input.shape, mean, std, _float_dtype(input.dtype)))


class StandardNormal(Seeded):
    """Operator form of `standard_normal`."""

    def __call__(self, shape: Any) -> Tensor:
        return _normal(self._next_key(), shape)


@kernel(raw=("key", "mean", "std"))
def _log_normal(key: Array, mean: Array, std: Array, *, shape: Shape, dtype: Any) -> Array:
    return jnp.exp(
        _located.function(key, mean, std, family=jax.random.normal, shape=shape, dtype=widened(dtype))
    ).astype(dtype)


class LogNormalReverse(Primitive):
    """Draw numbers whose logarithm is normal, in the shape and dtype of the input."""

    @prim_attr_register
    def __init__(self, mean: float = 1.0, std: float = 2.0) -> None:
        self.mean, self.std = check_number("mean", mean), check_number("std", std, 0)

    def __call__(self, input: Tensor) -> Tensor:
        return _log_normal(next_key(), self.mean, self.std, shape=input.shape, dtype=_float_dtype(input.dtype))


@kernel(raw=("key", "parameters"))
def _truncated_normal(key: Array, *parameters: Array, shape: Shape, dtype: Any) -> Array:
    """Each of mean, deviation, low and high is one number, or one for each entry of axis 0."""
    mean, std, low, high = (
        jnp.asarray(x, widest_float()).reshape((-1,) * bool(shape) + (1,) * (len(shape) - 1)) for x in parameters
    )
    # The distribution function is inverted on the left, where it keeps its precision far into the tail.
    side = jnp.where(low + high > 2 * mean, -1, 1)
    start, end = (jax.scipy.special.ndtr(side * (bound - mean) / std) for bound in (low, high))
    noise = jax.scipy.special.ndtri(start + (end - start) * jax.random.uniform(key_of(key), shape, widest_float()))
    return jnp.clip(mean + side * std * noise, low, high).astype(dtype)


class TruncatedNormal(Seeded):
    """Draw from the standard normal distribution within `[-2, 2]`."""

    @prim_attr_register
    def __init__(self, dtype: Any = dtypes.float32, seed: int = 0, seed2: int = 0) -> None:
        self.dtype = _float_dtype(dtype)
        super().__init__(seed, seed2)

    def __call__(self, shape: Any) -> Tensor:
        return _truncated_normal(self._next_key(), 0, 1, -2, 2, shape=_shape(shape), dtype=self.dtype)


class ParameterizedTruncatedNormal(Seeded):
    """Draw from a normal distribution within `[min, max]`, with one set of parameters or one for each of axis 0."""

    def __call__(self, shape: Any, mean: Tensor, stdevs: Tensor, min: Tensor, max: Tensor) -> Tensor:
        check_values("stdevs", stdevs, lambda x: x > 0, "positive")
        check_values("max - min", max - min, lambda x: x > 0, "positive")
        dtype = _float_dtype(as_tensor(mean).dtype)
        return _truncated_normal(self._next_key(), mean, stdevs, min, max, shape=_shape(shape), dtype=dtype)


def standard_laplace(shape: Any, seed: int | None = None, seed2: int = 0) -> Tensor:
    """Draw float32 with the density `exp(-|x|) / 2`. In 1.x each seeded call starts afresh."""
    if versions.before("seeded_functions"):
        return StandardLaplace(seed or 0, seed2)(shape)
    return _located(next_key(seed, seed2, "standard_laplace"), 0.0, 1.0, family=jax.random.laplace, shape=_shape(shape))


def laplace(shape: Any, mean: Any, lambda_param: Any, seed: int | None = None) -> Tensor:
    """Draw `mean + lambda_param * standard_laplace`, with all three shapes broadcast."""
    return _located(
        next_key(seed, stream="laplace"), mean, lambda_param, family=jax.random.laplace, shape=_shape(shape)
    )


class StandardLaplace(Seeded):
    """Operator form of `standard_laplace`."""

    def __call__(self, shape: Any) -> Tensor:
        return _located(self._next_key(), 0.0, 1.0, family=jax.random.laplace, shape=_shape(shape))


class Cauchy(Primitive):
    """Draw float32 of shape `size` from the Cauchy distribution."""

    @prim_attr_register
    def __init__(self, size: Any, median: float = 0.0, sigma: float = 1.0) -> None:
        self.size, self.median = _shape(size), check_number("median", median)
        self.sigma = check_number("sigma", sigma, 0, ends="()")

    def __call__(self) -> Tensor:
        return _located(next_key(), self.median, self.sigma, family=jax.random.cauchy, shape=self.size)


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill `input` from the exponential distribution with rate `lambd`."""
    scale, dtype = 1 / check_number("lambd", lambd, 0, ends="()"), _float_dtype(input.dtype)
    return _filled(
        input, _located(key_from(generator), 0.0, scale, family=jax.random.exponential, shape=input.shape, dtype=dtype)
    )


@kernel(FLOAT, raw="key")
def _gamma(key: Array, alpha: Array, scale: Array, *, shape: Shape) -> Array:
    shape = check_size(jnp.broadcast_shapes(shape, alpha.shape, scale.shape))
    return jax.random.gamma(key_of(key), alpha, shape, alpha.dtype) * scale


def _checked_gamma(key: Tensor, shape: Shape, alpha: Any, beta: Any = 1.0) -> Tensor:
    check_values("alpha", alpha, lambda x: x > 0, "positive")
    check_values("beta", beta, lambda x: x > 0, "positive")
    return _gamma(key, as_tensor(alpha), beta, shape=shape)


def gamma(shape: Any, alpha: Any, beta: Any, seed: int | None = None) -> Tensor:
    """Draw from the gamma distribution with shape `alpha` and scale `beta`, which broadcast with `shape`."""
    return _checked_gamma(next_key(seed, stream="gamma"), _shape(shape), alpha, beta)


def random_gamma(shape: Any, alpha: Tensor, seed: int | None = None, seed2: int = 0) -> Tensor:
    """Draw `shape` gamma samples of scale 1 for each `alpha`. The result has both shapes, joined."""
    return _checked_gamma(next_key(seed, seed2, "random_gamma"), _shape(shape) + as_tensor(alpha).shape, alpha)


class Gamma(Seeded):
    """Operator form of `gamma`."""

    def __call__(self, shape: Any, alpha: Any, beta: Any) -> Tensor:
        return _checked_gamma(self._next_key(), _shape(shape), alpha, beta)


class RandomGamma(Seeded):
    """Operator form of `random_gamma`."""

    def __call__(self, shape: Any, alpha: Tensor) -> Tensor:
        return _checked_gamma(self._next_key(), _shape(shape) + as_tensor(alpha).shape, alpha)


@kernel(FLOAT)
def _gamma_sample_slope(alpha: Array, sample: Array) -> Array:
    alpha, sample = jnp.broadcast_arrays(alpha, sample)
    density = jnp.exp((alpha - 1) * jnp.log(sample) - sample - lax.lgamma(alpha))
    return jnp.where(sample == 0, 0, -lax.igamma_grad_a(alpha, sample) / density)


class RandomGammaGrad(Primitive):
    """The slope of a gamma sample in `alpha`, with its quantile held."""

    def __call__(self, alpha: Tensor, sample: Tensor) -> Tensor:
        return _gamma_sample_slope(alpha, sample)


@kernel()
def _poisson(key: Array, rate: Array, *, shape: Shape, dtype: Any) -> Array:
    shape = check_size(jnp.broadcast_shapes(shape, rate.shape))
    return jax.random.poisson(key_of(key), lax.stop_gradient(rate).astype(jnp.float32), shape, widest_int()).astype(
        dtype
    )


def _checked_poisson(key: Tensor, shape: Shape, rate: Any, dtype: Any) -> Tensor:
    check_values("rate", rate, lambda x: x >= 0, "at least 0")
    return _poisson(key, rate, shape=shape, dtype=dtype)


def poisson(shape: Any, mean: Any, seed: int | None = None) -> Tensor:
    """Draw int32 counts from the Poisson distribution. `mean` broadcasts with `shape`."""
    return _checked_poisson(next_key(seed, stream="poisson"), _shape(shape), mean, dtypes.int32)


def random_poisson(shape: Any, rate: Tensor, seed: int | None = None, dtype: Any = dtypes.float32) -> Tensor:
    """Draw `shape` Poisson counts for each `rate`. The result has both shapes, joined."""
    return _checked_poisson(next_key(seed, stream="random_poisson"), _shape(shape) + as_tensor(rate).shape, rate, dtype)


class Poisson(Seeded):
    """Operator form of `poisson`."""

    def __call__(self, shape: Any, mean: Any) -> Tensor:
        return _checked_poisson(self._next_key(), _shape(shape), mean, dtypes.int32)


class RandomPoisson(Seeded):
    """Operator form of `random_poisson`."""

    @prim_attr_register
    def __init__(self, seed: int = 0, seed2: int = 0, dtype: Any = dtypes.int64) -> None:
        super().__init__(seed, seed2)
        self.dtype = check_type("dtype", dtype, dtypes.Type)

    def __call__(self, shape: Any, rate: Tensor) -> Tensor:
        return _checked_poisson(self._next_key(), _shape(shape) + as_tensor(rate).shape, rate, self.dtype)


@kernel()
def _bernoulli(key: Array, p: Array, *, shape: Shape, dtype: Any) -> Array:
    p = jnp.broadcast_to(p.reshape(()) if p.size == 1 else p, shape)
    return (jax.random.uniform(key_of(key), shape, jnp.promote_types(p.dtype, jnp.float32)) < p).astype(dtype)


def _checked_bernoulli(key: Tensor, like: Tensor, p: Any) -> Tensor:
    check_interval("p", p, lambda x: (x >= 0) & (x <= 1), "in [0, 1]")
    return _bernoulli(key, p, shape=check_type("input", like, Tensor).shape, dtype=like.dtype)


def bernoulli(input: Tensor, p: Any = 0.5, seed: int | None = None) -> Tensor:
    """Draw 1 with probability `p` and otherwise 0, in the shape and dtype of `input`. A seed of -1 is None."""
    return _checked_bernoulli(next_key(None if seed == -1 else seed, stream="bernoulli"), input, p)


def bernoulli_ext(input: Tensor, *, generator: Generator | None = None) -> Tensor:
    """`bernoulli` with `input` as the probabilities."""
    return _checked_bernoulli(key_from(generator), input, input)


def bernoulli_(input: Tensor, p: Any = 0.5, *, generator: Generator | None = None) -> Tensor:
    """In-place form of `bernoulli`."""
    return _filled(input, _checked_bernoulli(key_from(generator), input, p))


class Bernoulli(Drawing):
    """Operator form of `bernoulli`."""

    @prim_attr_register
    def __init__(self, seed: int = -1, offset: int = 0) -> None:
        self.seed, self.offset = seed, offset
        self._stream()

    def _seeds(self) -> tuple[int, int]:
        return check_int("seed", self.seed, -1) + 1, check_int("offset", self.offset)

    def __call__(self, x: Tensor, p: Any) -> Tensor:
        return _checked_bernoulli(self._next_key(), x, p)
