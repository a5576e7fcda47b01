"""Running a kernel on the host without compiling it: its jaxpr as Python over NumPy."""
