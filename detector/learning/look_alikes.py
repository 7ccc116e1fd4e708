"""Which requests a person can judge together."""

from typing import Any, NamedTuple, Self

from producers.core.places import identity

_NAMES = (
    ("source_ip", "source_ip_address", "Source IP", "Src IP", "IPV4_SRC_ADDR", "srcip", "src_ip"),
    ("destination_ip", "destination_ip_address", "Destination IP", "Dst IP", "IPV4_DST_ADDR", "dstip", "dst_ip"),
    (
        "destination_port",
        "destination_port_number",
        "Destination Port",
        "Dst Port",
        "L4_DST_PORT",
        "dsport",
        "dst_port",
    ),
    ("protocol", "protocol_type", "proto"),
    ("service",),
    ("state", "flag"),
)
"""The first two of each are our own schemas' names, and the rest are those of well-known tables."""
_UNSET = (None, "", "-")
_COMPLETED = "SF"


class Connection(NamedTuple):
    """What a session of any schema says of its connection, if anything."""

    source: str | None
    target: str | None
    port: str | None
    protocol: str | None
    service: str | None
    state: str | None

    @classmethod
    def of(cls, session: dict[str, Any]) -> Self:
        given = ((str(session[name]) for name in names if session.get(name) not in _UNSET) for names in _NAMES)
        return cls(*(next(values, None) for values in given))


def group_of(session: dict[str, Any], signature: int) -> str:
    """One source's connections of one kind. In a table or with no addresses, those with the same `signature`.

    Unfinished connections group across targets, as a scan's do. A completed one may be all that gives away a host
    among its ordinary traffic, so it groups only with those to the same place.
    """
    connection = Connection.of(session)
    if not (connection.state and any(session.get(name) not in _UNSET for name in _NAMES[0][:2])):
        return identity(str(signature))
    if connection.state != _COMPLETED:
        connection = connection._replace(target=None, port=None)
    return identity(*map(str, connection))
