"""The formulas of each distribution, on arrays. A law holds its parameters, broadcast to one shape."""
