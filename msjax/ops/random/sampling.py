"""Random choices among given things: permutations, categories and candidate classes."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_ints, check_rank, check_shape, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import MOVE
from msjax.base.wide_types import widest_float
from msjax.core.aliases import DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.random import key_of, next_key
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.random.distributions import Seeded
from msjax.ops.seeds import Drawing
from msjax.ops.value_checks import check_interval, check_values

__all__ = [
    "shuffle", "RandomShuffle", "randperm", "RandpermV2", "Randperm",
    "multinomial", "Multinomial", "multinomial_with_replacement", "MultinomialWithReplacement",
    "random_categorical", "RandomCategorical", "choice_with_mask", "RandomChoiceWithMask",
    "uniform_candidate_sampler", "UniformCandidateSampler",
    "log_uniform_candidate_sampler", "LogUniformCandidateSampler", "ComputeAccidentalHits",
]  # fmt: skip


def _one_int(name: str, value: Any, low: int | None = None) -> int:
    """Take an int, or a Tensor that holds one."""
    return check_ints(name, value, 1, low)[0]


def _check_room(dtype: Any, count: int) -> None:
    kind = dtypes.to_numpy(dtype)
    if dtypes.is_integer(kind) and count - 1 > np.iinfo(kind).max:
        raise bad_value(f"{dtype} cannot hold numbers up to {count - 1}. Choose a wider dtype.")


@kernel(MOVE, raw="key")
def _shuffle(x: Array, key: Array) -> Array:
    return x[jax.random.permutation(key_of(key), len(x))] if x.ndim else x


def shuffle(x: Tensor, seed: int | None = None) -> Tensor:
    """Return the rows of `x` in a random order."""
    return _shuffle(check_type("x", x, Tensor), next_key(seed, stream="shuffle"))


class RandomShuffle(Seeded):
    """Operator form of `shuffle`."""

    def __call__(self, x: Tensor) -> Tensor:
        return _shuffle(x, self._next_key())


@kernel()
def _permutation(key: Array, n: Array | None = None, pad: Array | None = None, *, length: int, dtype: Any) -> Array:
    check_size([length])
    order = jax.random.permutation(key_of(key), length)
    if n is not None and pad is not None:
        order = jnp.where(jnp.arange(length) < n.reshape(()), order[jnp.argsort(order >= n.reshape(()))], pad)
    return order.astype(dtype)


def checked_permutation(key: Tensor, n: Any, dtype: Any) -> Tensor:
    _check_room(dtype, length := _one_int("n", n, 0))
    return _permutation(key, length=length, dtype=dtype)


def randperm(n: Any, seed: int = 0, offset: int = 0, dtype: DTypeLike = dtypes.int64) -> Tensor:
    """Return the numbers below `n` in a random order. A seed of 0 or -1 draws from the global stream."""
    key = next_key(seed if check_int("seed", seed, -1) > 0 else None, check_int("offset", offset, 0), "randperm")
    return checked_permutation(key, n, dtype)


class RandpermV2(Drawing):
    """Operator form of `randperm`."""

    @prim_attr_register
    def __init__(self, seed: int = 0, offset: int = 0, dtype: DTypeLike = dtypes.int64) -> None:
        self.dtype = check_type("dtype", dtype, dtypes.Type)
        self.seed, self.offset = seed, offset
        self._stream()

    def _seeds(self) -> tuple[int, int]:
        return max(check_int("seed", self.seed, -1), 0), check_int("offset", self.offset, 0)

    def __call__(self, n: Any) -> Tensor:
        return checked_permutation(self._next_key(), n, self.dtype)


class Randperm(Primitive):
    """`randperm` padded to `max_length`, so that its shape does not depend on `n`."""

    @prim_attr_register
    def __init__(self, max_length: int = 1, pad: int = -1, dtype: DTypeLike = dtypes.int32) -> None:
        self.max_length, self.pad = check_int("max_length", max_length, 1), check_int("pad", pad)
        self.dtype = check_type("dtype", dtype, dtypes.Type)

    def __call__(self, n: Tensor) -> Tensor:
        check_values("n", n, lambda x: (x >= 0) & (x <= self.max_length), f"in [0, {self.max_length}]")
        return _permutation(next_key(), n, self.pad, length=self.max_length, dtype=self.dtype)


def _with_replacement(key: Array, weights: Array, count: int) -> Array:
    """Invert each row's distribution function, which takes no array of samples by categories."""
    bounds = jnp.cumsum(weights, -1)
    draws = jax.random.uniform(key, (*weights.shape[:-1], count), weights.dtype) * bounds[..., -1:]
    return jnp.vectorize(lambda row, x: jnp.searchsorted(row, x, side="right"), signature="(c),(n)->(n)")(bounds, draws)


def _arrivals(key: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """Race one exponential clock for each weight. The first to ring are a sample without replacement."""
    times, order = lax.top_k(-jax.random.exponential(key, weights.shape, weights.dtype) / weights, count)
    return -times, order


@kernel()
def _categories(key: Array, x: Array, *, count: int, replacement: bool, dtype: Any, logits: bool = False) -> Array:
    check_rank("input", x, 1, 2)
    if not x.shape[-1] or (not replacement and count > x.shape[-1]):
        raise bad_value(f"{count} samples cannot be drawn from {x.shape[-1]} categories.")
    check_size((*x.shape[:-1], count))
    weights = lax.stop_gradient(x).astype(widest_float())
    weights = jax.nn.softmax(weights) if logits else weights
    drawn = _with_replacement(key_of(key), weights, count) if replacement else _arrivals(key_of(key), weights, count)[1]
    return drawn.astype(dtype)


@kernel()
def _heaviest(weights: Array) -> Array:
    check_rank("input", weights, 1, 2)
    return weights.max(-1, initial=0)


def draw_multinomial(key: Tensor, weights: Tensor, count: Any, replacement: bool, dtype: Any) -> Tensor:
    check_interval(
        "input", check_type("input", weights, Tensor), lambda x: (x >= 0) & (x < np.inf), "finite and at least 0"
    )
    check_values("the largest weight of each row", _heaviest(weights), lambda x: x > 0, "positive")
    count, replacement = _one_int("num_samples", count, 0), check_bool("replacement", replacement)
    return _categories(key, weights, count=count, replacement=replacement, dtype=dtype)


def multinomial(
    input: Tensor,
    num_samples: int | None = None,
    replacement: bool = True,
    seed: int | None = None,
    *,
    num_sample: int | None = None,
) -> Tensor:
    """Draw int32 positions from each row, in proportion to its weights. `num_sample` is the name in 1.8."""
    count = num_sample if num_samples is None else num_samples
    return draw_multinomial(next_key(seed, stream="multinomial"), input, count, replacement, dtypes.int32)


class Multinomial(Seeded):
    """Operator form of `multinomial` with replacement."""

    @prim_attr_register
    def __init__(self, seed: int = 0, seed2: int = 0, dtype: DTypeLike = dtypes.int32) -> None:
        super().__init__(seed, seed2)
        self.dtype = check_type("dtype", dtype, dtypes.Int)

    def __call__(self, x: Tensor, num_samples: int) -> Tensor:
        return draw_multinomial(self._next_key(), x, num_samples, True, self.dtype)


def multinomial_with_replacement(
    x: Tensor, seed: Any, offset: Any, numsamples: int, replacement: bool = False
) -> Tensor:
    """`multinomial` with int64 results. A seed of -1 draws from the global stream."""
    seed, offset = _one_int("seed", seed, -1), _one_int("offset", offset)
    key = next_key() if seed == -1 else next_key(seed, offset, "multinomial_with_replacement")
    return draw_multinomial(key, x, numsamples, replacement, dtypes.int64)


class MultinomialWithReplacement(Primitive):
    """Operator form of `multinomial_with_replacement`."""

    @prim_attr_register
    def __init__(self, numsamples: int, replacement: bool = False) -> None:
        self.numsamples, self.replacement = (
            check_int("numsamples", numsamples, 1),
            check_bool("replacement", replacement),
        )

    def __call__(self, x: Tensor, seed: Any, offset: Any) -> Tensor:
        return multinomial_with_replacement(x, seed, offset, self.numsamples, self.replacement)


def random_categorical(logits: Tensor, num_sample: int, seed: int = 0, dtype: DTypeLike = dtypes.int64) -> Tensor:
    """Draw positions from the softmax of each row. A seed of 0 draws from the global stream."""
    check_rank("logits", check_type("logits", logits, Tensor), 2)
    _check_room(check_type("dtype", dtype, dtypes.Int), logits.shape[1])
    key = next_key(_one_int("seed", seed) or None, stream="random_categorical")
    return _categories(
        key, logits, count=_one_int("num_sample", num_sample, 0), replacement=True, dtype=dtype, logits=True
    )


class RandomCategorical(Primitive):
    """Operator form of `random_categorical`."""

    @prim_attr_register
    def __init__(self, dtype: DTypeLike = dtypes.int64) -> None:
        self.dtype = check_type("dtype", dtype, dtypes.Int)

    def __call__(self, logits: Tensor, num_sample: int, seed: int = 0) -> Tensor:
        return random_categorical(logits, num_sample, seed, self.dtype)


@kernel()
def _choice_with_mask(key: Array, mask: Array, *, count: int) -> tuple[Array, Array]:
    check_rank("input_x", mask, at_least=1)
    if mask.dtype != jnp.bool_:
        raise bad_type(f"'input_x' must be bool, but has dtype {dtypes.from_numpy(mask.dtype)}.")
    check_size((count, mask.ndim))
    scores = jnp.where(mask.reshape(-1), jax.random.uniform(key_of(key), (mask.size,), jnp.float32), -1)
    best, places = lax.top_k(jnp.pad(scores, (0, max(count - mask.size, 0)), constant_values=-1), count)
    indices = jnp.stack(jnp.unravel_index(places, [max(size, 1) for size in mask.shape]), 1)
    return jnp.where(best[:, None] >= 0, indices, 0).astype(jnp.int32), best >= 0


def choice_with_mask(
    input_x: Tensor, count: int = 256, seed: int | None = None, seed2: int = 0
) -> tuple[Tensor, Tensor]:
    """Draw the indices of `count` different true elements. The second result is false for rows of padding."""
    return _choice_with_mask(next_key(seed, seed2, "choice_with_mask"), input_x, count=check_int("count", count, 1))


class RandomChoiceWithMask(Seeded):
    """Operator form of `choice_with_mask`."""

    @prim_attr_register
    def __init__(self, count: int = 256, seed: int = 0, seed2: int = 0) -> None:
        super().__init__(seed, seed2)
        self.count = check_int("count", count, 1)

    def __call__(self, input_x: Tensor) -> tuple[Tensor, Tensor]:
        return _choice_with_mask(self._next_key(), input_x, count=self.count)


@kernel()
def _candidates(
    key: Array, true: Array, *, num_true: int, count: int, unique: bool, classes: int, zipf: bool, avoid: bool
) -> tuple[Array, Array, Array]:
    check_rank("true_classes", true, 2)
    check_shape("true_classes", true, (len(true), num_true))
    check_size([max(count, classes)])

    def chance(labels: Array) -> Array:
        return (
            jnp.log1p(1 / (labels.astype(widest_float()) + 1)) / np.log1p(classes)
            if zipf
            else jnp.full(labels.shape, 1 / classes)
        )

    weights = chance(jnp.arange(classes))
    if avoid:
        weights = weights.at[true].set(1e-200, mode="drop")  # drawn only when nothing else is left
    if unique:
        times, order = _arrivals(key_of(key), weights, min(count + 1, classes))
        sampled, cutoff = order[:count], times[count] if count < classes else jnp.inf
    else:
        sampled = _with_replacement(key_of(key), weights, count)

    def expected(labels: Array) -> Array:
        return (-jnp.expm1(-cutoff * chance(labels)) if unique and zipf else count * chance(labels)).astype(jnp.float32)

    return sampled.astype(true.dtype), expected(true), expected(sampled)


class _CandidateSampler(Drawing):
    remove_accidental_hits = False
    _zipf = False

    def _configure(self, num_true: int, num_sampled: int, unique: bool, range_max: int, seed: int) -> None:
        self.num_true, self.range_max = check_int("num_true", num_true, 1), check_int("range_max", range_max, 1)
        self.unique = check_bool("unique", unique)
        self.num_sampled = check_int("num_sampled", num_sampled, 1, range_max if unique else None)
        self.seed = seed
        self._stream()

    def _seeds(self) -> tuple[int, int]:
        return check_int("seed", self.seed, 0), 0

    def _sample(self, key: Tensor, true_classes: Tensor) -> tuple[Tensor, ...]:
        return _candidates(
            key, true_classes, num_true=self.num_true, count=self.num_sampled, unique=self.unique,
            classes=self.range_max, zipf=self._zipf, avoid=self.remove_accidental_hits,
        )  # fmt: skip

    def __call__(self, true_classes: Tensor) -> tuple[Tensor, ...]:
        return self._sample(self._next_key(), true_classes)


class UniformCandidateSampler(_CandidateSampler):
    """Operator form of `uniform_candidate_sampler`."""

    @prim_attr_register
    def __init__(
        self,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int = 0,
        remove_accidental_hits: bool = False,
    ) -> None:
        self._configure(num_true, num_sampled, unique, range_max, seed)
        self.remove_accidental_hits = check_bool("remove_accidental_hits", remove_accidental_hits)


class LogUniformCandidateSampler(_CandidateSampler):
    """Operator form of `log_uniform_candidate_sampler`."""

    _zipf = True

    @prim_attr_register
    def __init__(
        self, num_true: int = 1, num_sampled: int = 5, unique: bool = True, range_max: int = 5, seed: int = 0
    ) -> None:
        self._configure(num_true, num_sampled, unique, range_max, seed)


def uniform_candidate_sampler(
    true_classes: Tensor, num_true: int, num_sampled: int, unique: bool, range_max: int,
    seed: int = 0, remove_accidental_hits: bool = False,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Draw classes below `range_max`. Return them, and how often each true and each drawn class is expected."""
    sampler = UniformCandidateSampler(num_true, num_sampled, unique, range_max, seed, remove_accidental_hits)
    return sampler._sample(next_key(seed or None, stream="uniform_candidate_sampler"), true_classes)


def log_uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int = 1,
    num_sampled: int = 5,
    unique: bool = True,
    range_max: int = 5,
    seed: int = 0,
) -> tuple[Tensor, ...]:
    """As `uniform_candidate_sampler`, but class `k` has a chance in proportion to `log((k + 2) / (k + 1))`."""
    sampler = LogUniformCandidateSampler(num_true, num_sampled, unique, range_max, seed)
    return sampler._sample(next_key(seed or None, stream="log_uniform_candidate_sampler"), true_classes)


class ComputeAccidentalHits(Primitive):
    """Find the true classes among distinct candidates: the row, the candidate's position, and the lowest float32."""

    @prim_attr_register
    def __init__(self, num_true: int = 1) -> None:
        self.num_true = check_int("num_true", num_true, 1)

    def __call__(self, true_classes: Tensor, sampled_candidates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        check_rank("sampled_candidates", sampled_candidates, 1)
        check_shape("true_classes", true_classes, (*true_classes.shape[:1], self.num_true))
        true, candidates = true_classes.asnumpy(), sampled_candidates.asnumpy()
        hits, order = np.isin(true, candidates), np.argsort(candidates)
        places = order[np.searchsorted(candidates, true[hits], sorter=order)]
        weights = np.full(places.shape, np.finfo(np.float32).min)
        return Tensor(hits.nonzero()[0], true_classes.dtype), Tensor(places, true_classes.dtype), Tensor(weights)
