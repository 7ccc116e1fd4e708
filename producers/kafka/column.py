"""The keys or values of many messages, left in the buffer that they came in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from producers.arrays import Bytes, Ints
from producers.text.simd import joined, padded


@dataclass(frozen=True, eq=False)
class Column(Sequence[bytes | None]):
    """It reads like a list, and a kernel can use its text without making an object of each message.

    >>> column = Column.concat([Column.of([b"a", None]), Column.of([b"unused", b"", b"bc"])[1:]])
    >>> list(column), column[-1]
    ([b'a', None, b'', b'bc'], b'bc')
    """

    text: Bytes
    """Padded, and with a newline after each value."""
    bounds: Ints
    """Where each starts and ends. One that ends before it starts is null."""

    @classmethod
    def of(cls, items: Sequence[bytes | None]) -> "Column":
        if isinstance(items, Column):
            return items
        text, bounds = joined([item or b"" for item in items])
        bounds[[item is None for item in items], 1] -= 1
        return cls(text, bounds)

    @classmethod
    def concat(cls, columns: Sequence["Column"]) -> "Column":
        """None of them may be empty."""
        starts = [int(each.bounds[0, 0]) for each in columns]
        texts = [each.text[start : each.bounds[-1].max() + 1] for each, start in zip(columns, starts, strict=True)]
        shifts = np.cumsum([0, *map(len, texts[:-1])]) - starts
        moved = np.repeat(shifts.astype(np.int32), list(map(len, columns)))[:, None]
        return cls(padded(*texts), np.concatenate([each.bounds for each in columns]) + moved)

    @property
    def first_bytes(self) -> Bytes:
        """A newline for one that is empty or null."""
        return self.text[self.bounds[:, 0]]

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Column(self.text, self.bounds[index])
        start, end = self.bounds[index]
        return self.text[start:end].tobytes() if start <= end else None

    def __iter__(self) -> Iterator[bytes | None]:
        text = self.text.data
        return iter([text[start:end].tobytes() if start <= end else None for start, end in self.bounds.tolist()])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)
