"""Writing MindIR as MindSpore 2.10 does, with a rule for each of JAX's primitives."""
