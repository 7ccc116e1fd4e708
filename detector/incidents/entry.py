"""An allowlist entry, and the findings that it covers."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import cached_property
from ipaddress import ip_network
from typing import Any, NamedTuple, Self

from detector.incidents.addresses import address_key, key_range, local_network
from detector.incidents.incident import Incident, only_value
from producers.core.notices import Finding
from producers.core.places import identity
from producers.errors import InputError

Extent = dict[str, Any]


def extent_of(finding: Finding) -> Extent:
    """All that an entry looks at. The store keeps each value in a column of the same name."""
    ports = finding.ports.lowest, finding.ports.highest
    lowest_port, highest_port = (int(port) if port.isdecimal() else -1 for port in ports)
    return {
        "sensor": finding.sensor,
        "behaviour": finding.behaviour,
        "name": finding.name or "",
        "lowest_source": address_key(finding.sources.lowest),
        "highest_source": address_key(finding.sources.highest),
        "lowest_target": address_key(finding.destinations.lowest),
        "highest_target": address_key(finding.destinations.highest),
        "lowest_port": lowest_port,
        "highest_port": highest_port,
    }


class Limit(NamedTuple):
    """The range within which one value of an `Extent` must lie."""

    column: str
    least: Any
    most: Any


@dataclass(frozen=True)
class Entry:
    """It covers a finding when every part that it gives holds for all of the finding's sessions."""

    network: str | None = None
    """Where the sessions come from."""
    target: str | None = None
    """The network that they go to."""
    port: int | None = None
    """The target's port."""
    expires: str | None = None
    """ISO 8601, by the clock."""
    note: str = ""
    behaviour: str | None = None
    sensor: str | None = None
    name: str | None = None
    """The domain name that the incident shows."""

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """From the fields above, of which an empty one is left out. Raises `InputError`."""
        try:
            entry = cls(**{name: value for name, value in dict(given).items() if value not in (None, "")})
            network, target = (str(ip_network(str(each))) if each else None for each in (entry.network, entry.target))
            expires = None if entry.expires is None else datetime.fromisoformat(str(entry.expires))
            if entry.port is not None and not (type(entry.port) is int and 0 <= entry.port < 65536):
                raise ValueError("a port is a number from 0 to 65535")
            texts = entry.behaviour, entry.sensor, entry.name
            if not all(text is None or (isinstance(text, str) and text.strip() and len(text) < 256) for text in texts):
                raise ValueError("a behaviour, sensor or name is text of up to 255 characters")
            if not (network or target or entry.behaviour or entry.name) and entry.port is None:
                raise ValueError("it needs a network, a target, a port, a behaviour or a name")
            until = expires.replace(tzinfo=expires.tzinfo or UTC).isoformat() if expires else None
            behaviour, sensor, name = (text and text.strip() for text in texts)
            return cls(network, target, entry.port, until, str(entry.note)[:500], behaviour, sensor, name)
        except (TypeError, ValueError) as error:
            parts = ", ".join(field.name for field in fields(cls))
            raise InputError(f"not an allowlist entry ({parts}): {error}") from None

    @classmethod
    def offered_for(cls, incident: Incident) -> Self:
        """The narrowest entry that covers the incident."""
        finding, port = incident.finding, only_value(incident.finding.ports) or ""
        network, target = (
            only_value(tally) or str(local_network(tally) or "") or None
            for tally in (finding.sources, finding.destinations)
        )
        only_port, sensor = int(port) if port.isdecimal() else None, finding.sensor or None
        return cls(network, target, only_port, None, incident.title, finding.behaviour, sensor, finding.name)

    @cached_property
    def id(self) -> str:
        """Equal for entries that cover the same traffic."""
        scope = [f"{part}={value}" for part in ("behaviour", "sensor", "name") if (value := getattr(self, part))]
        return identity(str(self.network), str(self.target), str(self.port), *scope)

    @cached_property
    def limits(self) -> list[Limit]:
        exact = {"sensor": self.sensor, "behaviour": self.behaviour, "name": self.name}
        ranges = {
            "source": self.network and key_range(self.network),
            "target": self.target and key_range(self.target),
            "port": None if self.port is None else (self.port, self.port),
        }
        return [Limit(column, value, value) for column, value in exact.items() if value] + [
            Limit(f"{end}_{part}", *ends) for part, ends in ranges.items() if ends for end in ("lowest", "highest")
        ]

    def covers(self, extent: Extent) -> bool:
        return all(least <= extent[column] <= most for column, least, most in self.limits)

    def expired(self, now: float) -> bool:
        return self.expires is not None and datetime.fromisoformat(self.expires).timestamp() <= now
