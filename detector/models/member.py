"""What every member of an ensemble can do."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from producers.arrays import Floats, Ints


@runtime_checkable
class Member(Protocol):
    """A fitted classifier. It is also a `Part`, so that it can be saved."""

    @property
    def inputs(self) -> int:
        """How many features it takes."""

    def probability(self, features: Floats) -> Floats:
        """Return a float32 probability of attack for each column of scaled features, whatever the other columns."""


Fit = Callable[[Floats, Ints, int], Member]
"""Makes a member from scaled features, labels of both classes, and a seed."""
