"""Reading from something that may block, without blocking."""

import queue
import threading
from collections.abc import Generator, Iterator
from typing import TypeVar

WAIT_SECONDS = 0.02
"""How long a reader waits for more before it says that there is nothing yet."""

Item = TypeVar("Item")


def without_waiting(items: Iterator[Item], quiet: Item) -> Generator[Item, None, None]:
    """Takes the items in a thread, and gives `quiet` whenever none has come for a moment."""
    arrived = queue.Queue[Item | Exception | None](maxsize=16)
    abandoned = threading.Event()

    def pump() -> None:
        try:
            for item in items:
                arrived.put(item)
                if abandoned.is_set():
                    return
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=pump, name="pipe", daemon=True).start()
    try:
        while True:
            try:
                item = arrived.get(timeout=WAIT_SECONDS)
            except queue.Empty:
                item = quiet
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        abandoned.set()
        while not arrived.empty():
            arrived.get()
