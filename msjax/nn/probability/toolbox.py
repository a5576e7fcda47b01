"""Finding outliers with an autoencoder. `UncertaintyEvaluation` trains a `Model`, and so is in `compat`."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_number, check_type
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.optim.adam import Adam
from msjax.nn.probability.dpn import VAE
from msjax.nn.probability.infer import ELBO, SVI
from msjax.nn.training.wrappers import WithLossCell

__all__ = ["VAEAnomalyDetection"]


class VAEAnomalyDetection:
    """Calls a sample an outlier if a `VAE` of the normal data reconstructs it badly."""

    def __init__(self, encoder: Cell, decoder: Cell, hidden_size: int = 400, latent_size: int = 20) -> None:
        self.vae = VAE(encoder, decoder, hidden_size, latent_size)

    def train(self, train_dataset: Any, epochs: int = 5) -> Cell:
        """Train the `VAE` with Adam, as `SVI` does, and return it."""
        return SVI(WithLossCell(self.vae, ELBO()), Adam(self.vae.trainable_params())).run(train_dataset, epochs)

    def predict_outlier_score(self, sample_x: Tensor) -> float:
        """Return the Euclidean distance of a sample from its reconstruction."""
        error = self.vae.reconstruct_sample(check_type("sample_x", sample_x, Tensor)) - sample_x
        return float((error * error).sum().sqrt())

    def predict_outlier(self, sample_x: Tensor, threshold: float = 100.0) -> bool:
        """Return whether the score reaches `threshold`."""
        return self.predict_outlier_score(sample_x) >= check_number("threshold", threshold, 0, ends="()")
