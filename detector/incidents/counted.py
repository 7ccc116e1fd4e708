"""Which sessions the hub has counted, as a bit for each line of each source.

It goes by the sessions' own ids, so a repeat is known however it was batched and whichever worker scored it.
"""

from base64 import b64decode, b64encode

import numpy as np
import orjson

from detector.database import Database
from detector.messages import BLOCK_LINES
from producers.arrays import Flags, Ints

KEPT_BLOCKS = 20_000


class CountedSessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def mark(self, blocks: list[str], block_of: Ints, lines: Ints) -> Flags:
        """Note each session, given by its index in `blocks` and its line. Returns which were new."""
        stored = self._database.value(
            "SELECT json_group_object(block, lines) FROM counted WHERE block IN (SELECT value FROM json_each(?))",
            orjson.dumps(blocks).decode(),
        )
        known = {block: b64decode(lines) for block, lines in orjson.loads(stored).items()}
        packed = b"".join(known.get(block, bytes(BLOCK_LINES // 8)) for block in blocks)
        bits = np.unpackbits(np.frombuffer(packed, np.uint8))
        places, firsts = np.unique(block_of * BLOCK_LINES + lines % BLOCK_LINES, return_index=True)
        new = np.zeros(len(lines), bool)
        new[firsts], bits[places] = bits[places] == 0, 1
        encoded = (b64encode(row.tobytes()).decode() for row in np.packbits(bits).reshape(len(blocks), -1))
        self._database.query(
            "REPLACE INTO counted SELECT key, value FROM json_each(?)",
            orjson.dumps(dict(zip(blocks, encoded, strict=True))).decode(),
        )
        return new

    def prune(self) -> None:
        self._database.query(
            "DELETE FROM counted WHERE rowid <= (SELECT rowid FROM counted ORDER BY rowid DESC LIMIT 1 OFFSET ?)",
            KEPT_BLOCKS,
        )
