"""`mindspore.nn.probability`: distributions and their bijectors, Bayesian layers, and variational inference."""

from msjax.nn.probability import distribution as distribution

# isort: split
from msjax.nn.probability import bijector as bijector
from msjax.nn.probability import bnn_layers as bnn_layers
