"""An incident as an event in the Elastic Common Schema. What the schema has no field for is under `detector`."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any
from uuid import uuid4

from detector.incidents.addresses import parse_address
from detector.incidents.incident import OPEN, Incident, only_value
from detector.incidents.samples import Verdict
from producers.core.clock import YEAR_10000
from producers.core.notices import SEVERITIES, Finding, Tally

ECS_VERSION = "8.11.0"

_SEVERITY_NUMBERS = (21, 47, 73, 99)
_TYPES = {"opened": "start", "closed": "end", "dismissed": "end"}
_TOP = 5


def to_ecs(
    incident: Incident, samples: list[Verdict], action: str, now: float, escalated: bool = False
) -> dict[str, Any]:
    """`event.id` is the same for all of an incident's events, and `event.sequence` counts them."""
    finding, port = incident.finding, only_value(incident.finding.ports) or ""
    top = {"sources": _top(finding.sources), "targets": _top(finding.destinations), "ports": _top(finding.ports)}
    addresses = [finding.host or "", *(each["value"] for each in top["sources"] + top["targets"])]
    event = {
        "@timestamp": _iso(finding.last),
        "ecs": {"version": ECS_VERSION},
        "message": incident.title,
        "event": {
            "kind": "alert",
            "category": ["network", "intrusion_detection"],
            "type": [_TYPES.get(action, "info")],
            "action": action,
            "id": incident.id,
            "sequence": incident.revision,
            "start": _iso(finding.first),
            "end": _iso(finding.last),
            "created": _iso(now),
            "severity": _SEVERITY_NUMBERS[incident.rank],
            "risk_score": round(100 * finding.score, 1),
            "reason": finding.reason,
            "module": "detector",
            "dataset": "detector.incidents",
        },
        "rule": {"name": finding.behaviour},
        "observer": finding.sensor and {"name": finding.sensor},
        "threat": finding.technique and _threat(finding.technique),
        "source": _endpoint(finding.sources),
        "destination": _endpoint(finding.destinations)
        | ({"port": int(port)} if port.isdecimal() else {})
        | ({"domain": finding.name} if finding.name else {}),
        "related": {"ip": list(filter(parse_address, dict.fromkeys(addresses)))}
        | ({"hosts": [finding.name]} if finding.name else {}),
        "detector": {
            "status": incident.status,
            "severity": finding.severity,
            "peak_severity": SEVERITIES[max(incident.rank, incident.announced_rank)],
            "score": finding.score,
            "sessions": finding.sessions,
            **{f"top_{name}": values for name, values in top.items()},
            "samples": list(map(_sample, samples)),
            **_present(host=finding.host, alerts=finding.alerts, answer=incident.answer, earlier=incident.earlier),
            **_present(escalated=escalated),
        },
    }
    return _present(**event)


def made_up_event(now: float) -> dict[str, Any]:
    """A test alert, between addresses that are reserved for documentation."""
    source, target, port = (Tally({value: 1}, 1, value, value) for value in ("192.0.2.1", "198.51.100.1", "9"))
    finding = Finding(
        id=f"test-{uuid4().hex[:9]}", sensor="", behaviour="test", subject="", host=None, score=0.0, severity="low",
        reason="Someone ran `detector test-alert`.", first=now, last=now, sessions=1,
        sources=source, destinations=target, ports=port,
    )  # fmt: skip
    incident = Incident(id=finding.id, finding=finding, status=OPEN, revision=1)
    return to_ecs(incident, [], "test", now) | {"message": "Test alert from detector"}


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _iso(seconds: float) -> str:
    time = datetime.fromtimestamp(min(max(seconds, 0), YEAR_10000 - 1), UTC)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _threat(technique: str) -> dict[str, Any]:
    """ECS keeps a sub-technique, such as T1110.001, below its technique."""
    parent = technique.partition(".")[0]
    below = {"subtechnique": {"id": [technique]}} if parent != technique else {}
    return {"framework": "MITRE ATT&CK", "technique": {"id": [parent]} | below}


def _top(tally: Tally) -> list[dict[str, Any]]:
    return [{"value": value, "sessions": sessions} for value, sessions in islice(tally.top.items(), _TOP)]


def _endpoint(addresses: Tally) -> dict[str, Any]:
    if (address := only_value(addresses)) is None:
        return {}
    return {"address": address} | ({"ip": address} if parse_address(address) else {})


def _sample(verdict: Verdict) -> dict[str, str]:
    """What a person needs to find the session again, in the verdicts or in the sensor's logs."""
    pivots = {name: verdict["session"].get(name) for name in ("uid", "community_id")}
    return {"id": verdict["id"]} | {name: str(value)[:64] for name, value in pivots.items() if value}
