"""Tensor, Parameter, their state and the dispatcher."""
