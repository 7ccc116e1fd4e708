"""Messages as a consumer hands them over."""

from collections.abc import Sequence
from typing import NamedTuple

Partition = tuple[str, int]


class Fetched(NamedTuple):
    """Messages of one partition, in order, as columns. Offsets may have gaps, and a tombstone's value is None."""

    partition: Partition
    offsets: Sequence[int]
    timestamps: Sequence[int]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    unreadable: str | None = None
    """Why a batch was passed over. It then stands alone, as one message with no value at the batch's last offset."""

    def cut(self, start: int, end: int | None = None) -> "Fetched":
        part = slice(start, end)
        columns = self.offsets[part], self.timestamps[part], self.keys[part], self.values[part]
        return Fetched(self.partition, *columns, self.unreadable)
