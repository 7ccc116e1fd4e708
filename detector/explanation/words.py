"""Fields and their values in plain words."""

import math

from producers.core.schema import TABLE, Schema
from producers.core.schemas import KDD

_LONGEST_TEXT = 40

_MEANINGS = {
    "duration": "duration in seconds",
    "source_bytes": "bytes sent",
    "src_bytes": "bytes sent",
    "destination_bytes": "bytes received",
    "dst_bytes": "bytes received",
    "flag": "connection state",
    "state": "connection state",
    "count": "connections to the target in two seconds",
    "same_srv_rate": "share of the last two seconds' connections with this service",
    "serror_rate": "share of the last two seconds' connections that failed",
    "srv_serror_rate": "share of this service's connections that failed in two seconds",
    "dst_host_count": "recent connections from the source to the target",
    "dst_host_srv_count": "recent connections to the target's service",
    "dst_host_same_src_port_rate": "share of the target's recent connections from this source port",
    "dst_host_serror_rate": "share of the target's recent connections that failed",
    "dst_host_srv_serror_rate": "share of the service's recent connections that failed",
    "source_packets": "packets sent",
    "destination_packets": "packets received",
    "destination_port": "target port",
    "source_count": "recent connections from the source",
    "source_hosts": "hosts that the source tried",
    "source_services": "ports that the source tried",
    "source_failure_rate": "share of the source's connections that failed",
    "source_failed_hosts": "hosts that the source failed to reach in a minute",
    "source_failed_services": "ports that the source failed to reach in a minute",
    "source_successes": "successful connections from the source",
    "destination_activity": "other connections of the target",
    "called_first": "whether the target called first",
    "repeats": "repeats of this connection",
    "repeat_interval": "seconds between repeats",
    "regularity": "regularity of timing from 0 to 1",
}
_KDD_MEANINGS = {  # where KDD's column is not Kyoto's of the same name
    "dst_host_count": "recent connections to the target",
}
_ABBREVIATIONS = {"dst": "target", "src": "source", "srv": "service", "num": "number of", "diff": "different"}

# Zeek's connection states, which Kyoto and KDD use too.
_STATES = {
    "s0": "no reply",
    "s1": "never closed",
    "sf": "completed",
    "rej": "refused",
    "s2": "closed by the source only",
    "s3": "closed by the target only",
    "rsto": "reset by the source",
    "rstr": "reset by the target",
    "rstos0": "reset with no reply",
    "rstrh": "reset with no request seen",
    "sh": "closed with no reply",
    "shr": "closed with no request seen",
    "oth": "no handshake seen",
}


def meaning_of(field: str, schema: Schema) -> str:
    if schema.name == TABLE:  # only its owner knows what a column means
        return field
    if schema is KDD and field in _KDD_MEANINGS:
        return _KDD_MEANINGS[field]
    return _MEANINGS.get(field) or " ".join(_ABBREVIATIONS.get(word, word) for word in field.split("_"))


def in_words(field: str, value: float | str) -> str:
    if isinstance(value, str):
        known = _STATES.get(value.lower()) if field in ("flag", "state") else None
        return known or value[:_LONGEST_TEXT] or "none"
    if math.isnan(value):
        return "not recorded"
    if field.endswith("_rate") and 0 <= value <= 1:
        return f"{value:.0%}"
    if field.lower().endswith(("_port", " port", "_port_number")):
        return f"{value:.0f}"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e18 else f"{round(value, 4):.3g}"
