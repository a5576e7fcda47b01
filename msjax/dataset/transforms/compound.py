"""Transforms made of other transforms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msjax.base.checks import check_number, check_type
from msjax.base.errors import bad_type, bad_value
from msjax.dataset import randomness
from msjax.dataset.transforms.base import BuiltIn, Implementation, is_pil

Transform = Callable[..., Any]


def chain(transforms: Iterable[Transform], columns: tuple[Any, ...]) -> tuple[Any, ...]:
    """Pass the columns through each transform in turn. A tuple stands for several columns."""
    for transform in transforms:
        result = transform(*columns)
        columns = result if isinstance(result, tuple) else (result,)
    return columns


class CompoundOperation(BuiltIn):
    """Runs the members that `_choose` picks for each call."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = list(check_type("transforms", transforms, list, tuple))
        if not self.transforms:
            raise bad_value("'transforms' is empty. Give at least one transform.")
        for transform in self.transforms:
            if not callable(transform) or isinstance(transform, type):
                raise bad_type(f"each of 'transforms' must be a function or a transform object, but got {transform!r}.")
        self.releases_gil = self.releases_gil and all(getattr(t, "releases_gil", False) for t in self.transforms)
        if any(getattr(t, "implementation", None) == Implementation.PY for t in self.transforms):
            self.implementation = Implementation.PY

    def __call__(self, *columns: Any) -> Any:
        columns = chain(self._choose(), columns)
        return columns[0] if len(columns) == 1 else columns

    def _choose(self) -> Iterable[Transform]:
        return self.transforms


class Compose(CompoundOperation):
    """Run transforms in order. As in MindSpore, one on its Python path returns a tuple even for one column."""

    def __call__(self, *columns: Any) -> Any:
        result = chain(self.transforms, columns)
        if len(result) != 1 or self.implementation == Implementation.PY or (len(columns) == 1 and is_pil(columns[0])):
            return result
        return result[0]


class RandomApply(CompoundOperation):
    """Run all the transforms with probability `prob`, and otherwise none."""

    def __init__(self, transforms: Sequence[Transform], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = check_number("prob", prob, 0, 1)

    def _choose(self) -> Iterable[Transform]:
        return self.transforms if randomness.generator().random() < self.prob else ()


class RandomChoice(CompoundOperation):
    """Run one of the transforms, each as likely as the others."""

    def _choose(self) -> Iterable[Transform]:
        return (self.transforms[randomness.generator().integers(len(self.transforms))],)


class RandomOrder(CompoundOperation):
    """Run all the transforms, in a random order."""

    implementation = Implementation.PY

    def _choose(self) -> Iterable[Transform]:
        return [self.transforms[i] for i in randomness.generator().permutation(len(self.transforms))]
