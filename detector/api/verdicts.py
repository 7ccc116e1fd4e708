"""What scoring gives a Python program."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from detector.models.model import VERDICTS
from producers.arrays import Array, Floats
from producers.core.places import Rejection

_PRINTED_ROWS = 10


class Verdict(NamedTuple):
    verdict: str
    """One of "benign", "ambiguous" and "malicious"."""
    score: float
    """The probability of attack."""


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts:
    """A verdict and a score for each session, in the order given. Print it, loop over it, or use its two arrays.

    >>> result = Verdicts(np.array(["benign", "malicious"]), np.array([0.01, 0.98]), range(2))
    >>> result
    2 sessions: 1 benign, 0 ambiguous, 1 malicious
    0  benign     0.010
    1  malicious  0.980
    >>> result[1]
    Verdict(verdict='malicious', score=0.98)
    """

    verdict: Array
    score: Floats
    index: Any
    """A DataFrame's own index, each session's line in its file, or else its position."""
    rejected: tuple[Rejection, ...] = ()
    """The records of a file that are not valid sessions, each with its line and the reason."""

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(np.count_nonzero(self.verdict == name)) for name in VERDICTS}

    def to_pandas(self) -> Any:
        """A DataFrame of `verdict` and `score`, which `join` lines up with the one that was scored."""
        import pandas  # type: ignore[import-untyped, unused-ignore]

        return pandas.DataFrame({"verdict": self.verdict, "score": self.score}, self.index)

    def __len__(self) -> int:
        return len(self.score)

    def __iter__(self) -> Iterator[Verdict]:
        return map(Verdict, self.verdict.tolist(), self.score.tolist())

    def __getitem__(self, rows: Any) -> Any:
        """One `Verdict` by its position, or the `Verdicts` of a slice."""
        if isinstance(rows, slice):
            return Verdicts(self.verdict[rows], self.score[rows], self.index[rows])
        if isinstance(rows, str):
            return {"verdict": self.verdict, "score": self.score}[rows]
        return Verdict(str(self.verdict[rows]), float(self.score[rows]))

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        first = self[:_PRINTED_ROWS]
        width = max((len(str(name)) for name in first.index), default=0)
        lines = [
            f"{name!s:>{width}}  {each.verdict:<9}  {each.score:.3f}"
            for name, each in zip(first.index, first, strict=True)
        ]
        lines += ["..."] * (len(self) > _PRINTED_ROWS)
        if self.rejected:
            lines.append(f"{len(self.rejected):,} rejected, the first at {self.rejected[0]}")
        return "\n".join([f"{len(self):,} {'session' if len(self) == 1 else 'sessions'}: {counts}", *lines])
