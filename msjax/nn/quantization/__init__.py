"""Quantisation-aware training as in 1.x: layers that simulate rounding, and the conversion of a network to them."""
