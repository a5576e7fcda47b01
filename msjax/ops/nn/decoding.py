"""Operators on sequences of tokens: comparing them, forbidding repeats, and routing tokens to experts."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import check_bool, check_int, check_ints, check_rank, check_shape
from msjax.base.errors import bad_value, unsupported
from msjax.base.promotion import MOVE
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.masking import check_integers

__all__ = ["EditDistance", "NoRepeatNGram", "moe_token_permute"]


def _levenshtein(guess: Array, guess_length: Array, truth: Array, truth_length: Array) -> Array:
    steps = jnp.arange(len(truth) + 1)

    def advance(row: Array, item: tuple[Array, Array]) -> tuple[Array, None]:
        token, position = item
        costs = (row + 1).at[1:].min(row[:-1] + (token != truth))
        # A run of insertions costs its length, so the cheapest way into each cell is a running minimum.
        return jnp.where(position < guess_length, lax.cummin(costs - steps) + steps, row), None

    return lax.scan(advance, steps, (guess, jnp.arange(len(guess))))[0][truth_length]


@kernel()
def _edit_distance(guesses: Array, guess_lengths: Array, truths: Array, lengths: Array, *, normalize: bool) -> Array:
    edits = jax.vmap(_levenshtein)(guesses, guess_lengths, truths, lengths).astype(jnp.float32)
    return jnp.where(edits == 0, 0, edits / lengths.astype(jnp.float32)) if normalize else edits


def _padded(name: str, indices: Tensor, values: Tensor, grid: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Return the sequences that a sparse tensor holds as the rows of a matrix, and their lengths."""
    check_rank(f"{name}_values", values, 1)
    check_shape(f"{name}_indices", indices, (len(values), len(grid) + 1))
    *leading, last = indices.asnumpy().T
    for axis, size in zip(leading, grid, strict=True):
        check_indices(axis, size, f"{name}_indices", negative=False)
    owners = np.asarray(np.ravel_multi_index(leading, grid))
    order, lengths = np.lexsort((last, owners)), np.bincount(owners, minlength=math.prod(grid))
    tokens, rows = values.asnumpy()[order], owners[order]
    matrix = np.zeros((len(lengths), lengths.max(initial=1)), tokens.dtype)
    matrix[rows, np.arange(len(rows)) - (lengths.cumsum() - lengths)[rows]] = tokens
    return Tensor(matrix), Tensor(lengths)


class EditDistance(Primitive):
    """Return the Levenshtein distances between the sequences along the last axes of two sparse tensors.

    With `normalize`, each is divided by the true sequence's length, and is infinite where only that one is empty.
    """

    @prim_attr_register
    def __init__(self, normalize: bool = True) -> None:
        self.normalize = check_bool("normalize", normalize)

    def __call__(
        self, hypothesis_indices: Tensor, hypothesis_values: Tensor, hypothesis_shape: Tensor, truth_indices: Tensor,
        truth_values: Tensor, truth_shape: Tensor,
    ) -> Tensor:  # fmt: skip
        first, second = check_ints("hypothesis_shape", hypothesis_shape), check_ints("truth_shape", truth_shape)
        if not 2 <= len(first) == len(second):
            raise bad_value(f"the shapes must have the same rank, of at least 2, but are {first} and {second}.")
        grid = tuple(map(max, first[:-1], second[:-1]))
        guesses = _padded("hypothesis", hypothesis_indices, hypothesis_values, grid)
        truths = _padded("truth", truth_indices, truth_values, grid)
        return _edit_distance(*guesses, *truths, normalize=self.normalize).reshape(grid)


@kernel(MOVE, raw="tokens")
def _forbid_repeats(tokens: Array, scores: Array, *, size: int) -> Array:
    check_integers("state_seq", tokens)
    check_rank("state_seq", tokens, 3)
    check_shape("log_probs", scores, (*tokens.shape[:2], *scores.shape[-1:]))
    count = tokens.shape[2] - size + 1
    if count < 1:
        return scores
    beginnings = tokens[..., np.arange(count)[:, None] + np.arange(size - 1)]
    endings = tokens[..., size - 1 :].astype(widest_int())
    repeats = (beginnings == tokens[..., None, count:]).all(-1) & (endings >= 0)
    batch, beam, _ = jnp.indices(endings.shape, sparse=True)
    banned = jnp.where(repeats, endings, scores.shape[2])
    return scores.at[batch, beam, banned].set(jnp.finfo(scores.dtype).min, mode="drop")


class NoRepeatNGram(Primitive):
    """Give the lowest finite score to each next token that would repeat an n-gram of its beam."""

    @prim_attr_register
    def __init__(self, ngram_size: int = 1) -> None:
        self.ngram_size = check_int("ngram_size", ngram_size, 1)

    def __call__(self, state_seq: Tensor, log_probs: Tensor) -> Tensor:
        return _forbid_repeats(state_seq, log_probs, size=self.ngram_size)


@kernel(MOVE, raw="experts")
def _group_by_expert(tokens: Array, experts: Array, *, kept: int | None) -> tuple[Array, Array]:
    check_integers("indices", experts)
    check_rank("tokens", tokens, 2)
    check_rank("indices", experts, 1, 2)
    check_shape("indices", experts, (len(tokens), *experts.shape[1:]))
    order = jnp.argsort(experts.ravel(), stable=True)
    return tokens[order[:kept] // math.prod(experts.shape[1:])], jnp.argsort(order).astype(jnp.int32)


def moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool = False
) -> tuple[Tensor, Tensor]:
    """Return a copy of each token for each of its experts, grouped by expert, and the row to which each copy went."""
    if check_bool("padded_mode", padded_mode):
        raise unsupported("moe_token_permute with padded_mode=True")
    return _group_by_expert(tokens, indices, kept=check_int("num_out_tokens", num_out_tokens or 0, 0) or None)
