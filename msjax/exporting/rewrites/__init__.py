"""JAX's general primitives in terms of simpler ones, for `steps.flatten`. A writer takes those that it needs."""
