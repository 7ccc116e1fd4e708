"""All that the history and the detections remember, by name, so that it is saved and restored as one."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from producers.arrays import Array, Flags, Floats, Hashes
from producers.history.table import DAY, Table, Visit, key_of

LASTING = 14 * DAY
"""How long a habit is remembered. Tables that are this patient are what a baseline model brings with it."""


class Memory:
    def __init__(self, saved: Mapping[str, Array] | None = None) -> None:
        self._tables: dict[str, Table] = {}
        self._values: dict[str, Floats] = {}
        self._others: dict[str, Callable[[], dict[str, Array]]] = {}
        self._saved: dict[str, dict[str, Array]] = defaultdict(dict)
        for path, array in (saved or {}).items():
            owner, _, name = path.partition("/")
            self._saved[owner][name] = array

    def table(self, name: str, *columns: str, quiet: float, limit: int = 1 << 18, details: Any = "V0") -> Table:
        """As it was saved under this name, or else empty."""
        self._tables[name] = table = Table(list(columns), quiet, limit, details)
        if saved := self._saved.pop(name, None):
            table.restore(saved)
        return table

    def values(self, name: str, count: int) -> Floats:
        """A few numbers for the caller to change in place. They begin as zeros, and last."""
        self._values[name] = self._saved["values"].get(name, np.zeros(count)).astype(float).reshape(count)
        return self._values[name]

    def keep(self, name: str, save: Callable[[], dict[str, Array]]) -> dict[str, Array]:
        """Have the arrays that `save` gives saved too. Returns those that were, if any."""
        self._others[f"{name} kept"] = save
        return self._saved.pop(f"{name} kept", {})

    def saved(self, only_lasting: bool = False) -> dict[str, Array]:
        savers = {
            name: each.saved for name, each in self._tables.items() if each.quiet_seconds >= LASTING * only_lasting
        }
        owners = savers if only_lasting else savers | self._others
        arrays = {f"{name}/{part}": array for name, save in owners.items() for part, array in save().items()}
        return arrays | {f"values/{name}": values for name, values in self._values.items()}


class Counted(NamedTuple):
    group: Visit
    distinct: Floats
    """The members of the session's group so far."""
    new: Flags
    """Whether its member is one more."""


class Distinct:
    """Counts the different members of each group, such as the ports that a source has tried on a host."""

    def __init__(self, memory: Memory, name: str, *columns: str, quiet: float, limit: int = 1 << 18) -> None:
        self.groups = memory.table(name, "distinct", *columns, quiet=quiet, limit=limit)
        self._members = memory.table(f"{name} members", quiet=max(quiet, DAY), limit=2 * limit)

    def count(self, groups: Hashes, members: Array, times: Floats, fade_seconds: float = 0.0) -> Counted:
        """A group that begins again after a quiet spell has no members."""
        group = self.groups.visit(groups, times)
        new = self._members.visit(key_of(groups, group.first, members), times).count == 1
        return Counted(group, group.total("distinct", new, fade_seconds), new)
