"""Whether a finding is more of what a person has dismissed, or is clearly new or larger."""

from collections.abc import Callable

import numpy as np

from detector.incidents.addresses import enclosing_network, parse_address
from producers.core.notices import SEVERITIES, Finding, Tally

GROWTH = 4
"""This many times as much is clearly larger."""

_MINUTE, _HOUR = 60, 3600
_FEW_VALUES = 10
_CONVINCING_SESSIONS = 20


def resembles(finding: Finding, dismissed: Finding) -> bool:
    """Both are the same behaviour of the same subject, and `dismissed` may be an earlier snapshot of `finding`."""
    return not (_is_graver(finding, dismissed) or _is_larger(finding, dismissed) or _has_moved(finding, dismissed))


def _is_lasting(finding: Finding) -> bool:
    """Whether its behaviour goes on for hours by nature, as a beacon does, so that merely going on is no news."""
    return finding.quiet_seconds > _HOUR


def _is_graver(finding: Finding, dismissed: Finding) -> bool:
    """Any finding gains one step of severity by going on, and a lasting one goes from medium to critical."""
    severity = "high" if _is_lasting(finding) and finding.severity == "critical" else finding.severity
    steps = SEVERITIES.index(severity) - SEVERITIES.index(dismissed.severity)
    return steps >= 2 or not set(finding.alerts) <= set(dismissed.alerts)


def _is_larger(finding: Finding, dismissed: Finding) -> bool:
    """A lasting finding that was dismissed within its first hour is compared over stretches as long as it then was."""
    stretch = min(_HOUR, max(_MINUTE, dismissed.last - dismissed.first)) if _is_lasting(finding) else _HOUR
    sizes = zip(_sizes(finding, stretch), _sizes(dismissed, stretch), strict=True)
    return any(now >= GROWTH * max(then, 3) for now, then in sizes)


def _sizes(finding: Finding, stretch: float) -> list[float]:
    hours = max(1, (finding.last - finding.first) / _HOUR)
    tallies = finding.sources, finding.destinations, finding.ports
    return [_most_sessions_in(stretch, finding), finding.volume / hours, *(tally.distinct for tally in tallies)]


def _most_sessions_in(seconds: float, finding: Finding) -> float:
    """It takes the sessions of each step of the timeline as evenly spread."""
    starts, counts = np.array(sorted(finding.timeline) or [(finding.first, finding.sessions)]).T
    edges, totals = np.append(starts, max(finding.last, starts[-1] + 1)), np.append(0, np.cumsum(counts))
    return float((np.interp(starts + seconds, edges, totals) - totals[:-1]).max())


def _has_moved(finding: Finding, dismissed: Finding) -> bool:
    """Whether most of its sessions since the answer involve other sources, destinations or ports."""
    pairs = [(finding.sources, dismissed.sources), (finding.ports, dismissed.ports)]
    if not (finding.name and finding.name == dismissed.name):  # one name moves among many addresses
        pairs.append((finding.destinations, dismissed.destinations))
    for now, then in pairs:
        already_counted, is_familiar = then.top if finding.id == dismissed.id else {}, _familiarity(then)
        since = {value: sessions - already_counted.get(value, 0) for value, sessions in now.top.items()}
        unfamiliar = sum(sessions for value, sessions in since.items() if not is_familiar(value))
        if unfamiliar >= min(_CONVINCING_SESSIONS, dismissed.sessions) and 2 * unfamiliar > sum(since.values()):
            return True
    return False


def _familiarity(seen: Tally) -> Callable[[str], bool]:
    """A few values stand for themselves, many addresses for their network, and many ports for all ports."""
    if seen.distinct <= _FEW_VALUES:
        return seen.top.__contains__
    if not (network := enclosing_network(seen)):
        return lambda _: True
    subnet = network.supernet(new_prefix=min(network.prefixlen, network.max_prefixlen - 8))
    return lambda value: (address := parse_address(value)) is not None and address in subnet
