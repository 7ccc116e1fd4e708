"""What `detector run` says when it has scored its files: what it found, and where to look next."""

import shlex
from pathlib import Path
from typing import Any

from detector.app.embedded import Worst
from detector.outputs.terminal import printable


def summary_json(worst: Worst | None) -> dict[str, Any]:
    if not worst:
        return {}
    return {
        "hosts": [
            {name: getattr(host, name) for name in ("address", "sensor", "score", "severity", "behaviours")}
            for host in worst.hosts
        ],
        "incidents": [
            {"id": each.id, "title": each.title, "severity": each.finding.severity, "reason": each.finding.reason}
            for each in worst.incidents
        ],
    }


def summary_text(verdicts: dict[str, int], rejected: int, worst: Worst | None, out: Path) -> str:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items())
    lines = [f"Scored {sum(verdicts.values()):,} sessions: {counts}."]
    if rejected:
        lines.append(f"Rejected {rejected:,} records; {out / 'rejected.jsonl'} says why.")
    if worst and not worst.incidents:
        lines.append("There are no incidents.")
    if worst and worst.hosts:
        width = max(len(host.address) for host in worst.hosts)
        lines += ["", _heading("Hosts most worth a look", len(worst.hosts), worst.host_count)]
        lines += [
            f"  {host.severity:<8}  {host.address:<{width}}  {', '.join(host.behaviours)}" for host in worst.hosts
        ]
    if worst and worst.incidents:
        lines += ["", _heading("Worst incidents", len(worst.incidents), worst.incident_count)]
        for incident in worst.incidents:
            lines += [f"  {incident.finding.severity:<8}  {incident.title}", f"{'':12}{incident.finding.reason}"]
    folder = shlex.quote(str(out))
    steps = {f"detector search {folder} --verdict malicious": "the malicious sessions"}
    if worst and worst.hosts:
        steps[f"detector search {folder} --address {shlex.quote(worst.hosts[0].address)}"] = "all that this host did"
    if worst and worst.incidents:
        steps[str(out / "incidents.jsonl")] = "every incident"
        steps["the same command with --follow"] = "the console, to investigate and answer"
    width = max(map(len, steps))
    lines += ["", "Where to look next", *(f"  {step:<{width}}  {what}" for step, what in steps.items())]
    return "\n".join(map(printable, lines))


def _heading(title: str, shown: int, total: int) -> str:
    return f"{title} ({shown} of {total:,})" if total > shown else title
