"""`mindspore.mint.nn.functional`: the operators of neural networks, with PyTorch's arguments."""

from msjax.mint.nn.activation import *  # noqa: F403
from msjax.mint.nn.features import *  # noqa: F403
from msjax.mint.nn.loss import *  # noqa: F403
from msjax.mint.nn.same_as_ops import *  # noqa: F403
from msjax.mint.nn.windowed import *  # noqa: F403
from msjax.mint.shapes import flatten as flatten
from msjax.ops import scaled_dot_product_attention as scaled_dot_product_attention
