"""Devices, processes and the running of jaxprs. It knows arrays, and never a Tensor."""
