"""Hosts: which are most worth a look, and all that is known of one."""

from dataclasses import dataclass
from typing import Any

import msgspec
from fastapi import APIRouter

from detector.console.api.incidents import Headline, headline, store_of
from detector.console.api.review import Limit, Offset
from detector.console.backend import Backend
from detector.incidents.addresses import parse_address
from detector.incidents.hosts import Host
from detector.incidents.store import MAX_PAGE, Filter
from producers.errors import InputError


@dataclass(frozen=True)
class Ranking:
    hosts: list[Host]
    total: int
    """How many match the filter."""
    sensors: list[str]


@dataclass(frozen=True)
class HostDetail:
    host: Host
    sensors: list[str]
    """Every sensor that knows this address."""
    summary: dict[str, Any] | None
    """From the sensor's history: `first`, `last`, `sessions`, `inside`, its `timeline` by the hour, and its `peers`."""
    incidents: list[Headline]
    """The worst of those that involve it, as a source or as a target."""
    total: int


def router(backend: Backend) -> APIRouter:
    api = APIRouter(tags=["hosts"])

    @api.get("/hosts")
    def list_hosts(
        sensor: str | None = None, address: str | None = None, offset: Offset = 0, limit: Limit = 50
    ) -> Ranking:
        """Worst first. With an `address` or a network, hosts that have nothing against them are listed too."""
        hosts = store_of(backend).hosts
        return Ranking(*hosts.page(sensor, address, offset, limit), hosts.sensors())

    @api.get("/hosts/{address}")
    def read_host(address: str, sensor: str | None = None) -> HostDetail:
        """Without a `sensor`, it is the host of the sensor at which this address is worst."""
        if not (parsed := parse_address(address)):
            raise InputError(f"{address:.60} is not an IP address")
        store, address = store_of(backend), str(parsed)
        known = store.hosts.page(address=address, limit=MAX_PAGE).hosts
        host = next((each for each in known if not sensor or each.sensor == sensor), Host(sensor or "", address))
        page = store.page(Filter(address=address, sensor=host.sensor))
        summary = msgspec.to_builtins(store.hosts.summary(host.sensor, address))
        sensors = sorted(each.sensor for each in known if each.sensor)
        return HostDetail(host, sensors, summary, list(map(headline, page.incidents)), page.total)

    return api
