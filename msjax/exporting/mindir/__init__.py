"""MindIR, the format in which MindSpore exports a network: a protobuf graph of its Primitives."""
