"""What makes programs fast on a CPU. Kernels know nothing of it: it applies to a finished program."""
