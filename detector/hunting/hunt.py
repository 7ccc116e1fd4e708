"""Reading logs for their findings alone."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path

from detector.hunting.results import Host, Hunt
from producers.core.notices import Finding, host_score
from producers.detections.detection import LEAD
from producers.errors import InputError
from producers.reader import Reader
from producers.site.settings import SiteSettings

log = logging.getLogger(__name__)

MAX_FINDINGS = 10_000
"""Of more, those with the lowest scores are left out."""

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def hunt(
    paths: Paths, internal: str | Iterable[str] = (), intel: Paths = (), format: str | None = None,
    sensor: str | None = None,
) -> Hunt:  # fmt: skip
    """What the detections find in a sensor's logs or captures. Raises `InputError`.

    `internal` names the site's own networks, and `intel` files that list bad addresses, networks and domains.
    """
    networks = (internal,) if isinstance(internal, str) else tuple(internal)
    settings = SiteSettings(sensor, networks, _paths(intel), hunting=True)
    found: dict[str, Finding] = {}
    rejected = []
    with closing(Reader(_paths(paths), format, site=settings, notices_only=True)) as reader:
        for piece in reader:
            if len(piece):  # a sensor's records give only notices
                raise InputError(f"a hunt needs a sensor's logs or a capture, not {piece.schema.name} sessions")
            if piece.rejected:
                rejected.append((len(piece.rejected), piece.rejected[0]))
            found |= {each.id: each for each in piece.notices if isinstance(each, Finding)}
            if len(found) > 2 * MAX_FINDINGS:
                found = {each.id: each for each in _worst_first(found.values())}
    if count := sum(count for count, _ in rejected):
        log.warning("left out %d records that are not valid, the first being %s", count, rejected[0][1])
    if not (reader.site.connections or reader.site.events):
        raise InputError("the input holds no connections, names or alerts of a sensor")
    findings = _worst_first(found.values())
    return Hunt(findings, _hosts(findings), reader.site.connections, count)


def _paths(given: Paths) -> tuple[Path, ...]:
    return (Path(given),) if isinstance(given, str | PathLike) else tuple(map(Path, given))


def _worst_first(findings: Iterable[Finding]) -> list[Finding]:
    worthy = (each for each in findings if each.score >= LEAD)
    return sorted(worthy, key=lambda each: (-each.score, -each.sessions, each.first))[:MAX_FINDINGS]


def _hosts(findings: list[Finding]) -> list[Host]:
    against = defaultdict(list)
    for finding in findings:
        if finding.host:
            against[finding.host].append((finding.behaviour, finding.score))
    hosts = (Host(address, round(host_score(each), 3), list(dict(each))) for address, each in against.items())
    return sorted(hosts, key=lambda host: -host.score)
