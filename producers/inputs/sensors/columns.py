"""The columns of a delimited sensor log: named by a header, or else Zeek's defaults."""

from collections.abc import Sequence

from producers.core.connections import STATES
from producers.errors import InputError
from producers.inputs.sensors.names import NAME, TELLING_FIELDS
from producers.inputs.sensors.record import RECORD

Columns = tuple[str | None, ...]

_NEEDED = ("ts", "id.orig_h", "id.resp_h", "proto", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes")
_LEADING = ("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "service", "duration")


def named_columns(headings: Sequence[str]) -> Columns | None:
    """None unless they head a log of connections. Raises `InputError` if it lacks what a session needs."""
    names = [RECORD.name_of(heading) for heading in headings]
    if "id.orig_h" not in names or not {"conn_state", "end"} & {*names}:
        return None
    present = {"ts" if name == "timestamp" else name for name in names}
    if missing := [name for name in _NEEDED if name not in present]:
        raise InputError(f"its header looks like a sensor's log but has no column for {', '.join(missing)}")
    return _first_of_each(names)


def name_columns(headings: Sequence[str]) -> Columns | None:
    """None unless they head a dns, ssl or http log."""
    names = [NAME.name_of(heading) for heading in headings]
    return _first_of_each(names) if {"ts", "id.orig_h"} <= {*names} and {*TELLING_FIELDS} & {*names} else None


def _first_of_each(names: list[str | None]) -> Columns:
    return tuple(None if name in names[:column] else name for column, name in enumerate(names))


def default_columns(cells: Sequence[str]) -> Columns | None:
    """For a conn log's row with no header, as `zeek-cut` leaves it; None for any other row."""
    if len(cells) < 19 or cells[11] not in STATES:
        return None
    local = ("local_orig",) if cells[13].isdigit() else ("local_orig", "local_resp")  # Bro 2.4 added the second
    known = (*_LEADING, None, None, "conn_state", *local, None, "history", *_NEEDED[4:])
    return (*known, *[None] * (len(cells) - len(known))) if len(cells) >= len(known) else None
