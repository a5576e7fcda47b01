"""`mindspore.nn.probability`: distributions, and the bijectors that transform them."""

from msjax.nn.probability import distribution as distribution

# isort: split
from msjax.nn.probability import bijector as bijector
