"""Cutting bytes into blocks of whole lines, in bounded memory."""

from collections.abc import Iterator

import numpy as np

MAX_LINE_BYTES = 4 << 20


class LineBuffer:
    """Holds back the line that has not ended yet.

    A line over `MAX_LINE_BYTES` is cut short; what is left of it is still long enough to be rejected.
    """

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> bytes:
        end = data.rfind(b"\n") + 1
        if not end:
            self._unfinished += data[: MAX_LINE_BYTES - len(self._unfinished)]
            return b""
        block = b"".join((self._unfinished, memoryview(data)[:end]))
        self._unfinished = data[end:]
        return block

    def finish(self) -> bytes:
        """The last line, if it had no line break."""
        block, self._unfinished = self._unfinished, b""
        return block and block + b"\n"


def whole_lines(content: Iterator[bytes]) -> Iterator[bytes]:
    r"""Blocks that end in a line break. An empty block, which says that the input is quiet, passes through.

    >>> list(whole_lines(iter([b"\0\0a\nb", b"", b"c\nd"])))
    [b'a\n', b'', b'bc\n', b'd\n']
    """
    buffer, bare_returns = LineBuffer(), None
    for data in content:
        if not data:
            yield data
            continue
        if bare_returns is None:
            # A writer that keeps its offset through a truncation leaves a hole before its next line.
            if not (data := data.lstrip(b"\0")):
                continue
            bare_returns = b"\n" not in data and b"\r" in data[:-1]
        if block := buffer.feed(data.replace(b"\r", b"\n") if bare_returns else data):
            yield block
    if block := buffer.finish():
        yield block


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def split_lines(block: bytes, count: int) -> tuple[bytes, bytes]:
    """The first `count` lines, and the rest."""
    rest = block.split(b"\n", count)[-1]
    return block[: len(block) - len(rest)], rest
