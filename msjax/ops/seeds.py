"""The random stream of an operator that has seeds among its attributes."""

from __future__ import annotations

from msjax.core.primitive import Primitive
from msjax.core.random import Generator, seeded_generator
from msjax.core.tensor import Tensor


class Drawing(Primitive):
    """The base of the operators that draw from a stream of their own. It starts afresh when a seed is changed."""

    _generator: Generator | None = None

    def _seeds(self) -> tuple[int, int]:
        """Return the checked seeds, as the attributes now stand. Two zeros mean the global stream."""
        raise NotImplementedError

    def _stream(self) -> Generator:
        seeds = self._seeds()
        if vars(self).setdefault("_started_from", seeds) != seeds or self._generator is None:
            self._generator, self._started_from = seeded_generator(*seeds), seeds
        return self._generator

    def _next_key(self, for_flips: bool = False) -> Tensor:
        return self._stream().next_key(for_flips)
