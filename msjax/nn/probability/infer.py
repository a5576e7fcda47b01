"""Variational inference for the autoencoders of `dpn`."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_choice, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.training.wrappers import TrainOneStepCell, WithLossCell

__all__ = ["ELBO", "SVI"]


class ELBO(Cell):
    """The loss of a `VAE`: the batch's summed squared error, plus its codes' divergence from a standard Gaussian."""

    def __init__(self, latent_prior: str = "Normal", output_prior: str = "Normal") -> None:
        super().__init__()
        check_choice("latent_prior", latent_prior, ("Normal",))
        check_choice("output_prior", output_prior, ("Normal",))

    def construct(self, data: tuple[Tensor, Tensor, Tensor, Tensor], label: Any) -> Tensor:
        reconstruction, x, mean, std = data
        return ((reconstruction - x) ** 2).sum() + ((mean * mean + std * std - 1) / 2 - ops.log(std)).sum()


class SVI:
    """Trains a network whose loss is an `ELBO`, on a dataset with the columns "image" and "label"."""

    def __init__(self, net_with_loss: WithLossCell, optimizer: Cell) -> None:
        self.net_with_loss, self.optimizer = net_with_loss, check_type("optimizer", optimizer, Cell)
        self.loss_fn = check_type("the loss of net_with_loss", getattr(net_with_loss, "_loss_fn", None), ELBO)
        self._loss = 0.0

    def run(self, train_dataset: Any, epochs: int = 10) -> Cell:
        """Train, and return the network without its loss."""
        step = TrainOneStepCell(self.net_with_loss, self.optimizer)
        step.set_train()
        batches = train_dataset.create_dict_iterator(num_epochs=check_int("epochs", epochs, 1))
        for _ in range(epochs):
            total, samples = 0.0, 0
            for batch in batches:
                total += float(step(batch["image"].astype(dtypes.float32), batch["label"].astype(dtypes.int32)))
                samples += len(batch["image"])
            if not samples:
                raise bad_value("'train_dataset' has no batches.")
            self._loss = total / samples
        return self.net_with_loss.backbone_network

    def get_train_loss(self) -> float:
        """Return the last epoch's loss for each sample."""
        return self._loss
