"""What an input gives the reader when it is not lines of text: blocks of typed rows."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Protocol, Self

from producers.core.durable import writing
from producers.core.places import Origin
from producers.records.chunk import Piece


class Rows(Protocol):
    """A block of records in columns, such as a NumPy array or an Arrow batch."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Self: ...


@dataclass(frozen=True)
class Content:
    """One file's bytes, decompressed. Take them either as `blocks` or `on_disk`."""

    name: str
    blocks: Iterator[bytes]
    """An empty block says that a pipe is quiet."""
    path: Path | None
    """Where the same bytes lie as an ordinary file, if they do."""
    is_piped: bool = False

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The file itself, or a temporary copy of what is compressed, archived or piped."""
        if self.path:
            yield self.path
            return
        with NamedTemporaryFile(prefix="detector-") as copy:
            with writing(copy.name):
                copy.writelines(self.blocks)
                copy.flush()
            yield Path(copy.name)


class ColumnarFormat(Protocol):
    @property
    def name(self) -> str: ...

    def claims(self, start: bytes) -> bool:
        """Whether a file that begins with these bytes is in this format."""

    def read(self, content: Content) -> Generator[Rows, None, None]:
        """The same rows in the same order at every reading, since the reader resumes by counting them.

        From a pipe, an empty block says that there is nothing yet.
        Raises `InputError`, naming the file, where it cannot go on.
        """

    def decode(self, rows: Any, origin: Origin, first_row: int, /) -> Piece:
        """From one of its own blocks, or a slice of one. Bad records never make it raise."""
