"""What a hunt found, as objects, JSON and text."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from textwrap import wrap
from typing import Any

from producers.core.notices import Finding
from producers.detections.words import counted

_HOSTS, _FINDINGS = 10, 10


@dataclass(frozen=True)
class Host:
    address: str
    score: float
    behaviours: list[str]
    """Of the findings against it, worst first."""


@dataclass(frozen=True)
class Hunt:
    findings: list[Finding]
    hosts: list[Host]
    """Both lists have the worst first."""
    sessions: int
    rejected: int

    def as_json(self) -> dict[str, Any]:
        lists = {"findings": list(map(outline, self.findings)), "hosts": list(map(asdict, self.hosts))}
        return lists | {"sessions": self.sessions, "rejected": self.rejected}

    def __str__(self) -> str:
        serious = sum(each.severity != "low" for each in self.findings)
        lines = [f"{counted(self.sessions, 'session')}: {counted(serious, 'finding')} of medium severity or above."]
        if hosts := self.hosts[:_HOSTS]:
            width = max(len(host.address) for host in hosts)
            lines += ["", "Hosts, worst first"]
            lines += [f"  {host.score:.2f}  {host.address:{width}}  {', '.join(host.behaviours)}" for host in hosts]
        if findings := self.findings[: max(_FINDINGS, min(serious, 5 * _FINDINGS))]:
            lines += ["", "Findings, worst first"]
        for finding in findings:
            lines.append(f"  {finding.score:.2f}  {finding.severity:8}  {finding.title}")
            alerts = (f"Alert: {alert}" for alert in finding.alerts[:3])
            lines += [" " * 18 + line for line in (*wrap(finding.reason, 100), *alerts)]
        if more := len(self.findings) - len(findings):
            lines += ["", f"--json and --report list {more:,} more."]
        # Names and alerts come from the network, and must not steer the terminal.
        return "\n".join("".join(each if each.isprintable() else "?" for each in line) for line in lines)


def outline(finding: Finding) -> dict[str, Any]:
    """A finding as flat JSON. Where it has several sources, destinations or ports, the busiest stands for them."""
    ends = {"source": finding.sources, "destination": finding.destinations}
    port = finding.ports.busiest
    return {
        "behaviour": finding.behaviour,
        **{name: tally.busiest for name, tally in ends.items()},
        "port": port and int(port),
        **{name: getattr(finding, name) for name in ("name", "score", "severity", "reason", "technique", "sessions")},
        **{name: iso(getattr(finding, name)) for name in ("first", "last")},
        **{f"{name}s": list(tally.top) for name, tally in ends.items()},
        "alerts": list(finding.alerts),
        "id": finding.id,
    }


def iso(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
