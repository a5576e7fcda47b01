"""Variational autoencoders."""

from __future__ import annotations

from msjax import ops
from msjax.base.checks import check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.linear import Dense

__all__ = ["VAE", "ConditionalVAE"]


class _Autoencoder(Cell):
    num_classes: int

    def __init__(self, encoder: Cell, decoder: Cell, hidden_size: int, latent_size: int, classes: int) -> None:
        super().__init__()
        self.encoder, self.decoder = check_type("encoder", encoder, Cell), check_type("decoder", decoder, Cell)
        self.hidden_size = check_int("hidden_size", hidden_size, 1)
        self.latent_size = check_int("latent_size", latent_size, 1, hidden_size)
        self.dense1, self.dense2 = Dense(hidden_size, latent_size), Dense(hidden_size, latent_size)
        self.dense3 = Dense(latent_size + classes, hidden_size)

    def _decode(self, z: Tensor, *labels: Tensor) -> Tensor:
        codes = [ops.one_hot(y, self.num_classes).astype(z.dtype) for y in labels]
        return self.decoder(self.dense3(ops.cat([z, *codes], 1)))

    def _pass(self, x: Tensor, *labels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        hidden = self.encoder(x, *labels)
        mean, std = self.dense1(hidden), ops.exp(self.dense2(hidden) / 2)
        return self._decode(mean + std * ops.randn_like(mean), *labels), x, mean, std

    def _generate(self, count: int, shape: tuple[int, ...], *labels: Tensor) -> Tensor:
        check_int("generate_nums", count, 1)
        if not isinstance(shape, tuple) or len(shape) != 4 or shape[0] not in (-1, count):
            raise bad_value(f"'shape' must be ({count}, C, H, W) or (-1, C, H, W), but got {shape!r}.")
        return self._decode(ops.standard_normal((count, self.latent_size)), *labels).reshape(shape)


class VAE(_Autoencoder):
    """Puts a Gaussian code of `latent_size` between an encoder that gives `(N, hidden_size)` and a decoder of that.

    A call returns the reconstruction, the input, and the code's mean and standard deviation, as `ELBO` takes them.
    """

    def __init__(self, encoder: Cell, decoder: Cell, hidden_size: int, latent_size: int) -> None:
        super().__init__(encoder, decoder, hidden_size, latent_size, 0)

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self._pass(x)

    def generate_sample(self, generate_nums: int, shape: tuple[int, ...]) -> Tensor:
        """Decode this many draws from the prior, as images of `shape`."""
        return self._generate(generate_nums, shape)

    def reconstruct_sample(self, x: Tensor) -> Tensor:
        """Decode one draw of each sample's code."""
        return self._pass(x)[0]


class ConditionalVAE(_Autoencoder):
    """A `VAE` whose encoder also takes class labels, and whose code is joined to their one-hot form."""

    def __init__(self, encoder: Cell, decoder: Cell, hidden_size: int, latent_size: int, num_classes: int) -> None:
        super().__init__(encoder, decoder, hidden_size, latent_size, check_int("num_classes", num_classes, 1))
        self.num_classes = num_classes

    def construct(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self._pass(x, y)

    def generate_sample(self, sample_y: Tensor, generate_nums: int, shape: tuple[int, ...]) -> Tensor:
        """Decode a draw from the prior for each label, as images of `shape`."""
        return self._generate(generate_nums, shape, sample_y)

    def reconstruct_sample(self, x: Tensor, y: Tensor) -> Tensor:
        """Decode one draw of each sample's code."""
        return self._pass(x, y)[0]
