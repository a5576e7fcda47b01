"""Losses that sum over every alignment of a sequence with its labels, and the greedy decoder for CTC."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_ints, check_rank, check_shape, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import as_tensor, gradient_kernel, kernel
from msjax.core.failure import refuse_if
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.loss.loss_reduction import check_labels, check_reduction, reduced
from msjax.ops.value_checks import check_values, inspected, refuse

__all__ = [
    "ctc_loss", "CTCLossV2", "CTCLossV2Grad", "CTCLoss", "ctc_greedy_decoder", "CTCGreedyDecoder", "RNNTLoss",
]  # fmt: skip

_NEVER = -1e30  # stands in for log(0), whose slope would be NaN
_TOO_LONG = "a sequence must have as many frames as labels, but one has fewer."


def _floored(x: Array, floor: float = _NEVER) -> Array:
    return jnp.where(x < _NEVER / 2, floor, x)


def _shifted(x: Array, by: int, fill: Any) -> Array:
    return jnp.pad(x, ((0, 0), (by, 0)), constant_values=fill)[:, :-by]


def _ctc_forward(
    log_probs: Array, labels: Array, frames: Array, counts: Array, blank: int, merge: bool = True
) -> tuple[Array, Array]:
    """Return the loss, and the log-probability of each prefix at each frame, of shape (N, T, 2S + 1)."""
    length, batch, _ = log_probs.shape
    check_shape("input_lengths", frames, (batch,))
    check_shape("target_lengths", counts, (batch,))
    check_shape("targets", labels, (batch, labels.shape[-1]))
    places = jnp.arange(2 * labels.shape[1] + 1)
    is_label, ends = places % 2 == 1, 2 * counts[:, None]
    path = jnp.where(places <= ends, jnp.full((batch, places.size), blank).at[:, 1::2].set(labels), blank)
    emitted = jnp.take_along_axis(log_probs, path[None], 2, mode="clip", wrap_negative_indices=False)
    emitted = jnp.where(places <= ends, _floored(emitted), _NEVER)
    stays = ~is_label | merge
    skips = is_label & ((path != _shifted(path, 2, -1)) | (not merge))

    def advance(alpha: Array, frame: tuple[Array, Array]) -> tuple[Array, Array]:
        t, scores = frame
        kept, skipped = jnp.where(stays, alpha, _NEVER), jnp.where(skips, _shifted(alpha, 2, _NEVER), _NEVER)
        new = _floored(jnp.logaddexp(jnp.logaddexp(kept, _shifted(alpha, 1, _NEVER)), skipped) + scores)
        running = (t < frames)[:, None]
        return jnp.where(running, new, alpha), jnp.where(running, new, _NEVER)

    start = jnp.full(path.shape, _NEVER, log_probs.dtype).at[:, 0].set(0)
    last, alphas = lax.scan(advance, start, (jnp.arange(length), emitted))
    total = jax.nn.logsumexp(jnp.where((places == ends) | (places == ends - 1), last, _NEVER), 1)
    return -_floored(total, -jnp.inf), _floored(alphas, -jnp.inf).swapaxes(0, 1)


@kernel(FLOAT_ONLY, raw=("labels", "frames", "counts"))
def _ctc(
    log_probs: Array, labels: Array, frames: Array, counts: Array, *,
    blank: int, reduction: str, zero_infinity: bool, longest: int | None = None,
) -> tuple[Array, Array]:  # fmt: skip
    if longest is not None:
        labels = labels.at[(jnp.cumsum(counts) - counts)[:, None] + jnp.arange(longest)].get(mode="clip")
    losses, alphas = _ctc_forward(log_probs, labels, frames, counts, blank)
    if zero_infinity:
        losses = jnp.where(jnp.isposinf(losses), 0, losses)
    return reduced(losses / jnp.maximum(counts, 1) if reduction == "mean" else losses, reduction), alphas


def _check_lengths(name: str, lengths: Any, most: int) -> Tensor:
    lengths = as_tensor(lengths if isinstance(lengths, (Tensor, tuple, list)) else [lengths])
    if lengths.is_floating_point():
        raise bad_type(f"'{name}' must be integers, but has dtype {lengths.dtype}. Cast it first.")
    check_values(name, lengths, lambda n: (n >= 0) & (n <= most), f"in [0, {most}]")
    return lengths if lengths.ndim else lengths.reshape(1)


def _check_padded_labels(name: str, labels: Tensor, counts: Tensor, classes: int) -> None:
    """Require the first `counts` labels of each row to be classes. The rest is padding, and may be anything."""
    values, lengths = inspected(labels, counts)
    wrong = (lengths[:, None] > np.arange(labels.shape[1])) & ((values < 0) | (values >= classes))
    refuse(wrong, f"'{name}' must be class numbers in [0, {classes}) up to each row's length.")


def _ctc_operands(log_probs: Tensor, targets: Tensor, frames: Any, counts: Any, blank: int) -> tuple[Any, ...]:
    """Return the checked operands, and the longest target if they all stand in one row."""
    check_rank("log_probs", check_type("log_probs", log_probs, Tensor), 3)
    check_rank("targets", check_type("targets", targets, Tensor), 1, 2)
    check_int("blank", blank, 0, log_probs.shape[2] - 1)
    frames = _check_lengths("input_lengths", frames, log_probs.shape[0])
    counts = _check_lengths("target_lengths", counts, targets.shape[-1])
    longest = None
    if targets.ndim == 1:
        sizes = check_ints("target_lengths", counts)
        if sum(sizes) != targets.size:
            raise bad_value(f"'target_lengths' add up to {sum(sizes)}, but there are {targets.size} targets.")
        longest = max(sizes, default=0)
    return log_probs, targets, frames, counts, longest


def ctc_loss(
    log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any,
    blank: int = 0, reduction: str = "mean", zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Return the CTC loss of (T, N, C) log-probabilities, and the forward variables, of shape (N, T, 2S + 1).

    `targets` has a padded row for each sequence, or all of them end to end. "mean" first divides by their lengths.
    """
    *operands, longest = _ctc_operands(log_probs, targets, input_lengths, target_lengths, blank)
    zero_infinity = check_bool("zero_infinity", zero_infinity)
    results = _ctc(*operands, blank=blank, reduction=reduction, zero_infinity=zero_infinity, longest=longest)
    if longest is None:
        _check_padded_labels("targets", targets, operands[3], log_probs.shape[2])
    else:
        check_labels("targets", targets, log_probs.shape[2])
    if not zero_infinity:
        frames, counts = inspected(*operands[2:])
        refuse(counts > frames, f"{_TOO_LONG} Pass zero_infinity=True to let it cost nothing.", RuntimeError)
    return results


class _Connectionist(Primitive):
    @prim_attr_register
    def __init__(self, blank: int = 0, reduction: str = "none", zero_infinity: bool = False) -> None:
        self.blank, self.reduction = check_int("blank", blank, 0), check_reduction(reduction)
        self.zero_infinity = check_bool("zero_infinity", zero_infinity)


class CTCLossV2(_Connectionist):
    """Operator form of `ctc_loss`."""

    def __call__(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any
    ) -> tuple[Tensor, Tensor]:
        return ctc_loss(
            log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity
        )


_ctc_grad = gradient_kernel(_ctc)


@kernel(FLOAT_ONLY)
def _through_log_softmax(grad: Array, log_probs: Array) -> Array:
    return grad - jnp.exp(log_probs) * grad.sum(-1, keepdims=True)


class CTCLossV2Grad(_Connectionist):
    """The gradient of `ctc_loss` for the logits behind `log_probs`. The last two inputs are not needed."""

    def __call__(
        self, grad_out: Tensor, log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any,
        neg_log_likelihood: Tensor, log_alpha: Tensor,
    ) -> Tensor:  # fmt: skip
        *operands, longest = _ctc_operands(log_probs, targets, input_lengths, target_lengths, self.blank)
        settings = {"blank": self.blank, "reduction": self.reduction, "zero_infinity": self.zero_infinity}
        return _through_log_softmax(_ctc_grad(grad_out, *operands, **settings, longest=longest), log_probs)


def _with_gradient(loss_of: Any, logits: Array) -> tuple[Array, Array]:
    losses, pull = jax.vjp(loss_of, logits)
    return losses, pull(jnp.ones_like(losses))[0]


@kernel(FLOAT_ONLY, raw=("indices", "values", "frames"))
def _sparse_ctc(
    logits: Array, indices: Array, values: Array, frames: Array, *, collapse: bool, merge: bool
) -> tuple[Array, Array, Array]:
    """Return the losses, their gradient, and which rows have more labels than frames. Those cost nothing."""
    check_rank("labels_values", values, 1)
    check_shape("labels_indices", indices, (values.size, 2))
    length, batch, classes = logits.shape
    order = jnp.lexsort((indices[:, 1], indices[:, 0]))
    rows, values = indices[order, 0], values[order]
    kept = (values >= 0) & (values < classes - 1)
    if collapse:
        kept &= (jnp.diff(rows, prepend=-1) != 0) | (jnp.diff(values, prepend=-1) != 0)
    counts = jnp.zeros(batch, widest_int()).at[rows].add(kept)
    width = min(values.size, length)  # a longer row cannot be aligned anyway
    columns = jnp.where(kept, jnp.cumsum(kept) - 1 - (jnp.cumsum(counts) - counts)[rows], width)
    labels = jnp.zeros((batch, width), values.dtype).at[rows, columns].set(values, mode="drop")

    def loss_of(x: Array) -> Array:
        losses = _ctc_forward(jax.nn.log_softmax(x), labels, frames, counts, classes - 1, merge)[0]
        return jnp.where(counts > frames, 0, losses)

    return *_with_gradient(loss_of, logits), counts > frames


class CTCLoss(Primitive):
    """Return the CTC loss of (T, N, C) logits and its gradient, for labels given as a sparse (N, S) matrix.

    The blank is the last class, and a label that is no other class is padding.
    """

    @prim_attr_register
    def __init__(
        self, preprocess_collapse_repeated: bool = False, ctc_merge_repeated: bool = True,
        ignore_longer_outputs_than_inputs: bool = False,
    ) -> None:  # fmt: skip
        self.preprocess_collapse_repeated = check_bool("preprocess_collapse_repeated", preprocess_collapse_repeated)
        self.ctc_merge_repeated = check_bool("ctc_merge_repeated", ctc_merge_repeated)
        self.ignore_longer_outputs_than_inputs = check_bool(
            "ignore_longer_outputs_than_inputs", ignore_longer_outputs_than_inputs
        )

    def __call__(
        self, x: Tensor, labels_indices: Tensor, labels_values: Tensor, sequence_length: Tensor
    ) -> tuple[Tensor, Tensor]:
        check_rank("x", check_type("x", x, Tensor), 3)
        losses, gradient, too_long = _sparse_ctc(
            x, labels_indices, labels_values, _check_lengths("sequence_length", sequence_length, x.shape[0]),
            collapse=self.preprocess_collapse_repeated, merge=self.ctc_merge_repeated,
        )  # fmt: skip
        check_indices(inspected(labels_indices)[0][:, 0], x.shape[1], "labels_indices[:, 0]", negative=False)
        if not self.ignore_longer_outputs_than_inputs:
            refuse_if(too_long, RuntimeError, f"{_TOO_LONG} Pass ignore_longer_outputs_than_inputs=True to skip it.")
        return losses, gradient


@kernel(FLOAT_ONLY, raw="frames")
def _best_path(scores: Array, frames: Array, *, merge: bool) -> tuple[Array, Array, Array]:
    check_shape("sequence_length", frames, scores.shape[1:2])
    best, running = scores.argmax(2).T, jnp.arange(len(scores)) < frames[:, None]
    kept = running & (best != scores.shape[2] - 1) & ((best != _shifted(best, 1, -1)) | (not merge))
    return best, kept, -jnp.where(running, scores.max(2).T, 0).sum(1, keepdims=True)


def ctc_greedy_decoder(inputs: Tensor, sequence_length: Tensor, merge_repeated: bool = True) -> tuple[Tensor, ...]:
    """Take the best class at each frame and drop the blanks, which are the last class.

    Return the indices, values and shape of a sparse matrix of labels, and minus the sum of the best scores.
    """
    check_rank("inputs", check_type("inputs", inputs, Tensor), 3)
    frames = _check_lengths("sequence_length", sequence_length, inputs.shape[0])
    best, mask, cost = _best_path(inputs, frames, merge=check_bool("merge_repeated", merge_repeated))
    kept = mask.asnumpy()
    indices = np.stack([kept.nonzero()[0], (kept.cumsum(1) - 1)[kept]], 1)
    shape = [len(kept), int(kept.sum(1).max(initial=0))]
    return Tensor(indices, dtypes.int64), Tensor(best.asnumpy()[kept]), Tensor(shape), cost


class CTCGreedyDecoder(Primitive):
    """Operator form of `ctc_greedy_decoder`."""

    @prim_attr_register
    def __init__(self, merge_repeated: bool = True) -> None:
        self.merge_repeated = check_bool("merge_repeated", merge_repeated)

    def __call__(self, inputs: Tensor, sequence_length: Tensor) -> tuple[Tensor, ...]:
        return ctc_greedy_decoder(inputs, sequence_length, self.merge_repeated)


@kernel(FLOAT_ONLY, raw=("labels", "frames", "counts"))
def _transducer(logits: Array, labels: Array, frames: Array, counts: Array, *, blank: int) -> tuple[Array, Array]:
    batch, _, places, _ = logits.shape
    check_shape("labels", labels, (batch, places - 1))
    check_shape("input_lengths", frames, (batch,))
    check_shape("label_lengths", counts, (batch,))
    labels = jnp.where(jnp.arange(places - 1) < counts[:, None], labels, blank)

    def advance(arrived: Array, frame: tuple[Array, Array]) -> tuple[Array, Array]:
        waits, emissions = frame
        left = emissions + lax.cumlogsumexp(arrived - emissions, 1) + waits
        return left, left

    def loss_of(x: Array) -> Array:
        log_probs = jax.nn.log_softmax(x).swapaxes(0, 1)
        emitted = jnp.take_along_axis(log_probs[:, :, :-1], labels[None, :, :, None], 3, mode="clip")[..., 0]
        so_far = jnp.pad(emitted.cumsum(2), ((0, 0), (0, 0), (1, 0)))
        start = jnp.full((batch, places), _NEVER, x.dtype).at[:, 0].set(0)
        return -lax.scan(advance, start, (log_probs[..., blank], so_far))[1][frames - 1, jnp.arange(batch), counts]

    return _with_gradient(loss_of, logits)


class RNNTLoss(Primitive):
    """Return the transducer loss of (N, T, U + 1, C) logits, and its gradient."""

    @prim_attr_register
    def __init__(self, blank_label: int = 0) -> None:
        self.blank_label = check_int("blank_label", blank_label, 0)

    def __call__(
        self, acts: Tensor, labels: Tensor, input_lengths: Tensor, label_lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        check_rank("acts", check_type("acts", acts, Tensor), 4)
        frames = _check_lengths("input_lengths", input_lengths, acts.shape[1])
        counts = _check_lengths("label_lengths", label_lengths, acts.shape[2] - 1)
        results = _transducer(
            acts, labels, frames, counts, blank=check_int("blank_label", self.blank_label, 0, acts.shape[3] - 1)
        )
        _check_padded_labels("labels", as_tensor(labels), counts, acts.shape[3])
        return results
