"""The functions that `mint.nn.functional` and `ops` spell alike."""

from msjax.ops import (  # noqa: I001
    adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d, adaptive_max_pool2d, cosine_embedding_loss,
    cross_entropy, embedding, fold, gelu, grid_sample, group_norm, hardshrink, hardsigmoid, hardswish,
    l1_loss, layer_norm, mse_loss, pixel_shuffle, prelu, relu, relu_, sigmoid, soft_margin_loss, softplus, softshrink,
    tanh, unfold, upsample,
)  # fmt: skip

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool2d",
    "cosine_embedding_loss", "cross_entropy", "embedding", "fold", "gelu", "grid_sample", "group_norm", "hardshrink",
    "hardsigmoid", "hardswish", "l1_loss", "layer_norm", "mse_loss", "pixel_shuffle", "prelu", "relu",
    "relu_", "sigmoid", "soft_margin_loss", "softplus", "softshrink", "tanh", "unfold", "upsample",
]  # fmt: skip
