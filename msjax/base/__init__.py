"""What needs no Tensor and no device: versions, errors, checks, dtypes and promotion."""
